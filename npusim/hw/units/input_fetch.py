"""The input fetch, Arm's IFM channel: it starts each operation, and asks memory for each block's input.

On the U55 and U65 it runs ahead of the input buffer within an operation, by as much as the channel's read buffer
holds. The U85 asks only for what its input buffer has room for.

Waits for: the sequencer to issue an operation; that room, or on the U55 and U65 only the room for an operation's
first input; and the blocks of earlier operations to be written, as far as BLOCKDEP demands.
Hands on: the start of an operation to the other units, and each request to the input buffer.
"""

import numpy as np

from npusim.hw.diagram import DEPENDENCY, INPUT_FETCH
from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import Fetch, KernelTask
from npusim.hw.timeline import CHANNELS, SLICE
from npusim.hw.units.signals import Signals


def input_fetch(npu: Signals) -> Process:
    runs_ahead = not npu.schedule.npu.is_u85
    earlier_blocks = 0  # of all the operations before this one
    written = 0  # of those, the ones that it has waited for
    for number, task in enumerate(npu.schedule.kernels, 1):
        fetches = list(task.fetches)
        first = fetches[0]
        yield from npu.kernels_issued.reach(number, INPUT_FETCH)
        yield from _room_for(npu, first)

        blockdep = task.operations[0].blockdep
        for fetch in fetches:
            # BLOCKDEP blocks may still be unwritten at the first read, and one fewer at each later read.
            if written < earlier_blocks:
                written = earlier_blocks - max(blockdep - fetch.block_read, 0)
                yield from _until_written(npu, written)

            if fetch is first:
                yield from _start(npu, task)
            elif not runs_ahead:
                yield from _room_for(npu, fetch)
            if fetch.stream_transfers:
                npu.bus.stream.prefetch(fetch.stream_transfers)
            if fetch.ifm_transfers:
                npu.bus.ifm.prefetch(1)
                npu.inputs_asked.add()
        earlier_blocks += task.blocks


def _until_written(npu: Signals, blocks: int) -> Process:
    """A block counts as written when memory has answered its last write."""
    yield from npu.blocks_done.reach(blocks, INPUT_FETCH)
    yield from npu.bus.ofm.ended.reach(npu.writes_by_blocks[max(blocks, 0)], INPUT_FETCH)


def _room_for(npu: Signals, fetch: Fetch) -> Process:
    yield from npu.jobs_done.reach(fetch.after_jobs, INPUT_FETCH)
    yield from npu.pieces_done.reach(fetch.after_pieces, INPUT_FETCH)


def _start(npu: Signals, task: KernelTask) -> Process:
    npu.starts[task.step] = npu.clock.cycle
    yield npu.clock.work(npu.parameters.start_cycles, task.step, DEPENDENCY)
    npu.bus.scale.prefetch(task.scale_transfers)
    npu.kernels_started.add()


def input_slices(traffic: np.ndarray) -> np.ndarray:
    """The unit's lane. Its reads are in flight together, so each is shown from where the one before it ends."""
    is_input = np.isin(traffic["channel"], (CHANNELS.index("ifm"), CHANNELS.index("stream")))
    reads = traffic[is_input]
    reads = reads[np.argsort(reads["end"], kind="stable")]
    ends_before = np.concatenate([[0], reads["end"]])[:-1]

    slices: np.ndarray = np.zeros(len(reads), SLICE)
    slices["step"] = reads["step"]
    slices["start"] = np.maximum(reads["start"], ends_before)
    slices["end"] = reads["end"]
    slices["busy"] = np.minimum(reads["beats"], slices["end"] - slices["start"])
    return slices
