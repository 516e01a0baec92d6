"""The output unit, Arm's AO: it scales accumulators or combines operands, a piece of a block at a time.

It fills one half of the output buffer (OB) while the OFM channel writes the other to memory.

Waits for: an operation to start; a piece's accumulators, or its operands in the input buffer; a free half of the
output buffer; and scales and streamed operands from memory, while it works.
Hands on: pieces to the OFM channel, room to the MAC array and the input buffer, and each block to the input fetch.
Once memory has answered, it reports each operation to the sequencer.
"""

from functools import partial

from simpy.events import Event

from npusim.hw.diagram import DEPENDENCY, OUTPUT, OUTPUT_UNIT
from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import OUTPUT_PARTS, KernelTask, Piece
from npusim.hw.units.signals import Signals


def output_unit(npu: Signals) -> Process:
    clock = npu.clock
    ofm = npu.bus.ofm
    for number, task in enumerate(npu.schedule.kernels, 1):
        idle_since = clock.cycle
        yield from npu.kernels_started.reach(number, OUTPUT_UNIT)
        for piece in task.pieces:
            yield from npu.jobs_done.reach(piece.after_jobs, OUTPUT_UNIT)
            yield from npu.inputs_arrived.reach(piece.after_ifm_transfers, OUTPUT_UNIT)
            if clock.cycle > idle_since:  # the pipeline ran empty, and has to fill again
                yield clock.work(npu.parameters.mac_latency, task.step, DEPENDENCY)

            # The other parts of the output buffer may still hold data that has not left.
            yield from npu.bus.ofm_sent.reach(ofm.started - (OUTPUT_PARTS - 1), OUTPUT_UNIT)

            start = clock.cycle
            yield _work_on(npu, piece, task.step)
            npu.record(OUTPUT_UNIT, task.step, start, busy=piece.cycles)
            idle_since = clock.cycle

            if piece.is_written:
                ofm.start_next()
            npu.pieces_done.add()
            if piece.ends_block:
                npu.writes_by_blocks.append(ofm.started)
                npu.blocks_done.add()
        ofm.ended.then(ofm.started, partial(_retire, npu, task))  # the unit does not wait for memory's answer


def _work_on(npu: Signals, piece: Piece, step: int) -> Event:
    """The work goes no faster than the piece's scales and streamed operands arrive. It may have neither."""
    if not piece.stream_bytes:
        return npu.bus.scale.consume(piece.scale_bytes, piece.cycles, step, OUTPUT)
    with_operands = npu.bus.stream.consume(piece.stream_bytes, piece.cycles, step, OUTPUT)
    if not piece.scale_bytes:
        return with_operands
    with_scales = npu.bus.scale.consume(piece.scale_bytes, piece.cycles, step, OUTPUT)
    return with_operands & with_scales


def _retire(npu: Signals, task: KernelTask) -> None:
    npu.ends[task.step] = npu.clock.cycle
    npu.kernels_done.add()
