"""Cuts a memory-to-memory transfer into pieces, each of which is read before it is written."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from npudriver import limits
from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import Pattern
from npusim.hw.memory.transfers import LONGEST_BURST, Transfer
from npusim.hw.schedule.tasks import DmaTask
from npusim.ops.types import INTERNAL, Dma, DmaSide
from npusim.support.arithmetic import spans


class Copy(NamedTuple):
    task: DmaTask
    reads: list[Transfer]
    writes: list[Transfer]


def cut_copy(step: int, dma: Dma, parameters: Parameters) -> Copy:
    piece_bytes = parameters.dma_piece
    if not dma.nbytes:
        return Copy(DmaTask(step, reads=0, writes=()), [], [])
    limits.require_within(dma.nbytes // piece_bytes, limits.BLOCKS, "the number of pieces in a DMA transfer")

    # The NPU's own RAM is not on the bus.
    from_memory = dma.source.region != INTERNAL
    to_memory = dma.target.region != INTERNAL

    reads = [[piece] for piece in _pieces(dma, dma.source, piece_bytes)]
    if dma.index:
        _, index_table = dma.reads
        reads[0].insert(0, Pattern(index_table.region, index_table.start, index_table.length))

    writes = [1] * len(reads)
    spare_bytes = [0] * len(reads)
    if _is_one_row(dma) and piece_bytes <= LONGEST_BURST:  # each side is cut at its own bursts, which need not line up
        read_ends = _piece_ends(dma, dma.source, piece_bytes)
        write_ends = _piece_ends(dma, dma.target, piece_bytes)
        released = _released_writes(read_ends, write_ends)
        writes = [len(numbers) for numbers in released]
        if from_memory and to_memory:
            pairs = zip(read_ends, released, strict=True)
            spare_bytes = [_spare_bytes(read_end, numbers, write_ends) for read_end, numbers in pairs]

    copy = Copy(DmaTask(step, reads=len(reads) if from_memory else 0, writes=writes if to_memory else ()), [], [])
    if from_memory:
        for patterns, spare in zip(reads, spare_bytes, strict=True):
            copy.reads.append(Transfer(step, patterns, spare_beats=spare // parameters.bus_bytes))
    if to_memory:
        copy.writes.extend(Transfer(step, [piece]) for piece in _pieces(dma, dma.target, piece_bytes))
    return copy


def _is_one_row(dma: Dma) -> bool:
    return dma.rows == 1 and dma.planes == 1


def _pieces(dma: Dma, side: DmaSide, piece_bytes: int) -> list[Pattern]:
    """A single row is cut along its length, and anything else between rows.

    Indexed rows are timed as if they came in order: their length decides the bursts, and not their place.
    """
    if _is_one_row(dma):
        offsets = pairwise([0, *_piece_ends(dma, side, piece_bytes)])
        return [Pattern(side.region, side.start + first, end - first) for first, end in offsets]

    rows_a_piece = max(1, piece_bytes // dma.length)
    pieces = []
    for plane in range(dma.planes):
        for first_row, end_row in spans(0, dma.rows, rows_a_piece):
            address = side.start + plane * side.plane_stride + first_row * side.row_stride
            pieces.append(Pattern(side.region, address, dma.length, end_row - first_row, side.row_stride))
    return pieces


def _piece_ends(dma: Dma, side: DmaSide, piece_bytes: int) -> list[int]:
    """The offsets at which the pieces of a single row end. They fall between bursts."""
    if piece_bytes <= LONGEST_BURST:
        first_end = piece_bytes - side.start % piece_bytes
        return [*range(first_end, dma.length, piece_bytes), dma.length]

    # The last piece is short, since only its writing is not hidden behind reads.
    last_cut = dma.length - LONGEST_BURST
    if last_cut < LONGEST_BURST:
        return [dma.length]
    cuts = [*range(piece_bytes, last_cut - LONGEST_BURST, piece_bytes), last_cut]
    between_bursts = [cut - (side.start + cut) % LONGEST_BURST for cut in cuts]
    return [*between_bursts, dma.length]


def _released_writes(read_ends: list[int], write_ends: list[int]) -> list[range]:
    """For each read, the numbers of the writes whose last byte it brings."""
    totals = [bisect_right(write_ends, end) for end in read_ends]
    return [range(before, after) for before, after in pairwise([0, *totals])]


def _spare_bytes(read_end: int, released: range, write_ends: list[int]) -> int:
    """The bytes at the end of a read that the first write which it releases need not wait for."""
    first = released.start
    spare = max(read_end - write_ends[first], 0)
    if len(released) > 1:  # the second write follows the first at once, and must not overtake the data
        first_start = write_ends[first - 1] if first > 0 else 0
        return min(spare, write_ends[first] - first_start)
    return spare
