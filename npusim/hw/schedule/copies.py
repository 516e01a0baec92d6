"""Cuts a memory-to-memory transfer into pieces."""

from bisect import bisect_right
from itertools import pairwise

from npudriver import limits
from npusim.hw.memory.patterns import Pattern, spans, strided
from npusim.hw.memory.transfers import LONGEST_BURST, Transfers
from npusim.hw.schedule.tasks import DmaTask
from npusim.ops.types import INTERNAL, Dma, DmaSide


def cut_copy(transfers: Transfers, index: int, dma: Dma, piece_bytes: int) -> DmaTask:
    if not dma.nbytes:
        return DmaTask(index, 0, ())
    limits.require_within(dma.nbytes // piece_bytes, limits.BLOCKS, "the number of pieces in a DMA transfer")
    reads, writes = _pieces(dma, dma.source, piece_bytes), _pieces(dma, dma.target, piece_bytes)
    if dma.index:
        reads[0].insert(0, strided(*dma.reads[1]))
    for channel, side, pieces in (("dma_read", dma.source, reads), ("dma_write", dma.target, writes)):
        if side.region != INTERNAL:
            for patterns in pieces:
                transfers.add(channel, index, patterns)
    completed, spare = [1] * len(reads), []
    if dma.rows * dma.planes == 1 and piece_bytes <= LONGEST_BURST:  # the two sides' bursts need not line up
        read, written = _ends(dma, dma.source, piece_bytes), _ends(dma, dma.target, piece_bytes)
        totals = [0, *(bisect_right(written, end) for end in read)]
        completed = [after - before for before, after in pairwise(totals)]
        for end, (first, after) in zip(read, pairwise(totals), strict=True):
            start = written[first - 1] if first else 0
            # A second write follows the first at once, and must not overtake the data.
            most = written[first] - start if after - first > 1 else end
            spare.append(min(max(end - written[first], 0), most))
    from_memory, to_memory = (side.region != INTERNAL for side in (dma.source, dma.target))
    if not from_memory or not to_memory:
        spare = []
    return DmaTask(index, len(reads) if from_memory else 0, completed if to_memory else (), spare)


def _pieces(dma: Dma, side: DmaSide, piece_bytes: int) -> list[list[Pattern]]:
    """Indexed rows are timed as if they came in order: their length decides the bursts, and not their place."""
    if dma.rows * dma.planes > 1:
        return [
            [strided(side.region, start + first * side.row_stride, dma.length, end - first, side.row_stride)]
            for start in (side.start + plane * side.plane_stride for plane in range(dma.planes))
            for first, end in spans(0, dma.rows, max(1, piece_bytes // max(dma.length, 1)))
        ]
    offsets = pairwise([0, *_ends(dma, side, piece_bytes)])
    return [[strided(side.region, side.start + first, end - first)] for first, end in offsets]


def _ends(dma: Dma, side: DmaSide, piece_bytes: int) -> list[int]:
    """The offsets at which the pieces of a single row end. They fall between bursts."""
    if piece_bytes <= LONGEST_BURST:
        return [*range(piece_bytes - side.start % piece_bytes, dma.length, piece_bytes), dma.length]
    tail = dma.length - LONGEST_BURST  # the last piece is short, since only its writing is not hidden behind reads
    cuts = [*range(piece_bytes, tail - LONGEST_BURST, piece_bytes), tail] if tail >= LONGEST_BURST else []
    return [*(cut - (side.start + cut) % LONGEST_BURST for cut in cuts), dma.length]
