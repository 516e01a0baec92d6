"""The DMA engine, Arm's memory-to-memory channel: it carries out DMA_START, one transfer after another.

It reads a transfer in pieces, and writes each as it arrives. A side that is the NPU's own RAM takes no time.

Waits for: the sequencer to issue a transfer, each piece to be read, and the last write's response.
Hands on: the end of the transfer, to the sequencer.
"""

from itertools import zip_longest

from simpy.events import Event

from npusim.hw.diagram import DMA_ENGINE
from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import DmaTask
from npusim.hw.units.signals import Signals


def dma_engine(npu: Signals) -> Process:
    for number, task in enumerate(npu.schedule.copies, 1):
        yield from npu.copies_issued.reach(number, DMA_ENGINE)
        start = npu.clock.cycle
        npu.starts[task.step] = start

        last_write = None
        for arrival, writes in zip_longest(_ask_for_pieces(npu, task), task.writes):
            if arrival:
                yield arrival
            for _ in range(writes or 0):
                last_write = npu.bus.dma_write.transfer(task.step)
        if last_write:
            yield last_write

        npu.ends[task.step] = npu.clock.cycle
        npu.record(DMA_ENGINE, task.step, start, busy=npu.clock.cycle - start)
        npu.copies_done.add()


def _ask_for_pieces(npu: Signals, task: DmaTask) -> list[Event]:
    """Asks for all of them at once. Each event comes when enough of its piece is there for a write to start."""
    arrivals: list[Event] = []
    for spare_bytes in task.spare_bytes or [0] * task.reads:
        spare_beats = spare_bytes // npu.parameters.bus_bytes
        arrivals.append(npu.bus.dma_read.transfer(task.step, early=spare_beats))
    return arrivals
