"""Carries out memory-to-memory transfers, one after another."""

from itertools import zip_longest

from npusim.hw.engine.clock import Process
from npusim.hw.units.signals import Signals


def dma_engine(npu: Signals) -> Process:
    reads, writes, clock = npu.bus.channel("dma_read"), npu.bus.channel("dma_write"), npu.clock
    for number, task in enumerate(npu.schedule.copies, 1):
        yield from npu.copies_issued.reach(number, "the DMA engine")
        start = npu.starts[task.step] = clock.cycle
        spare = task.spare_bytes or [0] * task.reads
        arrivals = [reads.transfer(task.step, size // npu.parameters.bus_bytes) for size in spare]
        last_write = None
        for arrival, count in zip_longest(arrivals, task.writes):
            if arrival:
                yield arrival
            for _ in range(count or 0):
                last_write = writes.transfer(task.step)
        if last_write:
            yield last_write
        npu.ends[task.step] = clock.cycle
        npu.slices["dma"].extend((task.step, start, clock.cycle, clock.cycle - start))
        npu.copies_done.add()
