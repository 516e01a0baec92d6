"""Reads a table of files and what was measured when they ran."""

import csv
import difflib
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error, choose
from npusim.explore.calibration.numbers import DECIMAL_MARKS, proven_marks, readings
from npusim.explore.calibration.times import Time, digits_in, read_time, unit_in, unit_of_heading

CYCLES, LOG = "cycles", "log"
_TEXT_COLUMNS = ("file", "npu", "memory_mode")
_SYNONYMS = {"model": "file", "path": "file", "filename": "file", "file_name": "file", "npu_active": CYCLES}
_SYNONYMS |= {"log_file": LOG, "logfile": LOG, "serial_log": LOG, "profiler_log": LOG, "ticks_per_second": "tick_rate"}
_OTHER_NAME_OF_CYCLES = re.compile(r"(npu_)?(active_)?\(?cycles\)?|cycles_\(?npu\)?|cycle_count")
_NOT_MEASURED = ("", "-", "n/a", "na", "#n/a")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # those that are not empty, by column

    @property
    def options(self) -> dict[str, Any]:
        """Those of `Simulator`'s that it gives."""
        return {name: self.cells[name] for name in ("npu", "memory_mode") if name in self.cells}


class Table:
    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path)
        text = files.read_text(path)
        try:
            self._delimiter, header, lines = _split(text)
            self.columns = [name for name in header if name]
            if repeated := [name for name, count in Counter(self.columns).items() if count > 1]:
                raise Error(f"it has two columns for {repeated[0]}")
            self.rows = [_row(line, header, cells) for line, cells in lines]
            if not self.rows:
                raise Error("it has no rows below its header")
        except (Error, csv.Error) as error:
            raise Error(f"{path}: {error}") from None

    def file_of(self, row: Row, column: str = "file") -> Path:
        """Relative to the table, or else to the current folder."""
        named = Path(row.cells[column].replace("\\", "/"))
        beside = self.path.parent / named
        return named if _exists(named) and not _exists(beside) else beside

    @contextmanager
    def blaming(self, row: Row) -> Iterator[None]:
        """Puts the row's place before any error."""
        try:
            yield
        except Error as error:
            raise Error(f"{self.path}: line {row.line}: {error}") from None

    def cells_in(self, *columns: str) -> list[str]:
        return [row.cells[column] for row in self.rows for column in columns if column in row.cells]

    @cached_property
    def time_columns(self) -> list[str]:
        """Beside cycles, a column such as 'time' in which nothing has a unit may well hold the time of day."""

        def holds_times(column: str) -> bool:
            unit = unit_of_heading(column)
            if unit == "" and self.cells_in(CYCLES):
                return any(map(unit_in, self.cells_in(column)))
            return unit is not None

        return list(filter(holds_times, self.columns))

    def times_of(self, row: Row) -> dict[str, Time]:
        filled = (column for column in self.time_columns if column in row.cells)
        return {column: read_time(row.cells[column], column, self._marks_beside_times) for column in filled}

    def cycles_of(self, row: Row) -> float | None:
        return _count(row.cells[CYCLES], self._marks_beside_times, CYCLES) if CYCLES in row.cells else None

    @cached_property
    def _marks_beside_times(self) -> set[str]:
        return self._decimal_marks(map(digits_in, self.cells_in(CYCLES, *self.time_columns)))

    def measurements(
        self, counters: Collection[str], events: Iterable[str]
    ) -> tuple[list[dict[str, float]], list[str]]:
        """Each row's figures, and the columns that were left out. `events` are all that the hardware can count."""
        usable = {name.lower(): name for name in (CYCLES, *counters)}
        ignored = [column for column in self.columns if column not in (*usable, *_TEXT_COLUMNS)]
        known = [*usable, *_TEXT_COLUMNS, *map(str.lower, events)]
        try:
            for column in ignored:
                if difflib.get_close_matches(column, known, cutoff=0.8):
                    choose(column, known, "column")
            cells = [
                {usable[column]: text for column, text in row.cells.items() if column in usable} for row in self.rows
            ]
            if not any(cells):
                raise Error(f"it measures nothing; it needs a column '{CYCLES}', or one named after a PMU event")
        except Error as error:
            raise Error(f"{self.path}: {error}") from None
        marks = self._decimal_marks(text for row in cells for text in row.values())
        counts = []
        for row, texts in zip(self.rows, cells, strict=True):
            with self.blaming(row):
                counts.append({name: _count(text, marks, name) for name, text in texts.items()})
        return counts, ignored

    def _decimal_marks(self, texts: Iterable[str]) -> set[str]:
        """Those that the file may be using."""
        return proven_marks(texts) or ({"."} if self._delimiter == "," else set(DECIMAL_MARKS))


def _exists(path: Path) -> bool:
    return os.path.exists(files.split_path(path)[0])


def _column(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return _SYNONYMS.get(name, name)


def _header(cells: list[str]) -> list[str]:
    names = [_column(cell) for cell in cells]
    if CYCLES in names:
        return names
    return [CYCLES if _OTHER_NAME_OF_CYCLES.fullmatch(name) else name for name in names]


def _is_measure(column: str) -> bool:
    return column in (CYCLES, LOG) or unit_of_heading(column) is not None


def _is_named(column: str) -> bool:
    return column not in ("", "file")


def _split(text: str) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The header is the first row that names the file column and a measure, or else it and any other column.
    Titles above it are passed over."""
    for is_needed, delimiter in product((_is_measure, _is_named), ",;\t|"):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            header = _header(cells)
            if "file" in header and any(map(is_needed, header)):
                rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
                return delimiter, header, [(line, row) for line, row in rows if any(row) and row[0][:1] != "#"]
    raise Error(f"it has no header; its first row should name the columns, as in: file,ms or file,{CYCLES}")


def _row(line: int, header: list[str], cells: list[str]) -> Row:
    last_named = max(index for index, name in enumerate(header) if name)
    if any(cells[last_named + 1 :]):
        raise Error(f"line {line} has more cells than the header; a number with commas in it needs quotes")
    filled = {name: cell for name, cell in zip(header, cells, strict=False) if cell.lower() not in _NOT_MEASURED}
    if "file" not in filled:
        raise Error(f"line {line} names no file")
    return Row(line, filled)


def _count(text: str, marks: set[str], name: str) -> float:
    found = {mark: float(value) for mark, value in readings(text).items()}
    if not found or (name == CYCLES and not any(found.values())):
        raise Error(f"{name} must be a count, not {text!r}")
    values = {found[mark] for mark in marks & set(found)}
    # A count has no three decimals, so that reading is never taken on trust.
    if len(set(found.values())) > 1 and values != {max(found.values())}:
        low, high = sorted(found.values())
        raise Error(f"{name} {text!r} could be {low:g} or {high:.0f}; write it without separators")
    return max(found.values())
