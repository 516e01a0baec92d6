"""A sweep in one screen of text."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from npusim.explore.sweeps.keys import value_text
from npusim.explore.sweeps.limits import excess, read_limits
from npusim.explore.sweeps.rows import Row, by_model
from npusim.explore.sweeps.table import Sweep
from npusim.hw.diagram import cause_title
from npusim.support.text import printable, size_text, time_text

_SHOWN = 12
_REASONS = 3


def configuration(row: Row, varied: Sequence[str]) -> str:
    return " ".join(f"{key}={shlex.quote(value_text(key, row[key]))}" for key in varied)


def described(row: Row, varied: Sequence[str]) -> str:
    figures = f"{time_text(row['seconds'])}, {size_text(row['sram_bytes'])} of SRAM, {row['mac_count']:g} MACs"
    notes = ["hypothetical"] * row["hypothetical"]
    notes += [f"without its {row['cpu_operators']} CPU operators"] * bool(row["cpu_operators"])
    return f"{configuration(row, varied) or row['npu']}: {', '.join([figures, *notes])}"


def nearest_miss(rows: Sequence[Row], limits: str, varied: Sequence[str]) -> str:
    if not rows:
        return "none meets the limit"
    most = read_limits(limits)
    nearest = min(rows, key=lambda row: (row["hypothetical"], excess(row, most), row["mac_count"]))
    return f"none meets the limit; the nearest is {described(nearest, varied)}"


def tables(sweep: Sweep) -> Iterator[str]:
    """Every row of a small sweep, and the Pareto front of a large one."""
    front = by_model(sweep.pareto())
    for model, rows in by_model(sweep).items():
        whole = len(rows) <= _SHOWN
        shown = rows if whole else front[model][:_SHOWN]
        yield printable(model) + ("" if whole else f": the Pareto front of {len(rows):,} points")
        table = [[*sweep.varied, "Cycles", "Time", "SRAM", "MACs", "Bound", ""]]
        table += [[printable(value_text(key, row[key])) for key in sweep.varied] + _cells(row, whole) for row in shown]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for *cells, notes in table:
            yield f"  {'  '.join(map(str.rjust, cells, widths))}  {notes}".rstrip()
        if not whole and len(front[model]) > _SHOWN:
            yield f"  and {len(front[model]) - _SHOWN:,} more"
        yield ""


def _cells(row: Row, marks_front: bool) -> list[str]:
    notes = ["Pareto"] * (marks_front and row["pareto"]) + ["hypothetical"] * row["hypothetical"]
    figures = [f"{row['cycles']:,}", time_text(row["seconds"]), size_text(row["sram_bytes"]), f"{row['mac_count']:g}"]
    return [*figures, cause_title(row["bound"]), ", ".join(notes)]


def facts(sweep: Sweep) -> Iterator[tuple[str, str]]:
    """Headings and lines."""
    reasons = Counter(row["error"] for row in sweep if row["error"] is not None)
    counts = {"resumed": sweep.resumed, "failed": reasons.total()}
    counts["hypothetical"] = sum(row["hypothetical"] for row in sweep)
    yield "Points", ", ".join([f"{len(sweep):,}", *(f"{count:,} {what}" for what, count in counts.items() if count)])
    for why, count in reasons.most_common(_REASONS):
        yield "Failed", f"{count:,}: {why}"
    for said in list(dict.fromkeys(row["assumptions"] for row in sweep if row["assumptions"]))[:_REASONS]:
        yield "Assumed", said
