"""What a run gives to the user: its data, with a method for each view.

The views know only `ResultData`, so they do not depend on this class. Each is imported when it is first asked for.
"""

from dataclasses import fields

from npudriver import files
from npusim.results.data import ResultData


class Result(ResultData):
    """The cycles, counters and operations of one run, and its outputs if values were computed.

    It comes from `Simulator.run`, `Simulator.estimate` or `Result.read_trace`, and can be pickled.
    """

    def summary(self, layers: int = 8) -> str:
        """Returns the text that `npusim run` prints, listing that many of the costliest layers."""
        from npusim.views.summary import summary

        return summary(self, layers)

    def write_csv(self, path: files.PathLike) -> None:
        """Writes a row for each layer. A name that a spreadsheet would take for a formula gets a leading `'`."""
        from npusim.views.layer_list import write_csv

        write_csv(self, path)

    def write_trace(self, path: files.PathLike, *, blocks: bool = False) -> None:
        """Writes Chrome JSON, which Perfetto opens and `read_trace` reads back. `blocks` adds each block's slice."""
        from npusim.views.perfetto import write_trace

        write_trace(self, path, blocks=blocks)

    def write_plot(
        self,
        path: files.PathLike,
        kind: str = "timeline",
        *,
        cycles: tuple[int, int] | None = None,
        layer: str | None = None,
    ) -> None:
        """Draws 'timeline', 'layers', 'roofline' or 'sram' as PNG, SVG or PDF, according to the path's ending.

        'timeline' and 'sram' can be zoomed to `cycles`, a start and an end, or to the name of a `layer`.
        """
        from npusim.views.plots import write_plot

        write_plot(self, path, kind, cycles=cycles, layer=layer)

    def _repr_html_(self) -> str:
        """Jupyter shows this for a result at the end of a cell."""
        from npusim.views.notebook import cell_html

        return cell_html(self, self.summary())

    @staticmethod
    def read_trace(path: files.PathLike) -> "Result":
        """Returns the result that wrote a trace, without its outputs."""
        from npusim.results.stored import read_trace

        return with_views(read_trace(path))


def with_views(data: ResultData) -> Result:
    return Result(**{field.name: getattr(data, field.name) for field in fields(data)})
