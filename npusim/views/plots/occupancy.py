"""Which bytes of SRAM hold data that is still needed, worked out from what each operation reads and writes."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from npusim.results.data import ResultData
from npusim.views.memories import is_in_sram

GIVEN, _FREE = -1, -2  # in place of the operation that wrote the bytes
_CELL = np.dtype([(name, np.int64) for name in ("writer", "start", "end", "is_read")])


class Tenancy(NamedTuple):
    """Bytes of a memory, from the start of the operation that writes them to the end of the last that reads them."""

    memory: int
    low: int
    high: int
    writer: int  # indexes `Result.ops`; GIVEN if they were there when the NPU started
    start: int
    end: int


def tenancies(result: ResultData) -> list[Tenancy]:
    """What the CPU reads and writes is not recorded, so the work between two CPU operators is taken alone."""
    parts = [list(part) for timed, part in groupby(range(len(result.ops)), lambda i: result.ops[i].timed) if timed]
    memories = [index for index, memory in enumerate(result.memories) if is_in_sram(result, memory)]
    return _joined(each for memory in memories for part in parts for each in _follow(result, memory, part))


def _joined(pieces: Iterable[Tenancy]) -> list[Tenancy]:
    """A tensor comes in pieces if several later ones each overwrite some of it."""
    whole: list[Tenancy] = []
    for piece in sorted(pieces, key=lambda each: (each.memory, each.writer, each.start, each.end, each.low)):
        if whole and whole[-1]._replace(low=whole[-1].high, high=piece.high) == piece:
            piece = piece._replace(low=whole.pop().low)
        whole.append(piece)
    return whole


def _follow(result: ResultData, memory: int, part: list[int]) -> Iterator[Tenancy]:
    ops = {index: result.ops[index] for index in part}
    began, ended = min(op.start for op in ops.values()), max(op.end for op in ops.values())
    touched = [access for op in ops.values() for access in op.reads + op.writes if access.memory == memory]
    # Between two neighbouring borders, all bytes share one fate.
    borders = sorted({address for access in touched for address in (access.start, access.start + access.length)})
    position = {address: number for number, address in enumerate(borders)}
    cells = np.zeros(max(len(borders) - 1, 0), _CELL)
    cells["writer"] = _FREE

    def vacate(first: int, leaving: np.ndarray) -> Iterator[Tenancy]:
        for (writer, start, end, _), run in groupby(leaving.tolist()):
            after = first + len(list(run))
            if writer != _FREE and end > start:
                yield Tenancy(memory, borders[first], borders[after], writer, start, end)
            first = after

    for index, op in ops.items():
        for access in (access for access in op.reads if access.memory == memory):
            span = cells[position[access.start] : position[access.start + access.length]]
            span[span["writer"] == _FREE] = GIVEN, began, began, True
            span["end"], span["is_read"] = np.maximum(span["end"], op.end), True
        for access in (access for access in op.writes if access.memory == memory):
            first = position[access.start]
            span = cells[first : position[access.start + access.length]]
            # Slices of one tensor interleave, so a write among bytes that are yet to be read adds to them.
            replaced = (span["writer"] == _FREE) | (span["is_read"] == 1)
            leaving = span.copy()
            leaving["end"] = np.minimum(leaving["end"], op.start)
            leaving["writer"][~replaced] = _FREE
            yield from vacate(first, leaving)
            span[replaced] = index, op.start, op.end, False
    cells["end"][cells["is_read"] == 0] = ended  # outputs
    yield from vacate(0, cells)
