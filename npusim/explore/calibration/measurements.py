"""Reads a table of files and what was measured when they ran."""

import csv
import difflib
import io
import re
from collections.abc import Collection, Iterable
from itertools import product
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.errors import Error, choose

CYCLES = "cycles"
_TEXT_COLUMNS = ("file", "npu", "memory_mode")
_SYNONYMS = {"model": "file", "path": "file", "filename": "file", "file_name": "file", "npu_active": CYCLES}
_NOT_MEASURED = ("", "-", "n/a", "na", "#n/a")
# By decimal mark. The other mark can only stand between groups of three digits.
_NUMBERS = {
    mark: re.compile(rf"\d+([{mark}]\d+)?(e\+?\d\d?)?|[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d+)?", re.IGNORECASE)
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # those that are not empty, by column


class Table:
    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path)
        text = files.read_text(path)
        try:
            self._delimiter, header, lines = _split(text)
            self.columns = [name for name in header if name]
            if repeated := [name for name in self.columns if self.columns.count(name) > 1]:
                raise Error(f"it has two columns for {repeated[0]}")
            self.rows = [_row(line, header, cells) for line, cells in lines]
            if not self.rows:
                raise Error("it has no rows below its header")
        except (Error, csv.Error) as error:
            raise Error(f"{path}: {error}") from None

    def file_of(self, row: Row) -> Path:
        """Relative to the table, or else to the current folder."""
        named = Path(row.cells["file"].replace("\\", "/"))
        beside = self.path.parent / named
        return named if files.split_path(named)[0].exists() and not files.split_path(beside)[0].exists() else beside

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
            marks = self._decimal_marks(text for row in cells for text in row.values())
            return [
                {name: _count(text, marks, name, row.line) for name, text in texts.items()}
                for row, texts in zip(self.rows, cells, strict=True)
            ], ignored
        except Error as error:
            raise Error(f"{self.path}: {error}") from None

    def _decimal_marks(self, texts: Iterable[str]) -> set[str]:
        """Those that the file may be using."""
        proven = {next(iter(readings)) for readings in map(_readings, texts) if len(readings) == 1}
        return proven or ({"."} if self._delimiter == "," else set(_NUMBERS))


def _column(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return _SYNONYMS.get(name, name)


def _split(text: str) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The header is the first row that names the file column and the cycles, or else it and any other column.
    Titles above it are passed over."""
    for needed, delimiter in product(({"file", CYCLES}, {"file"}), ",;\t|"):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            header = [_column(cell) for cell in cells]
            if needed <= set(header) and sum(map(bool, header)) > 1:
                rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
                return delimiter, header, [(line, row) for line, row in rows if any(row) and row[0][:1] != "#"]
    raise Error(f"it has no header; its first row should name the columns, as in: file,{CYCLES}")


def _row(line: int, header: list[str], cells: list[str]) -> Row:
    last_named = max(index for index, name in enumerate(header) if name)
    if any(cells[last_named + 1 :]):
        raise Error(f"line {line} has more cells than the header; a number with commas in it needs quotes")
    filled = {name: cell for name, cell in zip(header, cells, strict=False) if cell.lower() not in _NOT_MEASURED}
    if "file" not in filled:
        raise Error(f"line {line} names no file")
    return Row(line, filled)


def _readings(text: str) -> dict[str, float]:
    """What the text means with each decimal mark that it can have."""
    digits = re.sub(r"(?<=\d)[\s_'\u2019](?=\d{3})", "", text)
    return {
        mark: float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(digits)
    }


def _count(text: str, marks: set[str], name: str, line: int) -> float:
    readings = _readings(text)
    if not readings or (name == CYCLES and not any(readings.values())):
        raise Error(f"line {line}: {name} must be a count, not {text!r}")
    values = {readings[mark] for mark in marks & set(readings)}
    # A count has no three decimals, so that reading is never taken on trust.
    if len(set(readings.values())) > 1 and values != {max(readings.values())}:
        low, high = sorted(readings.values())
        raise Error(f"line {line}: {name} {text!r} could be {low:g} or {high:.0f}; write it without separators")
    return max(readings.values())
