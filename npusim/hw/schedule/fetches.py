"""Cuts the operations' input into the fetches that fill the input buffer.

Each band has a *need* of input in each pass. So has each elementwise block on the U55 and U65, which alone take its
operands through the input buffer. What the buffer still holds is not fetched again.
"""

from typing import NamedTuple

import numpy as np

from npusim.hw.memory import banks
from npusim.hw.memory.patterns import Box, Patterns, box_patterns, either
from npusim.hw.memory.transfers import Transfers
from npusim.hw.schedule import rates
from npusim.hw.schedule.blocks import Blocks
from npusim.hw.schedule.jobs import Jobs
from npusim.hw.schedule.operations import Operations
from npusim.hw.schedule.passes import Passes
from npusim.hw.schedule.windows import input_of
from npusim.hw.tables import Column, Numbers, Shapes, column, firsts, members, parts, picked, starts_run, table_of

_KIB = 1024


class Fetches(NamedTuple):
    block: Column
    # As in `tasks.Fetch`.
    block_read: Column
    after_jobs: Numbers = 0
    after_pieces: Numbers = 0
    ifm_transfers: Numbers = 0
    stream_transfers: Numbers = 0


class Inputs(NamedTuple):
    fetches: Fetches
    # The count of transfers into the input buffer after which these have their input.
    job_waits: Column
    block_waits: Column  # 0 unless the block is elementwise


class _Needs(NamedTuple):
    op: Column
    block: Column
    of_pass: Column
    band: Column  # among the block's


def cut_fetches(
    ops: Operations, blocks: Blocks, passes: Passes, jobs: Jobs, pieces_by_block: Column, transfers: Transfers
) -> Inputs:
    """`pieces_by_block` counts the pieces from the start of the stream to the end of each block."""
    counts = np.where(ops.uses_mac[passes.op], blocks.bands[passes.block], 0 if ops.npu.is_u85 else 1)
    of_pass, band = parts(counts)
    needs = _Needs(passes.op[of_pass], passes.block[of_pass], of_pass, band)
    first_need = firsts(counts)
    is_operands = ~ops.uses_mac[needs.op]
    wanted = input_of(ops, blocks, passes, of_pass, band)

    uses = banks.Uses(
        size=np.where(is_operands, 0, wanted.stored_bytes),  # the buffer of the U55 and U65 counts slots
        slots=_slots(ops, blocks, needs),
        earlier=_earlier_needs(ops, blocks, passes, needs),
        kept_from=banks.kept_from(needs.op, ops.moves.inputs),
        together_from=first_need[of_pass],
    )
    buffer = banks.Buffer(ops.parameters.input_bytes, uses)

    # The MAC array holds its input until the last job is done, and the output unit until the last piece is.
    need_of_job = first_need[jobs.of_pass] + jobs.band
    held_for_jobs = np.zeros_like(of_pass)
    np.maximum.at(held_for_jobs, need_of_job, np.arange(len(need_of_job)) + 1)
    after_jobs = buffer.room_after(held_for_jobs)
    after_pieces = buffer.room_after(pieces_by_block[needs.block] * is_operands)
    after_pieces = np.maximum(after_pieces, _accumulators_gone_after(ops, blocks, pieces_by_block)[needs.op])

    fetched = np.flatnonzero(buffer.is_missing)
    patterns = _patterns(ops, blocks, picked(needs, fetched), picked(wanted.box, fetched)).owned_by(fetched)
    paces = column(round(_KIB * rates.input_cycles_per_byte(op.ifm, ops.parameters)) for op in ops.first)
    transfers.give("ifm", patterns, ops.step[needs.op], cycles_per_kib=paces[needs.op])

    ifm_transfers = np.zeros_like(of_pass)  # input that is all padding takes its turn in the buffer, and makes none
    ifm_transfers[patterns.owner] = 1
    streamed = np.zeros_like(of_pass)
    fetches = Fetches(needs.block, passes.block_read[of_pass], after_jobs, after_pieces, ifm_transfers, streamed)
    arrived_after = np.cumsum(ifm_transfers)
    block_waits = np.zeros_like(blocks.op)
    block_waits[needs.block[is_operands]] = arrived_after[is_operands]
    return Inputs(picked(fetches, fetched), arrived_after[need_of_job], block_waits)


def _slots(ops: Operations, blocks: Blocks, needs: _Needs) -> Column:
    """Each band has its own. An elementwise block keeps as many as the last block of the MAC array had."""
    last_of_array = np.maximum.accumulate(needs.block * ops.uses_mac[needs.op])
    return ops.parameters.input_slots * blocks.bands[last_of_array]


def _earlier_needs(ops: Operations, blocks: Blocks, passes: Passes, needs: _Needs) -> Column:
    """For each need, the last that was for the same input, in a block at the same place in the plane."""
    has_slots = ops.npu.is_u85 | (ops.passes <= ops.parameters.input_slots)  # the U55 and U65 need one for each pass
    reuses_input = ops.sums_over_depth & has_slots & (ops.subkernel_count == 1)
    own = np.flatnonzero(reuses_input[needs.op])
    block = needs.block[own]
    band_top, _ = blocks.band_rows(block, needs.band[own])
    keys = (band_top, passes.front[needs.of_pass[own]], blocks.place[block])
    order = np.lexsort(keys)
    repeats = np.flatnonzero(~np.logical_or.reduce([starts_run(key[order]) for key in keys]))

    earlier = np.full_like(needs.op, banks.NEVER_BEFORE)
    earlier[own[order[repeats]]] = own[order[repeats - 1]]
    return earlier


def _accumulators_gone_after(ops: Operations, blocks: Blocks, pieces_by_block: Column) -> Column:
    """For each operation, the pieces after which no accumulators lie where its input buffer does."""
    earlier_pieces = np.concatenate([[0], pieces_by_block])[np.flatnonzero(starts_run(blocks.op))]
    return np.maximum.accumulate(earlier_pieces * ops.moves.inputs_over_accumulators)


def _patterns(ops: Operations, blocks: Blocks, needs: _Needs, ifm_boxes: Box) -> Patterns:
    """For the MAC array they cover those boxes of the IFM, and otherwise the block's part of each operand."""
    taken = [[op.ifm] if uses_mac else op.inputs for op, uses_mac in zip(ops.first, ops.uses_mac, strict=True)]
    operands = [operand for own in taken for operand in own]
    need, operand = members(taken, needs.op)

    shapes = picked(table_of(Shapes, (each.shape for each in operands)), operand)
    of_block = picked(blocks.box, needs.block[need]).broadcast_to(shapes)
    boxes = either(ops.uses_mac[needs.op[need]], picked(ifm_boxes, need), of_block)
    return box_patterns(operands, operand, boxes, by_brick=False, joins_bricks=ops.npu.is_u85).owned_by(need)


def with_streamed(fetches: Fetches, blocks: Blocks, passes: Passes, stream_transfers: Column) -> Fetches:
    """Adds a fetch for each block that has `stream_transfers`. These need no room in a buffer."""
    has_fetch = np.zeros_like(blocks.op, bool)
    has_fetch[fetches.block] = True
    starts_op = starts_run(blocks.op) & ~has_fetch  # the first fetch does that, even with nothing to read
    block = np.flatnonzero((stream_transfers > 0) | starts_op)
    first_read = passes.block_read[np.searchsorted(passes.block, block)]
    added = Fetches(block, first_read, stream_transfers=stream_transfers[block])

    places = np.searchsorted(fetches.block, block, side="right")
    return Fetches(*(np.insert(own, places, more) for own, more in zip(fetches, added, strict=True)))
