"""Where each weight of a stream belongs in the kernel.

A decoder's stream has the OFM's blocks in depth, one after another. Within a block the loops are, from the outermost:

    slice of the IFM's channels, sub-kernel, input group, microblock, tap, dot product, output, input

Each loop is padded to its full length. A tap of -1, or a channel past the end, is such padding.
"""

from typing import NamedTuple

import numpy as np

from npudriver.npus import Npu
from npusim.ops.traversal import DOT_PRODUCT, is_part_kernel, is_sparse, slice_depth, subkernels, tap_group
from npusim.ops.types import Operation
from npusim.support.arithmetic import ceil_div, round_up

PADDING_TAP = -1
_LANE_CHANNELS = 4  # the U85 deals output channels to its decoders four at a time


class Block(NamedTuple):
    first_output: int
    microblocks: int
    goes_backwards: bool = False  # through the slices


class Lane(NamedTuple):
    """The output channels of one decoder."""

    blocks: list[Block]
    outputs: list[int]  # of a microblock, from its start
    microblock_step: int


class Order(NamedTuple):
    lanes: list[Lane]
    taps: list[list[int]]  # of each sub-kernel
    inputs: int  # with their padding
    slice_depth: int
    group: int  # the input channels that are done for every tap before the next ones start
    dot_product: int

    def count(self, lane: Lane) -> int:
        """Of the weights in a lane's stream."""
        microblocks = sum(block.microblocks for block in lane.blocks)
        return microblocks * len(lane.outputs) * sum(map(len, self.taps)) * self.inputs


def order_of(op: Operation, npu: Npu) -> Order:
    if npu.is_u85:
        lanes = [_u85_lane(op, npu, decoder) for decoder in range(npu.decoders)]
        taps = [_u85_taps(op, npu, rows, columns) for rows, columns in subkernels(op, npu)]
    else:
        lanes = [_u55_lane(op, core) for core in range(op.cores)]
        taps = [_u55_taps(op, npu, rows, columns) for rows, columns in subkernels(op, npu)]
    if op.kind == "depthwise":
        return Order(lanes, taps, inputs=1, slice_depth=1, group=1, dot_product=1)
    group = input_group(op, npu)
    dot_product = DOT_PRODUCT * (2 if is_sparse(op) else 1)
    return Order(lanes, taps, round_up(op.ifm.shape.depth, group), slice_depth(op, npu), group, dot_product)


def input_group(op: Operation, npu: Npu) -> int:
    is_halved = is_part_kernel(op) and (not npu.is_u85 or (op.ifm.dtype.itemsize == 2 and not is_sparse(op)))
    return DOT_PRODUCT if is_halved else slice_depth(op, npu)


def in_kernel_order(order: Order, streams: list[np.ndarray], taps: int) -> np.ndarray:
    """The decoders' weights as outputs x taps x inputs, with the padding at the end of each axis."""
    rows = taps + any(PADDING_TAP in each for each in order.taps)
    ends = [
        block.first_output + block.microblocks * lane.microblock_step for lane in order.lanes for block in lane.blocks
    ]
    kernel = np.zeros((max(ends), rows, order.inputs), np.int16)
    flat, output_size = kernel.reshape(-1), rows * order.inputs
    for lane, stream in zip(order.lanes, streams, strict=True):
        if not len(stream):  # a shallow microblock leaves some decoders idle
            continue
        known: dict[tuple[int, bool], np.ndarray] = {}  # most blocks are alike
        position = 0
        for first_output, microblocks, goes_backwards in lane.blocks:
            if (microblocks, goes_backwards) not in known:
                known[microblocks, goes_backwards] = _places(order, lane, rows, microblocks, goes_backwards)
            places = known[microblocks, goes_backwards]
            flat[first_output * output_size :][places] = stream[position : position + len(places)]
            position += len(places)
    return kernel


def _places(order: Order, lane: Lane, rows: int, microblocks: int, goes_backwards: bool) -> np.ndarray:
    """Where the weights of a block go, counted from its first output's."""
    outputs = np.arange(microblocks).reshape(-1, 1, 1, 1, 1) * lane.microblock_step + np.reshape(lane.outputs, (-1, 1))

    def first_slice(depth: int) -> np.ndarray:
        inputs = np.arange(depth).reshape(-1, 1, 1, order.group // order.dot_product, 1, order.dot_product)
        subkernel_rows = (outputs * rows + np.reshape(taps, (-1, 1, 1, 1)) % rows for taps in order.taps)
        return np.concatenate([(each * order.inputs + inputs).ravel() for each in subkernel_rows])

    whole, rest = divmod(order.inputs, order.slice_depth)
    starts = np.arange(whole).reshape(-1, 1) * order.slice_depth
    parts = [((starts[::-1] if goes_backwards else starts) + first_slice(order.slice_depth)).ravel()] if whole else []
    if rest:
        parts.append(whole * order.slice_depth + first_slice(rest))
    return np.concatenate(parts[::-1] if goes_backwards else parts)


def _padded(taps: list[int], group: int) -> list[int]:
    return taps + [PADDING_TAP] * (-len(taps) % group)


def _u55_lane(op: Operation, core: int) -> Lane:
    """The cores take turns at the output channels."""
    microblock = op.microblock.depth
    channels, block_depth = len(range(core, op.shape.depth, op.cores)), len(range(core, op.block.depth, op.cores))
    blocks = [
        Block(first * op.cores + core, ceil_div(min(block_depth, channels - first), microblock))
        for first in range(0, channels if block_depth else 0, max(block_depth, 1))
    ]
    return Lane(blocks, list(range(0, microblock * op.cores, op.cores)), microblock * op.cores)


def _u55_taps(op: Operation, npu: Npu, rows: range, columns: range) -> list[int]:
    return _padded([y * op.kernel.x.taps + x for y in rows for x in columns], tap_group(op, npu))


def _u85_lane(op: Operation, npu: Npu, decoder: int) -> Lane:
    microblock = op.microblock.depth
    blocks = [
        Block(first, ceil_div(min(op.block.depth, op.shape.depth - first), microblock), goes_backwards=turn % 2 == 1)
        for turn, first in enumerate(range(0, op.shape.depth, op.block.depth))
    ]
    outputs = [output for output in range(microblock) if output // _LANE_CHANNELS % npu.decoders == decoder]
    return Lane(blocks, outputs, microblock)


def _u85_taps(op: Operation, npu: Npu, rows: range, columns: range) -> list[int]:
    """Rows are walked in alternate directions, one phase of the stride after another."""
    kernel = op.kernel
    by_phase = op.kind == "depthwise" or is_part_kernel(op)
    stride_y, stride_x = (kernel.y.stride, kernel.x.stride) if by_phase else (1, 1)
    taps = [
        y * kernel.x.taps + x
        for phase_y in range(stride_y)
        for phase_x in range(stride_x)
        for turn, y in enumerate(rows[phase_y::stride_y])
        for x in columns[phase_x::stride_x][:: -1 if turn % 2 else 1]
    ]
    group = tap_group(op, npu)
    padded = _padded(taps, group)
    if op.kind != "depthwise":
        return padded
    if npu.macs <= 256 and op.ifm.dtype.itemsize == 1:
        gap = 0
    elif npu.macs <= 512:
        gap = 2
    else:
        gap = 6
    groups = (padded[first : first + group] for first in range(0, len(padded), group))
    return [tap for each in groups for tap in each + [PADDING_TAP] * gap]
