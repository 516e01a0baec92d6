"""The weights as timing sees them. How long they take to decode depends on their values."""

import hashlib
from collections.abc import Iterator, Sequence

from npudriver.errors import Fault
from npusim.compute import dma
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.ops.types import Dma, Operation, Step, WeightLoad


def weights_digest(steps: Sequence[Step], memory: Memory | None) -> bytes:
    """Changes when the host changes a weight. Without memory the weights are typical ones, which never change."""
    if memory is None:
        return b""
    digest = hashlib.sha256()
    for op, found in _weight_readers(steps, memory):
        assert op.weights and found
        for span in op.weights.streams:
            digest.update(found.view(span, "the weight stream").data)
    return digest.digest()


def weight_loads(
    steps: Sequence[Step], memory: Memory | None, decoder: WeightDecoder, by_chunk: bool
) -> dict[int, WeightLoad]:
    """By stream offset. Without memory, those of typical weights."""
    loads = {}
    for op, found in _weight_readers(steps, memory):
        try:
            loads[op.offset] = decoder.load(op, found, by_chunk)
        except Fault as fault:
            raise fault.at(op.offset) from None
    return loads


def _weight_readers(steps: Sequence[Step], memory: Memory | None) -> Iterator[tuple[Operation, Memory | None]]:
    """Each with the memory that it finds. Weights often come through DMA, so copies are replayed on the side."""
    shadow = None if memory is None else _shadow(steps, memory)
    for step in steps:
        if isinstance(step, Operation) and step.weights:
            yield step, shadow
        elif isinstance(step, Dma) and not step.index and shadow:
            dma.copy(shadow, step)


def _shadow(steps: Sequence[Step], memory: Memory) -> Memory:
    """The memory, with a copy of each region that DMA writes.

    A region runs to the end of a memory that may be vast, so only as much is copied as transfers and weights reach.
    """
    ends = {step.target.region: 0 for step in steps if isinstance(step, Dma) and not step.index}
    for step in steps:
        if isinstance(step, Dma):
            spans = (*step.reads, *step.writes)
        elif isinstance(step, Operation) and step.weights:
            spans = step.weights.streams
        else:
            continue
        for span in spans:
            if span.region in ends:
                ends[span.region] = max(ends[span.region], span.end)
    regions = dict(memory.regions)
    for region in ends.keys() & regions.keys():
        regions[region] = regions[region][: ends[region]].copy()
    return Memory(regions)
