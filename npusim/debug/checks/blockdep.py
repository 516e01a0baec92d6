"""How far an operation may run into the one before it.

With BLOCKDEP k, input block n may be read while the last k - n output blocks before it are still unwritten.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from npudriver.npus import Npu
from npusim.debug.checks.footprints import Footprints
from npusim.hw.memory.patterns import Box
from npusim.ops.traversal import slice_depth, subkernels
from npusim.ops.types import FeatureMap, Operation
from npusim.support.arithmetic import ceil_div, spans


def safe_blockdep(before: Sequence[Operation], chain: Sequence[Operation], footprints: Footprints, npu: Npu) -> int:
    """The largest value up to the chain's own at which its last operation reads nothing too early."""
    safe, producer = chain[0].blockdep, before[-1]
    last_blocks = islice(_blocks(before[0], backwards=True), safe)
    writes = [footprints.feature_map("OFM", producer.ofm, _as_stored(producer, block)) for block in last_blocks]
    for number, boxes in enumerate(_block_reads(chain, npu)):
        if number >= safe:
            break
        reads = [footprints.feature_map("IFM", operand, box) for operand, box in boxes]
        for from_end, write in enumerate(writes[: safe - number]):
            if any(read.shared_with(write) for read in reads):
                safe = number + from_end
                break
    return safe


def _blocks(op: Operation, backwards: bool = False) -> Iterator[Box]:
    """Depth first, then width, then height."""
    order = -1 if backwards else 1
    rows, columns, depths = (spans(0, size, step)[::order] for size, step in zip(op.shape, op.block, strict=True))
    return (Box(*row, *column, *depth) for row in rows for column in columns for depth in depths)


def _as_stored(op: Operation, block: Box) -> Box:
    edges = [(block.top, block.bottom), (block.left, block.right), (block.front, block.back)]
    if op.reversed_axis is not None:
        size, (first, end) = op.shape[op.reversed_axis], edges[op.reversed_axis]
        edges[op.reversed_axis] = (size - end, size - first)
    y, x, z = op.axes
    return Box(*edges[y], *edges[x], *edges[z])


def _block_reads(chain: Sequence[Operation], npu: Npu) -> Iterator[list[tuple[FeatureMap, Box]]]:
    """What the chain's last operation takes in each block read of its first: one a slice of depth and sub-kernel."""
    first, op = chain[0], chain[-1]
    in_order = subkernels(first, npu)
    for block in _blocks(first):
        slices = spans(0, first.ifm.shape.depth, slice_depth(first, npu)) if first.sums_over_depth else [block[4:]]
        for depth in slices:
            for taps in in_order:
                yield _reads(op, block, depth, taps)


def _reads(
    op: Operation, block: Box, depth: tuple[int, int], taps: tuple[range, range]
) -> list[tuple[FeatureMap, Box]]:
    if op.kind == "elementwise":
        return [(operand, block.broadcast_to(operand.shape)) for operand in op.inputs]
    rows = _input_range(op, 0, block.top, block.bottom - 1, taps[0])
    columns = _input_range(op, 1, block.left, block.right - 1, taps[1])
    reads = [(op.ifm, Box(*rows, *columns, *depth))]
    if op.ifm2:
        weights = Box(0, 1, block.front, block.back, *depth)
        reads.append((op.ifm2, block if op.accumulator_input == "ifm2" else weights))
    return reads


def _input_range(op: Operation, axis: int, first: int, last: int, taps: range) -> tuple[int, int]:
    if op.resize:
        numerator, denominator, offset = op.resize[axis]
        return (first * denominator + offset) // numerator, ceil_div(last * denominator + offset, numerator) + 1
    return op.kernel.input_range((op.kernel.y, op.kernel.x)[axis], first, last + 1, taps)
