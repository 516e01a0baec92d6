"""Every layer in order, with its cycles, time, share and MAC rate: as text and as CSV."""

import csv
import io
from typing import NamedTuple

from rich.cells import set_cell_size

from npudriver import files
from npusim.results.data import ResultData
from npusim.support.text import csv_cell, operator_text, shorten, time_text
from npusim.views.summary import WIDTH


class _Row(NamedTuple):
    name: str
    operator: str
    device: str
    cycles: int | None = None
    seconds: float | None = None
    share: float | None = None
    macs: int | None = None
    macs_per_cycle: float | None = None
    mac_utilisation: float | None = None
    bound: str | None = None


def _rows(result: ResultData) -> list[_Row]:
    rows = []
    for layer in result.layers:
        rate, share = layer.macs / layer.cycles if layer.cycles else 0.0, layer.cycles / (result.cycles or 1)
        seconds, used = layer.cycles / result.system.clock, rate / result._array_macs
        row = _Row(layer.name, layer.operator, "NPU", layer.cycles, seconds, share, layer.macs, rate, used, layer.bound)
        rows.append(row if layer.timed else _Row(layer.name, layer.operator, "CPU"))
    return rows


def layer_table(result: ResultData) -> str:
    table = [("Layer", "Operator", "Cycles", "Time", "Share", "MAC/cycle")]
    for row in _rows(result):
        figures = ("on CPU", "-", "-", "-")
        if row.seconds is not None:
            rate = f"{row.macs_per_cycle:.1f}" if row.macs else "-"
            figures = (f"{row.cycles:,}", time_text(row.seconds), f"{row.share:.1%}", rate)
        table.append((row.name, operator_text(row.operator), *figures))
    _, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    numbers = ["#", *map(str, range(len(result.layers)))]  # as in `diff` and the report
    room = WIDTH - len(numbers[-1]) - 1 - sum(widths) - 2 * len(widths)
    return "\n".join(
        f"{number:>{len(numbers[-1])}} "
        + "  ".join(
            [set_cell_size(shorten(name, room), room), kind.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        )
        for number, (name, kind, *rest) in zip(numbers, table, strict=True)
    )


def write_csv(result: ResultData, path: files.PathLike) -> None:
    text = io.StringIO()
    rows = (row._replace(name=csv_cell(row.name), operator=csv_cell(row.operator)) for row in _rows(result))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_Row._fields, *rows])
    files.write_text(path, text.getvalue())
