"""Cuts each block's work into passes, each for one slice of the IFM's channels and one sub-kernel."""

from typing import NamedTuple

import numpy as np

from npusim.hw.schedule.blocks import Blocks
from npusim.hw.schedule.operations import Operations
from npusim.hw.tables import Column, Numbers, ends_run, firsts, parts, picked, table_of


class Taps(NamedTuple):
    """A sub-kernel, as half-open ranges of the kernel's rows and columns."""

    top: Numbers
    bottom: Numbers
    left: Numbers
    right: Numbers

    @property
    def area(self) -> Numbers:
        return (self.bottom - self.top) * (self.right - self.left)


class Passes(NamedTuple):
    op: Column
    block: Column
    is_last: Column  # over its block
    block_read: Column  # its number within the operation, which BLOCKDEP counts
    front: Column  # of its slice. With no sum over depth, the slice is the block's own.
    depth: Column
    taps: Taps


def cut_passes(ops: Operations, blocks: Blocks) -> Passes:
    block, number = parts(ops.passes[blocks.op])
    op = blocks.op[block]
    slice_number, subkernel = np.divmod(number, ops.subkernel_count[op])
    if ops.npu.is_u85:  # it snakes through the slices, so a block starts on the slice that the one before it ended on
        is_backwards = blocks.depth_number[block] % 2 == 1
        slice_number = np.where(is_backwards, ops.slices[op] - 1 - slice_number, slice_number)

    slice_front = slice_number * ops.slice_depth[op]
    slice_back = np.minimum(slice_front + ops.slice_depth[op], ops.ifm_shape.depth[op])
    front = np.where(ops.sums_over_depth[op], slice_front, blocks.box.front[block])
    back = np.where(ops.sums_over_depth[op], slice_back, blocks.box.back[block])

    every_subkernel = (Taps(y.start, y.stop, x.start, x.stop) for own in ops.subkernels for y, x in own)
    taps = picked(table_of(Taps, every_subkernel), firsts(ops.subkernel_count)[op] + subkernel)
    block_read = np.arange(len(op)) - firsts(np.bincount(op))[op]
    return Passes(op, block, ends_run(block), block_read, front, back - front, taps)
