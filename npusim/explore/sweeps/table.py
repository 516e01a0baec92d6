"""What a sweep gives back, and the questions that it answers."""

from collections.abc import Iterable, Sequence
from typing import Any

from npudriver import files
from npusim.explore.sweeps.limits import meets, read_limits
from npusim.explore.sweeps.rows import Row, by_model, csv_text
from npusim.explore.sweeps.verdicts import Verdict, verdicts_by_model


class Sweep(list[Row]):
    """What `sweep` returns: a list with a dictionary for each point. Their keys are the columns of results.csv."""

    def __init__(self, rows: Iterable[Row], varied: Sequence[str], resumed: int = 0) -> None:
        super().__init__(rows)
        self.varied = tuple(varied)
        self.resumed = resumed  # how many points were found in the store

    def pareto(self) -> list[Row]:
        """Returns each model's rows that no other beats in latency, SRAM and MAC count at once, smallest first."""
        return [row for rows in by_model(self).values() for row in sorted(rows, key=_size) if row["pareto"]]

    def smallest(self, limits: str) -> dict[str, Row | None]:
        """Returns, by model, the smallest row within limits such as 'under 10 ms in 512 KiB', or None.

        That has the fewest MACs, then the least SRAM, then the least latency. Real hardware comes before hypothetical.
        It fits its board, and its predicted latency is within the limit, though its whole range may not be.
        """
        most = read_limits(limits)
        meeting = {model: [row for row in rows if meets(row, most)] for model, rows in by_model(self).items()}
        return {row["model"]: None for row in self} | {
            model: min(rows, key=_size) for model, rows in meeting.items() if rows
        }

    def verdicts(self, limits: str) -> dict[str, list[Verdict]]:
        """Returns, by model, a `Verdict` on each row under limits such as '30 fps'."""
        return verdicts_by_model(self, read_limits(limits))

    def write_csv(self, path: files.PathLike) -> None:
        """Writes a row for each point."""
        files.write_text(path, csv_text(self, self[0]))

    def write_plot(self, path: files.PathLike, limits: str | None = None) -> None:
        """Draws the latency against the keys that were varied, as PNG, SVG or PDF, with any time in `limits`."""
        from npusim.explore.sweeps.plots.latency import sweep_figure
        from npusim.views.style import save_figure

        most_seconds = read_limits(limits).get("latency") if limits else None
        save_figure(sweep_figure(self, self.varied, most_seconds), path)

    def write_pareto_plot(self, path: files.PathLike, limits: str | None = None) -> None:
        """Draws the Pareto rows. With `limits`, it shades what lies past them and rings the smallest row within."""
        from npusim.explore.sweeps.plots.pareto import pareto_figure
        from npusim.views.style import save_figure

        most, smallest = (read_limits(limits), self.smallest(limits)) if limits else (None, None)
        save_figure(pareto_figure(self, most, smallest, self.varied), path)


def _size(row: Row) -> tuple[Any, ...]:
    return row["hypothetical"], row["mac_count"], row["sram_bytes"], row["latency"]
