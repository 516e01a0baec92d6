"""Cuts the passes into the MAC array's jobs, and gives those their accumulators.

Each pass but the last is one job over the whole block. The last is a job for each cell, so that the output unit can
start on the first cell while the array works on the next.
"""

from typing import NamedTuple

import numpy as np

from npusim.hw.memory import banks
from npusim.hw.memory.patterns import either
from npusim.hw.schedule import rates
from npusim.hw.schedule.blocks import Blocks, Cells
from npusim.hw.schedule.operations import Operations
from npusim.hw.schedule.passes import Passes
from npusim.hw.tables import Column, Shapes, column, for_distinct, parts, picked, table_of
from npusim.ops.types import BRICK
from npusim.support.arithmetic import round_up

_ACCUMULATOR_BYTES = 4
_WIDE_ACCUMULATOR_BYTES = 8  # for more than 32 bits
_PAIR = 2
_ALL_THAT_IS_LEFT = 1.0  # as a share of the weights


class Jobs(NamedTuple):
    op: Column
    block: Column
    of_pass: Column
    band: Column  # among the block's, whose input it needs
    finishes: Column  # whether it finishes a cell
    cell: Column  # that one, or else the block's first
    cycles: Column
    weight_share: Column  # of all the operation's weights


def cut_jobs(ops: Operations, blocks: Blocks, cells: Cells, passes: Passes) -> Jobs:
    counts = np.where(passes.is_last, np.diff(cells.of_block)[passes.block], 1)
    of_pass, number = parts(counts * ops.uses_mac[passes.op])
    op, block, finishes = passes.op[of_pass], passes.block[of_pass], passes.is_last[of_pass]
    cell = cells.of_block[block] + number
    band = cells.band[cell]
    box = either(finishes, picked(cells.box, cell), picked(blocks.box, block))

    steps = table_of(Shapes, map(rates.step_shape, ops.first))
    microblocks = rates.microblocks(box.shape, picked(steps, op))
    each = _microblock_cycles(ops, passes)[of_pass]
    cycles = np.rint(microblocks.in_plane * microblocks.in_depth * each / ops.parameters.mac_rate).astype(np.int64)

    # Each tap of each slice is taken to have as many weights as any other, for each microblock of OFM channels.
    groups = column(each.kernel.taps for each in ops.first) * ops.slices * rates.microblocks(ops.shape, steps).in_depth
    share = passes.taps.area[of_pass] * microblocks.in_depth / groups[op]
    ends_weights = finishes & (box.back == ops.shape.depth[op])
    share[ends_weights] = _ALL_THAT_IS_LEFT  # so that rounding leaves no byte of a stream unread
    share[band > 0] = 0  # it uses the weights that came for the band above
    return Jobs(op, block, of_pass, band, finishes, cell, np.maximum(cycles, 1), share)


def _microblock_cycles(ops: Operations, passes: Passes) -> Column:
    def of_pass(op: int, taps: int, depth: int) -> int:
        return rates.microblock_cycles(ops.first[op], ops.npu, ops.parameters, taps, depth)

    cycles, which = for_distinct(of_pass, passes.op, passes.taps.area, passes.depth)
    return column(cycles)[which]


def accumulators_free_after(ops: Operations, cells: Cells, jobs: Jobs, pieces_by_cell: Column) -> Column:
    """For each job, the pieces that must be done to make room for it. A cell is held until its last piece has left.

    `pieces_by_cell` counts the pieces from the start of the stream to the end of each cell.
    """
    last_job = np.flatnonzero(jobs.finishes)  # from here on, there is a row for each cell that has accumulators
    op, cell = jobs.op[last_job], jobs.cell[last_job]
    # A pass over the whole block needs all its cells at once.
    first_job = np.where(ops.passes[op] > 1, np.searchsorted(jobs.block, jobs.block[last_job]), last_job)

    capacity = ops.parameters.accumulator_bytes
    uses = banks.Uses(
        size=_accumulator_bytes(ops, op, picked(cells.box, cell).shape),
        slots=np.full_like(op, _PAIR if capacity == banks.NO_LIMIT else len(op)),
        earlier=np.full_like(op, banks.NEVER_BEFORE),
        kept_from=banks.kept_from(op, ops.moves.accumulators),
        together_from=np.searchsorted(first_job, first_job),
    )
    after_pieces = banks.Buffer(capacity, uses).room_after(pieces_by_cell[cell])
    last_started = np.searchsorted(first_job, np.arange(len(jobs.op)), side="right") - 1
    return after_pieces[last_started]


def _accumulator_bytes(ops: Operations, op: Column, shape: Shapes) -> Column:
    microblock = picked(ops.microblock, op)
    pixels = round_up(shape.height, microblock.height) * round_up(shape.width, microblock.width)
    sizes = column(_ACCUMULATOR_BYTES if each.accumulator_bits == 32 else _WIDE_ACCUMULATOR_BYTES for each in ops.first)
    return pixels * round_up(shape.depth, BRICK) * sizes[op]
