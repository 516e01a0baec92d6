"""Reads what TFLite Micro's profiler and Arm's evaluation kit print, as it comes off a serial port."""

import re
from pathlib import Path
from typing import NamedTuple

from npudriver import files

_COLOUR_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_NO_BREAK_SPACE = "\u00a0"
_STRAY = re.compile(r"[^ -~\t\r\n]")
_TAG = r"(?<![\w-])(?P<tag>[A-Za-z][\w-]*)"
_TICKS = r"(?P<ticks>-?\d{1,12})"
_MS = r"(?P<ms>-?\d{1,12})"
# A spreadsheet that saves a log again may quote its cells, change their separator and add empty ones.
_NEXT_CELL = r" *+[,;\t]\s*+"
_TICKS_CELL = rf'(?P<quote>"?){_TICKS}(?P=quote)'  # whole, so that "500,000" is not two cells
_END_OF_ROW = r'[\s",;]*+$'
# A line may start with anything, such as a terminal's timestamp.
_LOG_LINE = re.compile(rf"{_TAG} took {_TICKS} ticks \({_MS} ms\)")
_CSV_LINE = re.compile(rf'\d"?{_NEXT_CELL}"?{_TAG}"?{_NEXT_CELL}{_TICKS_CELL}(?:{_NEXT_CELL}"?{_MS})?{_END_OF_ROW}')
_TOTALS_HEADER, _TOTALS_END = "Unique Tag", "total number of ticks"
_TOTALS_LINE = re.compile(rf'{_TAG}"?{_NEXT_CELL}{_TICKS_CELL}{_END_OF_ROW}')
_NPU_ACTIVE = (
    re.compile(r"NPU[ _]ACTIVE: *(\d{1,15}) cycles"),
    re.compile(r"NPU[ _]ACTIVE cycles: *\d+ */ *(\d{1,15})(?:\.\d+)? */"),  # total / average / least / most
    re.compile(r"NPU[ _]ACTIVE cycles: *(\d{1,15})[ \t]*[\r\n]"),
)
_TICKS_WRAP = 1 << 32  # older releases print the count with a sign


class Event(NamedTuple):
    tag: str
    ticks: int
    ms: int | None = None  # rounded down
    may_be_cut: bool = False  # the capture ends in its digits


class SerialLog(NamedTuple):
    events: list[Event]  # from Log() or else LogCsv(), through all inferences
    totals: list[list[Event]]  # from each whole LogTicksPerTagCsv()
    npu_cycles: list[int]  # from each report of the evaluation kit's


def read_log(path: Path) -> SerialLog:
    text = files.read_bytes(path).decode(errors="replace").replace(_NO_BREAK_SPACE, " ")
    lines = _STRAY.sub("", _COLOUR_CODE.sub("", text)).splitlines(keepends=True)
    logged = [_event(found) for line in lines for found in _LOG_LINE.finditer(line)]
    cycles = [int(found[1]) for line in lines for pattern in _NPU_ACTIVE if (found := pattern.search(line))]
    return SerialLog(logged or _csv_events(lines), _totals(lines), cycles)


def _csv_events(lines: list[str]) -> list[Event]:
    rows = filter(None, map(_CSV_LINE.search, lines))
    return [_event(row)._replace(may_be_cut=row.string[-1].isdigit()) for row in rows]


def _totals(lines: list[str]) -> list[list[Event]]:
    whole: list[list[Event]] = []
    current: list[Event] | None = None
    for line in lines:
        if _TOTALS_HEADER in line:
            current = []
        elif current and _TOTALS_END in line:
            whole.append(current)
            current = None
        elif current is not None and (found := _TOTALS_LINE.search(line)):
            current.append(_event(found))
    return whole


def _event(found: re.Match[str]) -> Event:
    ticks, ms = int(found["ticks"]), found.groupdict().get("ms")
    if ticks < 0:
        return Event(found["tag"], ticks % _TICKS_WRAP)
    return Event(found["tag"], ticks, None if ms is None else int(ms))
