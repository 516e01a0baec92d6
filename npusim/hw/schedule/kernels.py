"""Cuts all of a stream's operations, level by level, and joins the tables into a task for each."""

from collections.abc import Mapping, Sequence

import numpy as np

from npudriver import limits
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.transfers import Transfers
from npusim.hw.schedule.blocks import cut_blocks, cut_cells
from npusim.hw.schedule.fetches import cut_fetches, with_streamed
from npusim.hw.schedule.jobs import accumulators_free_after, cut_jobs
from npusim.hw.schedule.operations import Chain, Operations
from npusim.hw.schedule.passes import cut_passes
from npusim.hw.schedule.pieces import cut_pieces, output_work, read_scales, write_results
from npusim.hw.schedule.streamed import stream_operands
from npusim.hw.schedule.tasks import Fetch, Job, KernelTask, Piece
from npusim.hw.schedule.weights import cut_weights
from npusim.hw.tables import ends_run, rows_by_owner, totals
from npusim.ops.types import WeightLoad


def cut_kernels(
    chains: Sequence[Chain], loads: Mapping[int, WeightLoad], npu: Npu, parameters: Parameters, transfers: Transfers
) -> list[KernelTask]:
    """The operations' reads and writes are given to `transfers`."""
    if not chains:
        return []
    ops = Operations(chains, npu, parameters)
    blocks = cut_blocks(ops)
    cells = cut_cells(ops, blocks)
    passes = cut_passes(ops, blocks)
    jobs = cut_jobs(ops, blocks, cells, passes)
    pieces = cut_pieces(ops, cells)
    limits.require_within(len(jobs.op) + len(pieces.op), limits.BLOCKS, "the number of passes over blocks")

    # How much work is done, from the start of the stream, by the end of each cell or block.
    pieces_by_cell = np.cumsum(np.bincount(pieces.cell))
    pieces_by_block = np.cumsum(np.bincount(pieces.block))
    jobs_by_cell = np.zeros_like(cells.op)  # 0 without the MAC array
    jobs_by_cell[jobs.cell[jobs.finishes]] = np.flatnonzero(jobs.finishes) + 1

    inputs = cut_fetches(ops, blocks, passes, jobs, pieces_by_block, transfers)
    weights = cut_weights(ops, jobs, loads, transfers)
    work = output_work(ops, pieces)
    scale_bytes = read_scales(ops, blocks, pieces, transfers)
    stream_bytes = stream_operands(ops, pieces, transfers)
    fetches = with_streamed(inputs.fetches, blocks, passes, totals(pieces.block, stream_bytes > 0, len(blocks.op)))

    count = len(chains)
    fetches_by_op = rows_by_owner(Fetch, blocks.op[fetches.block], count, **fetches._asdict())
    jobs_by_op = rows_by_owner(
        Job,
        jobs.op,
        count,
        after_ifm_transfers=inputs.job_waits,
        after_pieces=accumulators_free_after(ops, cells, jobs, pieces_by_cell),
        cycles=jobs.cycles,
        weight_bytes=weights.size,
        decode_cycles=weights.decode_cycles,
    )
    pieces_by_op = rows_by_owner(
        Piece,
        pieces.op,
        count,
        after_jobs=jobs_by_cell[pieces.cell],
        after_ifm_transfers=inputs.block_waits[pieces.block],
        cycles=work.cycles,
        scale_bytes=scale_bytes,
        stream_bytes=stream_bytes,
        is_written=write_results(ops, pieces, transfers),
        ends_block=ends_run(pieces.block),
    )
    block_counts = np.bincount(blocks.op).tolist()
    weight_transfers = totals(jobs.op, weights.size > 0, count).tolist()
    scale_transfers = totals(pieces.op, scale_bytes > 0, count).tolist()
    output_active = np.bincount(pieces.op, work.active_cycles).tolist()
    return [
        KernelTask(
            step=min(chain),
            members=list(chain),
            operations=ops.chains[op],
            fetches=fetches_by_op[op],
            jobs=jobs_by_op[op],
            pieces=pieces_by_op[op],
            blocks=block_counts[op],
            weight_transfers=weight_transfers[op],
            scale_transfers=scale_transfers[op],
            output_active=output_active[op],
        )
        for op, chain in enumerate(chains)
    ]
