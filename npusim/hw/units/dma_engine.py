"""The DMA engine, Arm's memory-to-memory channel: it carries out DMA_START, one transfer after another.

It reads a transfer in pieces, and writes each as it arrives. A side that is the NPU's own RAM takes no time.

Waits for: the sequencer to issue a transfer, each piece to be read, and the last write's response.
Hands on: the end of the transfer, to the sequencer.
"""

from itertools import zip_longest

from npusim.hw.diagram import DMA_ENGINE
from npusim.hw.engine.clock import Process
from npusim.hw.units.signals import Signals


def dma_engine(npu: Signals) -> Process:
    reader, writer = npu.bus.dma_read, npu.bus.dma_write
    for number, task in enumerate(npu.schedule.copies, 1):
        yield from npu.copies_issued.reach(number, DMA_ENGINE)
        start = npu.clock.cycle
        npu.starts[task.step] = start

        reads = [reader.start_next() for _ in range(task.reads)]  # it asks for all the pieces at once
        for read, writes in zip_longest(reads, task.writes, fillvalue=0):
            yield from reader.ended.reach(read, DMA_ENGINE)
            for _ in range(writes):
                writer.start_next()
        yield from writer.ended.reach(writer.started, DMA_ENGINE)

        npu.ends[task.step] = npu.clock.cycle
        npu.record(DMA_ENGINE, task.step, start, busy=npu.clock.cycle - start)
        npu.copies_done.add()
