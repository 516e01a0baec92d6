"""A data set as a table: a row for each sample, with its file or its values, and perhaps its label."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from npudriver import files
from npudriver.errors import Error
from npudriver.program import Tensor
from npusim.inputs.tensor_files import SUFFIXES, described

_DELIMITERS = "\t;,| "
_LABEL_WORDS = ("label", "class", "target", "truth", "category", "y")  # the surest first: y may well be an axis
_LABEL_HEADINGS = [
    re.compile(rf"(true |ground |ground truth )?{word}( ?(id|index|idx|name))?s?") for word in _LABEL_WORDS
]
_EXAMPLE = "a row is a file and its class, as in cat1.png,cat"


class TrueLabel(NamedTuple):
    """The class that a sample is said to have, by name or by number."""

    word: str
    place: str  # where that is said, for a message


class Table(NamedTuple):
    files: list[str]  # relative to the table; empty if it holds the values itself
    values: np.ndarray | None  # with the samples along the first axis
    labels: list[TrueLabel]  # empty if it has no label column
    class_count: int | None = None  # only MLPerf Tiny's layout says, and its labels are numbers


class _Row(NamedTuple):
    line: int
    cells: list[str]


def is_table(path: files.PathLike, tensor: Tensor) -> bool:
    """A .txt file of just the input's size is its raw bytes."""
    suffix = Path(path).suffix.lower()
    if not os.path.isfile(path):
        return False
    return suffix in (".csv", ".tsv") or (suffix == ".txt" and os.path.getsize(path) != tensor.nbytes)


def read_table(path: files.PathLike, tensor: Tensor) -> Table:
    text = files.read_text(path)
    try:
        for rows in _splittings(text):
            if any(_names_a_file(cell) for row in rows for cell in row.cells):
                return _of_files(Path(path), rows)
        for rows in _splittings(text):
            for position, row in enumerate(rows):
                if len(row.cells) > 1 and (label_column := _label_column(row.cells)) is not None:
                    return _of_values(Path(path), row, rows[position + 1 :], label_column, tensor)
        raise Error(f"it names no input file, and has no column headed 'label' beside values; {_EXAMPLE}")
    except (Error, csv.Error) as error:
        raise Error(f"{path}: {error}") from None


def _splittings(text: str) -> Iterator[list[_Row]]:
    """The rows that are not empty, by each delimiter in the last row, and then as one column."""
    last_row = text.strip().splitlines()[-1] if text.strip() else ""
    for delimiter in [*(each for each in _DELIMITERS if each in last_row), ","]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows = (_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        yield [row for row in rows if any(row.cells) and not row.cells[0].startswith("# ")]


def _names_a_file(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def _label_column(header: Sequence[str]) -> int | None:
    headings = [re.sub(r"[\s_-]+", " ", heading.lower()) for heading in header]
    found = (column for form in _LABEL_HEADINGS for column, heading in enumerate(headings) if form.fullmatch(heading))
    return next(found, None)


def _cell(row: _Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _labels(path: Path, rows: Sequence[_Row], column: int) -> list[TrueLabel]:
    for row in rows:
        if not _cell(row, column):
            raise Error(f"line {row.line} has no label")
    return [TrueLabel(row.cells[column], f"{path}: line {row.line}") for row in rows]


def _of_files(path: Path, rows: Sequence[_Row]) -> Table:
    """What stands above the first file is a title, and the last of it may be a header."""
    first = next(position for position, row in enumerate(rows) if any(map(_names_a_file, row.cells)))
    header, rows = rows[first - 1].cells if first else [], rows[first:]
    file_column = next(column for column, cell in enumerate(rows[0].cells) if _names_a_file(cell))
    names = [_cell(row, file_column).replace("\\", "/") for row in rows]
    for row, name in zip(rows, names, strict=True):
        if not os.path.isfile(path.parent / name):
            raise Error(f"line {row.line}: there is no file '{name}', counting from the table's own folder")
    headed = _label_column(header)
    if headed is not None and headed != file_column and len(header) > 1:
        _require_within_header(rows, header)
        return Table(names, None, _labels(path, rows, headed))
    others = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell} - {file_column})
    if len(others) <= 1:
        return Table(names, None, _labels(path, rows, others[0]) if others else [])
    if others == [1, 2] and (class_count := _one_number(rows, 1)):
        return Table(names, None, _labels(path, rows, 2), class_count)
    raise Error(f"it has {len(others) + 1} columns, and none is headed 'label'; add a header that says which is")


def _one_number(rows: Sequence[_Row], column: int) -> int | None:
    """The whole number that every row has in that column, if they all have one and the same."""
    first, *others = {_cell(row, column) for row in rows}
    return int(first) if re.fullmatch(r"[0-9]{1,9}", first) and not others else None


def _require_within_header(rows: Sequence[_Row], header: Sequence[str]) -> None:
    for row in rows:
        if any(row.cells[len(header) :]):
            raise Error(f"line {row.line} has more cells than the header; put quotes round a cell with a separator")


def _of_values(path: Path, header: _Row, rows: Sequence[_Row], label_column: int, tensor: Tensor) -> Table:
    """A column with no heading is the index that pandas writes."""
    columns = [column for column, heading in enumerate(header.cells) if heading and column != label_column]
    if not rows:
        raise Error("it has no rows below its header")
    if len(columns) != math.prod(tensor.shape):
        raise Error(
            f"it names no input file ({', '.join(SUFFIXES)}), and has {len(columns):,} columns beside the label "
            f"where input '{tensor.name}' ({described(tensor)}) needs {math.prod(tensor.shape):,} values"
        )
    _require_within_header(rows, header.cells)
    values = np.array([[_number(row, column) for column in columns] for row in rows])
    if tensor.dtype.kind != "f" and (np.abs(values) < 2**53).all() and (values == np.rint(values)).all():
        values = values.astype(np.int64)
    return Table([], values.reshape(len(rows), *tensor.shape), _labels(path, rows, label_column))


def _number(row: _Row, column: int) -> float:
    try:
        return float(_cell(row, column))
    except ValueError:
        raise Error(f"line {row.line}: '{_cell(row, column)}' is not a number such as -12 or 0.5") from None
