"""Cuts the cells into the pieces that pass through the output buffer, and finds each piece's scales and its write."""

from typing import NamedTuple

import numpy as np

from npusim.hw.memory.patterns import Box, box_patterns, stream_patterns
from npusim.hw.memory.transfers import Transfers, longest_burst
from npusim.hw.schedule import rates
from npusim.hw.schedule.blocks import Blocks, Cells
from npusim.hw.schedule.operations import Operations
from npusim.hw.schedule.tasks import OUTPUT_PARTS
from npusim.hw.tables import Column, column, cut, flags, starts_run
from npusim.ops.types import BRICK, UPRIGHT
from npusim.support.arithmetic import round_up


class Pieces(NamedTuple):
    op: Column
    block: Column
    cell: Column
    box: Box
    joins_bricks: Column  # a burst runs on from one brick's row into the next's


class OutputWork(NamedTuple):
    """Of each piece."""

    cycles: Column
    active_cycles: Column  # that AO_ACTIVE counts


def cut_pieces(ops: Operations, cells: Cells) -> Pieces:
    """A piece is as many rows of one brick as fit, or several bricks if all the cell's rows fit more than once."""
    height, width, _ = cells.box.shape
    piece_bytes = ops.parameters.output_bytes // OUTPUT_PARTS
    row_bytes = width * BRICK * column(op.ofm.dtype.itemsize for op in ops.last)[cells.op]
    joined = _joined_bricks(ops, cells.op, row_bytes)
    rows_each = np.maximum(1, piece_bytes // (row_bytes * joined))
    bricks_each = np.where(joined > 1, joined, np.maximum(1, rows_each // height))

    channels = cut(cells.box.front, cells.box.back, bricks_each * BRICK)
    cell = channels.owner
    rows = cut(cells.box.top[cell], cells.box.bottom[cell], rows_each[cell])
    cell = cell[rows.owner]
    front, back = channels.start[rows.owner], channels.end[rows.owner]
    box = Box(rows.start, rows.end, cells.box.left[cell], cells.box.right[cell], front, back)
    return Pieces(cells.op[cell], cells.block[cell], cell, box, joins_bricks=joined[cell] > 1)


def _joined_bricks(ops: Operations, op: Column, row_bytes: Column) -> Column:
    """The bricks of a deep microblock leave together, so they share bursts where their rows touch in memory."""
    is_bricked = flags(each.ofm.bricked for each in ops.last)[op]
    rows_touch = is_bricked & (column(each.ofm.stride_brick for each in ops.last)[op] == row_bytes)
    return np.where(rows_touch, np.maximum(1, ops.microblock.depth // BRICK)[op], 1)


def output_work(ops: Operations, pieces: Pieces) -> OutputWork:
    """Each element passes through the output unit once for each operation of a chain."""
    costs = [[rates.output_cost(member, ops.npu) for member in chain] for chain in ops.chains]
    rate = ops.parameters.output_rate
    element_cycles = np.array([sum(cost.cycles for cost in chain) / rate for chain in costs])
    element_active_cycles = np.array([sum(cost.active_cycles for cost in chain) / rate for chain in costs])

    height, width, depth = pieces.box.shape
    channels = column(rates.output_channels(op, ops.npu) for op in ops.first)
    elements = height * width * round_up(depth, channels[pieces.op])
    setup = ops.parameters.block_cycles * (starts_run(pieces.block) & ops.uses_mac[pieces.op])
    return OutputWork(
        cycles=np.maximum(1, np.rint(elements * element_cycles[pieces.op]).astype(np.int64) + setup),
        active_cycles=elements * element_active_cycles[pieces.op] + setup,
    )


def read_scales(ops: Operations, blocks: Blocks, pieces: Pieces, transfers: Transfers) -> Column:
    """Returns the bytes for each piece. Those below a block's first row have its channels, and so need none."""
    readers = np.flatnonzero(pieces.box.top == blocks.box.top[pieces.block])
    op = pieces.op[readers]
    depth = ops.shape.depth[op]
    first, last = pieces.box.front[readers] / depth, pieces.box.back[readers] / depth
    streams = [each.channel_scales.streams if each.channel_scales else () for each in ops.first]
    patterns = stream_patterns(streams, op, first, last, longest_burst("scale", ops.parameters)).owned_by(readers)
    transfers.give("scale", patterns, ops.step[pieces.op])
    return patterns.bytes_of_owners(len(pieces.op))


def write_results(ops: Operations, pieces: Pieces, transfers: Transfers) -> Column:
    """Returns whether each piece is written."""
    ofms = [op.ofm for op in ops.last]
    patterns = box_patterns(ofms, pieces.op, _as_stored(ops, pieces), by_brick=True, joins_bricks=pieces.joins_bricks)
    transfers.give("ofm", patterns, ops.step[pieces.op])
    is_written = np.zeros_like(pieces.op, bool)
    is_written[patterns.owner] = True
    return is_written


def _as_stored(ops: Operations, pieces: Pieces) -> Box:
    if all(op.axes == UPRIGHT for op in ops.last):
        return pieces.box
    box = pieces.box
    starts, ends = (box.top, box.left, box.front), (box.bottom, box.right, box.back)
    axes = np.array([op.axes for op in ops.last])[pieces.op]
    return Box(*(np.choose(axis, edges) for axis in axes.T for edges in (starts, ends)))
