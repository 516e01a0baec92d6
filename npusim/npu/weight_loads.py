"""The weights as timing sees them. How long they take to decode depends on their values."""

from collections.abc import Sequence

from npudriver.errors import Fault
from npusim.compute import dma
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.ops.types import Dma, Operation, Step, WeightLoad

Streams = dict[int, list[bytes]]  # each operation's weight streams, by its offset


def weight_streams(steps: Sequence[Step], memory: Memory) -> Streams:
    """As the operations find them. Weights often come through DMA, so copies are replayed on the side."""
    shadow, found = _shadow(steps, memory), {}
    distinct: dict[bytes, bytes] = {}  # the stripes of a layer share one copy
    for step in steps:
        if isinstance(step, Operation) and step.weights:
            copies = (shadow.view(span, "the weight stream").tobytes() for span in step.weights.streams)
            found[step.offset] = [distinct.setdefault(copy, copy) for copy in copies]
        elif isinstance(step, Dma) and not step.index:
            dma.copy(shadow, step)
    return found


def weight_loads(
    steps: Sequence[Step], streams: Streams | None, decoder: WeightDecoder, by_chunk: bool
) -> dict[int, WeightLoad]:
    """By stream offset. Without streams, those of typical weights."""
    loads = {}
    for op in (step for step in steps if isinstance(step, Operation) and step.weights):
        try:
            loads[op.offset] = decoder.load(op, None if streams is None else streams[op.offset], by_chunk)
        except Fault as fault:
            raise fault.at(op.offset) from None
    return loads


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
