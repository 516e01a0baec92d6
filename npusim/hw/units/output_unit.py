"""Scales accumulators or combines operands, a piece at a time, and has each piece written."""

from functools import partial

from simpy.events import Event

from npusim.hw.engine.clock import Process
from npusim.hw.memory.bus import Channel
from npusim.hw.schedule.tasks import OUTPUT_PARTS, Piece
from npusim.hw.units.signals import Signals

_UNIT = "the output unit"


def output_unit(npu: Signals) -> Process:
    ifm, ofm, clock = npu.bus.channel("ifm"), npu.bus.channel("ofm"), npu.clock
    scale, stream, writes = npu.bus.channel("scale"), npu.bus.channel("stream"), 0
    last_write: Event | None = None
    for number, task in enumerate(npu.schedule.kernels, 1):
        idle = clock.cycle
        yield from npu.kernels_started.reach(number, _UNIT)
        for count, piece in enumerate(task.pieces, 1):
            yield from npu.jobs_done.reach(piece.after_jobs, _UNIT)
            yield from ifm.done.reach(piece.after_ifm_transfers, _UNIT)
            if clock.cycle > idle:  # the pipeline ran empty
                yield clock.work(npu.parameters.mac_latency, task.step, "dependency")
            yield from ofm.sent.reach(writes + 1 - OUTPUT_PARTS, _UNIT)
            start = clock.cycle
            yield _work(scale, stream, piece, task.step)
            idle = clock.cycle
            npu.slices["output"].extend((task.step, start, idle, piece.cycles))
            if piece.is_written:
                last_write, writes = ofm.transfer(task.step), writes + 1
            npu.pieces_done.add()
            if piece.ends_block:
                retire = partial(_retire, npu, task.step if count == len(task.pieces) else None)
                if last_write is None or last_write.processed:
                    retire(None)
                else:
                    last_write.callbacks.append(retire)


def _work(scale: Channel, stream: Channel, piece: Piece, index: int) -> Event:
    if not piece.stream_bytes:
        return scale.consume(piece.scale_bytes, piece.cycles, index, "output")
    operands = stream.consume(piece.stream_bytes, piece.cycles, index, "output")
    return operands & scale.consume(piece.scale_bytes, piece.cycles, index, "output") if piece.scale_bytes else operands


def _retire(npu: Signals, finished: int | None, _: Event | None) -> None:
    npu.blocks_written.add()
    if finished is not None:
        npu.ends[finished] = npu.clock.cycle
        npu.kernels_done.add()
