"""How much work steps ask for, in closed form, so that too much is refused before any of it is done."""

import math
from collections.abc import Iterable

from npudriver import limits
from npudriver.npus import Npu
from npusim.ops.traversal import passes
from npusim.ops.types import Dma, Operation, Step
from npusim.support.arithmetic import ceil_div

# These are so much quicker than a pool's visit to an element.
_MACS_A_VISIT, _COPIED_BYTES_A_VISIT = 64, 16
_ELEMENTS_A_BLOCK = 4096
_ROWS_A_BLOCK = 16  # of a DMA transfer


def _visits(step: Step) -> int:
    if isinstance(step, Dma):
        return step.rows * step.planes + step.nbytes // _COPIED_BYTES_A_VISIT
    if not isinstance(step, Operation):
        return 0
    taps = step.shape.height * step.shape.width * step.ifm.shape.depth * step.kernel.taps
    return max(taps, step.macs // _MACS_A_VISIT, step.shape.elements, step.ifm.shape.elements)


def require_computable(steps: Iterable[Step], earlier_visits: int = 0) -> int:
    """Returns the visits of the run so far."""
    total = earlier_visits
    for step in steps:
        visits, place = _visits(step), f"stream offset {step.offset:#x}"
        total += visits
        limits.require_within(visits, limits.OPERATION_VISITS, f"the number of visits to elements at {place}")
        limits.require_within(total, limits.STREAM_VISITS, f"the number of visits to elements up to {place}")
    return total


def block_passes(op: Operation, npu: Npu) -> int:
    """What an operation counts towards `limits.BLOCKS`. A large block counts more, for its pieces of output."""
    blocks = math.prod(ceil_div(size, block) for size, block in zip(op.shape, op.block, strict=True))
    return blocks * passes(op, npu) + op.shape.elements // _ELEMENTS_A_BLOCK


def require_timeable(steps: Iterable[Step], npu: Npu, copy_piece_bytes: int) -> None:
    total = 0
    for step in steps:
        if isinstance(step, Dma) and step.nbytes:
            total += step.planes + step.rows * step.planes // _ROWS_A_BLOCK + step.nbytes // copy_piece_bytes
        elif isinstance(step, Operation):
            total += block_passes(step, npu)
        limits.require_within(total, limits.BLOCKS, "the number of passes over blocks")
