"""The output unit, Arm's AO: it scales accumulators or combines operands, a piece of a block at a time.

It fills one half of the output buffer (OB) while the OFM channel writes the other to memory.

Waits for: an operation to start; a piece's accumulators, or its operands in the input buffer; a free half of the
output buffer; and scales and streamed operands from memory, while it works.
Hands on: pieces to the OFM channel, and room to the MAC array and the input buffer. Once memory has answered,
it reports each block to the input fetch and each operation to the sequencer.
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
    writes = 0
    last_write: Event | None = None
    for number, task in enumerate(npu.schedule.kernels, 1):
        idle_since = clock.cycle
        yield from npu.kernels_started.reach(number, OUTPUT_UNIT)
        for piece in task.pieces:
            stalled_since = clock.cycle
            yield from npu.jobs_done.reach(piece.after_jobs, OUTPUT_UNIT)
            npu.stalls.sums += clock.cycle - stalled_since

            stalled_since = clock.cycle
            yield from npu.inputs_arrived.reach(piece.after_ifm_transfers, OUTPUT_UNIT)
            npu.stalls.operands += clock.cycle - stalled_since

            if clock.cycle > idle_since:  # the pipeline ran empty, and has to fill again
                yield clock.work(npu.parameters.mac_latency, task.step, DEPENDENCY)

            # The other parts of the output buffer may still hold data that has not left.
            stalled_since = clock.cycle
            yield from ofm.sent.reach(writes - (OUTPUT_PARTS - 1), OUTPUT_UNIT)
            npu.stalls.output_buffer += clock.cycle - stalled_since

            start = clock.cycle
            yield _work_on(npu, piece, task.step)
            npu.record(OUTPUT_UNIT, task.step, start, busy=piece.cycles)
            idle_since = clock.cycle

            if piece.is_written:
                last_write = ofm.transfer(task.step)
                writes += 1
            npu.pieces_done.add()
            if piece.ends_block:
                _retire_after(last_write, npu, task, piece)


def _work_on(npu: Signals, piece: Piece, step: int) -> Event:
    """The work goes no faster than the piece's scales and streamed operands arrive. It may have neither."""
    if not piece.stream_bytes:
        return npu.bus.scale.consume(piece.scale_bytes, piece.cycles, step, OUTPUT)
    with_operands = npu.bus.stream.consume(piece.stream_bytes, piece.cycles, step, OUTPUT)
    if not piece.scale_bytes:
        return with_operands
    with_scales = npu.bus.scale.consume(piece.scale_bytes, piece.cycles, step, OUTPUT)
    return with_operands & with_scales


def _retire_after(write: Event | None, npu: Signals, task: KernelTask, piece: Piece) -> None:
    """A block counts as written when memory has answered its last write. The unit does not wait for that."""
    if write is None or write.processed:
        _retire(npu, task, piece)
    else:
        write.callbacks.append(partial(_retire, npu, task, piece))


def _retire(npu: Signals, task: KernelTask, piece: Piece, _write: Event | None = None) -> None:
    npu.blocks_written.add()
    if piece is task.pieces[-1]:
        npu.ends[task.step] = npu.clock.cycle
        npu.kernels_done.add()
