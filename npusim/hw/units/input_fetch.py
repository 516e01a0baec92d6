"""Asks for each block's input once BLOCKDEP allows, and moves it into the input buffer once there is room."""

from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import Fetch
from npusim.hw.units.signals import Signals


def input_fetch(npu: Signals) -> Process:
    """Runs ahead of the input buffer, by as much as the channel's read buffer holds."""
    ifm, stream, clock, unit = npu.bus.channel("ifm"), npu.bus.channel("stream"), npu.clock, "the input fetch"
    earlier_blocks = 0
    for number, task in enumerate(npu.schedule.kernels, 1):
        yield from npu.kernels_issued.reach(number, unit)
        yield from _room_for(npu, task.fetches[0], unit)
        blockdep = task.operations[0].blockdep
        for fetch in task.fetches:
            ready = clock.cycle
            yield from npu.blocks_written.reach(earlier_blocks - max(blockdep - fetch.block_read, 0), unit)
            npu.stalls["blockdep"] += clock.cycle - ready
            if npu.kernels_started.count < number:
                npu.starts[task.step] = clock.cycle
                yield clock.work(npu.parameters.start_cycles, task.step, "dependency")
                npu.bus.channel("scale").prefetch(sum(piece.scale_bytes > 0 for piece in task.pieces))
                npu.kernels_started.add()
            stream.prefetch(fetch.stream_transfers)
            if fetch.ifm_transfers:
                ifm.prefetch(1)
                npu.inputs_asked.add()
        earlier_blocks += sum(piece.ends_block for piece in task.pieces)


def input_buffer(npu: Signals) -> Process:
    ifm, unit = npu.bus.channel("ifm"), "the input buffer"
    for task in npu.schedule.kernels:
        for fetch in task.fetches:
            if fetch.ifm_transfers:
                yield from npu.inputs_asked.reach(ifm.done.count + 1, unit)
                yield from _room_for(npu, fetch, unit)
                yield ifm.take(task.step)
                ifm.done.add()


def _room_for(npu: Signals, fetch: Fetch, unit: str) -> Process:
    yield from npu.jobs_done.reach(fetch.after_jobs, unit)
    yield from npu.pieces_done.reach(fetch.after_pieces, unit)
