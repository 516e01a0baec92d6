"""Two runs compared layer by layer."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.formats.bundle import manifest_of
from npusim.explore.matching import Match, is_named, match_layers
from npusim.result import Result
from npusim.results.records import Layer, total_causes
from npusim.simulator import Simulator

FORMAT_VERSION = 1
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_TRACE_KEY = re.compile(rb'"(traceEvents|displayTimeUnit|otherData)"\s*:')  # as below a stray line
_HEAD_BYTES = 1024


class Change(NamedTuple):
    """How one layer changed between runs A and B. It may stand for several layers that do the same work."""

    name: str
    """The layer's name."""
    operator: str
    """What it does, such as 'CONV_2D'."""
    cycles_a: int | None
    """Its cycles in run A, or None if A does not have it on the NPU."""
    cycles_b: int | None
    """The same for run B."""
    change: int
    """B's cycles less A's."""
    causes: Mapping[str, int]
    """That change, by cause."""
    layers_a: tuple[str, ...]
    """The names of the layers of A that it stands for."""
    layers_b: tuple[str, ...]
    """The same for B."""
    indices_a: tuple[int, ...]
    """The indices of those layers in A's `Result.layers`, since names can repeat."""
    indices_b: tuple[int, ...]
    """The same for B."""
    matched_by: str
    """'name', 'work' or 'position'. It is empty if only one run has the layer."""


@dataclass(frozen=True)
class Diff:
    """What `diff` returns."""

    a: Result
    """The `Result` of run A."""
    b: Result
    """The `Result` of run B."""
    layers: list[Change]
    """A `Change` for each layer, the largest first. They add up to `change`."""

    def __repr__(self) -> str:
        return f"<Diff from {self.a.cycles:,} to {self.b.cycles:,} cycles>"

    @property
    def change(self) -> int:
        """B's cycles less A's."""
        return self.b.cycles - self.a.cycles

    @property
    def causes(self) -> dict[str, int]:
        """That change, by cause."""
        return _change_by_cause(self.a.layers, self.b.layers)

    def to_dict(self) -> dict[str, Any]:
        """Returns the comparison as `npusim diff --json` prints it."""

        def totals(result: Result) -> dict[str, Any]:
            return {key: value for key, value in result.to_dict().items() if key not in ("layers", "ops")}

        return {
            "version": FORMAT_VERSION,
            "a": totals(self.a),
            "b": totals(self.b),
            "change": self.change,
            "causes": self.causes,
            "layers": [layer._asdict() for layer in self.layers],
        }

    def summary(self, layers: int = 12) -> str:
        """Returns the text that `npusim diff` prints, listing that many of the largest changes."""
        from npusim.explore.diff_summary import summary

        return summary(self, layers)


def diff(a: Result | Simulator | files.PathLike, b: Result | Simulator | files.PathLike) -> Diff:
    """Compares two runs layer by layer, and returns a `Diff`.

    Each run is a `Result`, a `Simulator`, a saved trace, or a file to run with the defaults.
    """
    first, second = _result_of(a), _result_of(b)
    changes = (_change(first, second, match) for match in match_layers(first, second))
    return Diff(first, second, sorted(changes, key=lambda layer: -abs(layer.change)))


def is_trace(path: files.PathLike) -> bool:
    """Any JSON but what `compile` wrote, so that the reader of traces says what is wrong with the rest."""
    try:
        if not Path(path).is_file() or manifest_of(Path(path)):
            return False
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:  # whoever reads the file next says why
        return False
    return bool(_JSON_OBJECT.match(head.removeprefix(codecs.BOM_UTF8)) or _TRACE_KEY.search(head))


def _result_of(run: Result | Simulator | files.PathLike) -> Result:
    if isinstance(run, Result):
        return run
    if isinstance(run, Simulator):
        return run.estimate()
    return Result.read_trace(run) if is_trace(run) else Simulator(run).estimate()


def _change(a: Result, b: Result, match: Match) -> Change:
    before, after = [a.layers[n] for n in match.a], [b.layers[n] for n in match.b]
    shown = next(filter(is_named, before + after), (before + after)[0])
    cycles_a, cycles_b = _cycles(before), _cycles(after)
    return Change(
        shown.name,
        shown.operator,
        cycles_a,
        cycles_b,
        (cycles_b or 0) - (cycles_a or 0),
        _change_by_cause(before, after),
        tuple(layer.name for layer in before),
        tuple(layer.name for layer in after),
        match.a,
        match.b,
        match.by,
    )


def _cycles(layers: Sequence[Layer]) -> int | None:
    return sum(layer.cycles for layer in layers) if any(layer.timed for layer in layers) else None


def _change_by_cause(before: Sequence[Layer], after: Sequence[Layer]) -> dict[str, int]:
    taken_away = ({cause: -cycles for cause, cycles in layer.causes.items()} for layer in before)
    return total_causes([*taken_away, *(layer.causes for layer in after)])
