"""Two runs compared layer by layer."""

import codecs
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npudriver import files
from npudriver.formats.bundle import manifest_of
from npusim.explore.changes import Change, change_by_cause, changes_between
from npusim.result import Result
from npusim.simulator import Simulator

FORMAT_VERSION = 1
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_TRACE_KEY = re.compile(rb'"(traceEvents|displayTimeUnit|otherData)"\s*:')  # as below a stray line
_HEAD_BYTES = 1024


@dataclass(frozen=True)
class Diff:
    """What `diff` returns."""

    a: Result
    """The `Result` of run A."""
    b: Result
    """The `Result` of run B."""
    layers: list[Change]
    """A `Change` for each layer, the largest in cycles first. They add up to `change`."""

    def __repr__(self) -> str:
        return f"<Diff from {self.a.cycles:,} to {self.b.cycles:,} cycles>"

    @property
    def change(self) -> int:
        """B's cycles less A's."""
        return self.b.cycles - self.a.cycles

    @property
    def latency_change(self) -> float:
        """B's latency less A's, in seconds. The layers' `seconds_change` and the host's time add up to it."""
        return self.b.latency - self.a.latency

    @property
    def causes(self) -> dict[str, int]:
        """The change in cycles, by cause."""
        return change_by_cause(self.a.layers, self.b.layers)

    def to_dict(self) -> dict[str, Any]:
        """Returns the comparison as `npusim diff --json` prints it."""

        def totals(result: Result) -> dict[str, Any]:
            return {key: value for key, value in result.to_dict().items() if key not in ("layers", "ops")}

        return {
            "version": FORMAT_VERSION,
            "a": totals(self.a),
            "b": totals(self.b),
            "change": self.change,
            "latency_change": self.latency_change,
            "causes": self.causes,
            "layers": [layer._asdict() for layer in self.layers],
        }

    def summary(self, layers: int = 12) -> str:
        """Returns the text that `npusim diff` prints, listing that many of the largest changes."""
        from npusim.explore.diff_summary import summary

        return summary(self.a, self.b, self.layers, layers)


def diff(a: Result | Simulator | files.PathLike, b: Result | Simulator | files.PathLike) -> Diff:
    """Compares two runs layer by layer, and returns a `Diff`.

    Each run is a `Result`, a `Simulator`, a saved trace, or a file to run with the defaults.
    """
    first, second = _result_of(a), _result_of(b)
    return Diff(first, second, changes_between(first, second))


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
    is_file = isinstance(run, str | os.PathLike)
    return Result.read_trace(run) if is_file and is_trace(run) else Simulator(run).estimate()
