"""Where each weight of a stream belongs in the kernel.

Each function yields a stream's pieces in order, as (outputs, taps, inputs): index arrays that broadcast to
the shape of the piece. A tap of -1, or a channel past the end, is padding. Every decoder's stream has the same
pieces, and differs only in its output channels.
"""

from collections.abc import Iterator

import numpy as np

from npudriver.npus import Npu
from npusim.ops.traversal import DOT_PRODUCT, is_part_kernel, is_sparse, slice_depth, subkernels, tap_group
from npusim.ops.types import Operation
from npusim.support.arithmetic import round_up

Piece = tuple[np.ndarray, np.ndarray, np.ndarray]
_LANE_CHANNELS = 4  # the U85 deals output channels to its decoders four at a time
_NO_INPUTS: np.ndarray = np.zeros(1, int)


def _padded(taps: list[int], group: int) -> np.ndarray:
    return np.array(taps + [-1] * (-len(taps) % group))


def u55_pieces(op: Operation, npu: Npu, core: int) -> Iterator[Piece]:
    kernel, microblock = op.kernel, op.microblock.depth
    tap_lists = [
        _padded([y * kernel.x.taps + x for y in rows for x in columns], tap_group(op, npu))
        for rows, columns in subkernels(op, npu)
    ]
    channels, block_depth = len(range(core, op.shape.depth, op.cores)), len(range(core, op.block.depth, op.cores))
    step, depth = slice_depth(op, npu), op.ifm.shape.depth
    for first in range(0, channels, max(block_depth, 1)):
        own = first + np.arange(round_up(min(block_depth, channels - first), microblock))
        # The axes are: part-kernel input group, microblock, tap, depth-first input group, output, input.
        outputs = (own * op.cores + core).reshape(-1, 1, 1, microblock, 1)
        for start in range(0, depth if op.kind == "conv" else 1, step):
            if op.kind == "depthwise":
                inputs = _NO_INPUTS
            elif is_part_kernel(op):
                inputs = start + np.arange(round_up(min(step, depth - start), DOT_PRODUCT))
                inputs = inputs.reshape(-1, 1, 1, 1, 1, DOT_PRODUCT)
            else:
                inputs = (start + np.arange(step)).reshape(-1, 1, DOT_PRODUCT)
            for taps in tap_lists:
                yield outputs, taps.reshape(-1, 1, 1, 1), inputs


def _u85_taps(op: Operation, npu: Npu, rows: range, columns: range) -> np.ndarray:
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
    return np.pad(padded.reshape(-1, group), ((0, 0), (0, gap)), constant_values=-1).ravel()


def u85_input_group(op: Operation, npu: Npu) -> int:
    """The input channels that are done for every tap before the next ones start."""
    halved = is_part_kernel(op) and op.ifm.dtype.itemsize == 2 and not is_sparse(op)
    return DOT_PRODUCT if halved else slice_depth(op, npu)


def u85_pieces(op: Operation, npu: Npu, decoder: int) -> Iterator[Piece]:
    microblock = op.microblock.depth
    tap_lists = [_u85_taps(op, npu, rows, columns) for rows, columns in subkernels(op, npu)]
    lanes = np.flatnonzero(np.arange(microblock) // _LANE_CHANNELS % npu.decoders == decoder)
    step, group, depth = slice_depth(op, npu), u85_input_group(op, npu), op.ifm.shape.depth
    dot_product = DOT_PRODUCT * (2 if is_sparse(op) else 1)
    starts = range(0, depth if op.kind == "conv" else 1, step)
    for turn, first in enumerate(range(0, op.shape.depth, op.block.depth)):
        microblocks = np.arange(first, min(first + op.block.depth, op.shape.depth), microblock)
        # The axes are: input group, microblock, tap, dot product, output, input.
        outputs = microblocks.reshape(-1, 1, 1, 1, 1) + lanes.reshape(-1, 1)
        for start in reversed(starts) if turn % 2 else starts:
            inputs = _NO_INPUTS
            if op.kind == "conv":
                inputs = start + np.arange(round_up(min(step, depth - start), group))
                inputs = inputs.reshape(-1, 1, 1, group // dot_product, 1, dot_product)
            for taps in tap_lists:
                yield outputs, taps.reshape(-1, 1, 1, 1), inputs
