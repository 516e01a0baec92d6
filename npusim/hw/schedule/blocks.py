"""Cuts the operations' results into blocks, in the hardware's order, and those into bands and cells."""

from typing import NamedTuple

import numpy as np

from npusim.hw.memory.patterns import Box
from npusim.hw.schedule.operations import Operations
from npusim.hw.tables import Column, cut, firsts, parts, picked
from npusim.ops.types import BRICK
from npusim.support.arithmetic import ceil_div, round_up


class Blocks(NamedTuple):
    op: Column
    place: Column  # in the plane, counted from the start of the stream
    depth_number: Column  # how many blocks came before it at that place
    box: Box
    bands: Column  # how many it has
    band_height: Column  # of all but the last

    def band_rows(self, block: Column, band: Column) -> tuple[Column, Column]:
        """The top and the bottom, in the result, of those bands of those blocks."""
        height = self.band_height[block]
        top = self.box.top[block] + band * height
        return top, np.minimum(top + height, self.box.bottom[block])


class Cells(NamedTuple):
    """In the order in which they finish: down a block's bands for one group of channels, and then for the next."""

    op: Column
    block: Column
    band: Column  # among the block's
    box: Box
    of_block: Column  # has a row for each block, and one more: where its cells start


def cut_blocks(ops: Operations) -> Blocks:
    """Blocks go through the depth first, then across the width, then down the height."""
    op = np.arange(len(ops.first))
    rows = cut(np.zeros_like(op), ops.shape.height, ops.block.height)
    op = rows.owner
    columns = cut(np.zeros_like(op), ops.shape.width[op], ops.block.width[op])
    op = op[columns.owner]
    channels = cut(np.zeros_like(op), ops.shape.depth[op], ops.block.depth[op])
    op = op[channels.owner]

    place = channels.owner
    row = columns.owner[place]
    box = Box(rows.start[row], rows.end[row], columns.start[place], columns.end[place], channels.start, channels.end)
    band_height = _band_height(ops, op, box)
    return Blocks(op, place, channels.number, box, ceil_div(box.bottom - box.top, band_height), band_height)


def _band_height(ops: Operations, op: Column, box: Box) -> Column:
    """Only a block that goes through its input once can start before all of that input is there."""
    height, _, depth = box.shape
    microblock = picked(ops.microblock, op)
    rereads_input = ops.sums_over_depth[op] & (depth > microblock.depth)
    has_bands = ops.uses_mac[op] & (ops.passes[op] == 1) & ~rereads_input
    return np.where(has_bands, round_up(ceil_div(height, ops.parameters.block_stripes), microblock.height), height)


def cut_cells(ops: Operations, blocks: Blocks) -> Cells:
    """A block that does not pass through the MAC array is one cell."""
    depth = blocks.box.shape.depth
    least_channels = np.maximum(BRICK, ops.microblock.depth)[blocks.op]
    channels = round_up(ceil_div(depth, ops.parameters.block_groups), least_channels)
    groups = cut(blocks.box.front, blocks.box.back, np.where(ops.uses_mac[blocks.op], channels, depth))

    group, band = parts(blocks.bands[groups.owner])
    block = groups.owner[group]
    top, bottom = blocks.band_rows(block, band)
    box = Box(top, bottom, blocks.box.left[block], blocks.box.right[block], groups.start[group], groups.end[group])
    return Cells(blocks.op[block], block, band, box, of_block=firsts(np.bincount(block)))
