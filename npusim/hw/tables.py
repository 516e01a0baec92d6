"""Tables, in which a whole stream's blocks are worked on at once.

A table is a named tuple of columns, which are arrays of one length. A column that is named after another table, such as
`block`, holds numbers of rows in that table. So `blocks.op[passes.block]` is the operation of each pass.
"""

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import fields
from itertools import chain, pairwise, starmap
from struct import Struct
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from npudriver import limits
from npusim.support.arithmetic import ceil_div

Column = np.ndarray
Numbers = Any  # a column, or one number for all rows
Table = TypeVar("Table", bound=tuple)
Record = TypeVar("Record", bound=Any)


class Shapes(NamedTuple):
    height: Numbers
    width: Numbers
    depth: Numbers


class Parts(NamedTuple):
    """The parts of each row of another table, in order."""

    owner: Column  # that row
    number: Column  # among its parts


class Members(NamedTuple):
    """The members of the group that each row of another table names, in order."""

    owner: Column  # that row
    member: Column  # among those of all the groups, laid end to end


class Spans(NamedTuple):
    """Parts that are half-open ranges."""

    owner: Column
    number: Column
    start: Column
    end: Column


class Rows(Generic[Record]):
    """A stretch of a table of whole numbers, as a record for each row. Those are made as they are needed."""

    def __init__(self, kind: type[Record], row_format: Struct, numbers: np.ndarray) -> None:
        self._kind = kind
        self._row_format = row_format
        self._numbers = numbers

    def __iter__(self) -> Iterator[Record]:
        return starmap(self._kind, self._row_format.iter_unpack(self._numbers.data))


def rows_by_owner(kind: type[Record], owner: Column, owners: int, **columns: Column) -> list[Rows[Record]]:
    """`kind` is a data class, each of whose fields takes the column of that name."""
    numbers = np.stack([columns[field.name] for field in fields(kind)], axis=1, dtype=np.int64)
    row_format = Struct(f"={len(fields(kind))}q")
    borders = firsts(np.bincount(owner, minlength=owners)).tolist()
    return [Rows(kind, row_format, numbers[first:end]) for first, end in pairwise(borders)]


def column(values: Iterable[int]) -> Column:
    return np.fromiter(values, np.int64)


def flags(values: Iterable[bool]) -> Column:
    return np.fromiter(values, bool)


def table_of(kind: type[Table], rows: Iterable[tuple]) -> Table:
    """From named tuples of whole numbers to one of columns."""
    width = len(kind._fields)  # type: ignore[attr-defined]
    numbers = column(chain.from_iterable(rows))
    return kind(*numbers.reshape(-1, width).T)


def picked(table: Table, rows: Column) -> Table:
    return type(table)(*(each[rows] for each in table))


def firsts(counts: Column) -> Column:
    """Where each row's parts start, if it has that many. One more entry says where the last row's end."""
    return np.concatenate([[0], np.cumsum(counts)])


def parts(counts: Column) -> Parts:
    starts = firsts(counts)
    limits.require_within(int(starts[-1]), limits.BLOCKS, "the number of passes over blocks")
    owner = np.repeat(np.arange(len(counts)), counts)
    return Parts(owner, number=np.arange(len(owner)) - starts[owner])


def members(groups: Iterable[Sized], which: Column) -> Members:
    """Each row has the group that `which` numbers."""
    counts = column(map(len, groups))
    owner, number = parts(counts[which])
    return Members(owner, member=firsts(counts)[which[owner]] + number)


def cut(starts: Column, ends: Column, lengths: Column) -> Spans:
    """Cuts each row's range into ranges of its length. The last may be shorter."""
    owner, number = parts(ceil_div(ends - starts, lengths))
    length = lengths[owner]
    start = starts[owner] + number * length
    return Spans(owner, number, start, end=np.minimum(start + length, ends[owner]))


def totals(owner: Column, amounts: Column, rows: int) -> Column:
    """For each of that many rows, the sum over its parts."""
    return np.bincount(owner, amounts, rows).astype(np.int64)


def starts_run(values: Column) -> Column:
    """Whether each row differs from the one before it."""
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def ends_run(values: Column) -> Column:
    """Whether each row differs from the one after it."""
    return starts_run(values[::-1])[::-1]


def for_distinct(function: Callable[..., Any], *arguments: Column) -> tuple[list[Any], Column]:
    """Calls the function once for each distinct row. Returns the results, and which of them belongs to each row."""
    sizes = [each.max(initial=0) + 1 for each in arguments]
    distinct, which = np.unique(np.ravel_multi_index(arguments, sizes), return_inverse=True)
    values = (each.tolist() for each in np.unravel_index(distinct, sizes))
    return list(map(function, *values)), which
