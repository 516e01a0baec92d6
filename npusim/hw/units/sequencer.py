"""Fetches and parses commands, and hands operations and transfers to queues of the real depth."""

from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import DmaTask, KernelTask
from npusim.hw.units.signals import Signals

_UNIT = "the sequencer"


def sequencer(npu: Signals) -> Process:
    commands, parameters = npu.bus.channel("command"), npu.parameters
    commands.prefetch(sum(order.fetch_bytes > 0 for order in npu.schedule.orders))
    for index, size, words, task in npu.schedule.orders:
        yield commands.consume(size, round(words * parameters.word_cycles), index, "command_fetch")
        kernels, copies = npu.kernels_issued.count, npu.copies_issued.count
        if isinstance(task, KernelTask):
            yield from npu.kernels_done.reach(kernels + 1 - parameters.kernels_in_flight, _UNIT)
            yield npu.clock.work(parameters.issue_cycles, index, "command_fetch")
            npu.kernels_issued.add()
        elif isinstance(task, DmaTask):
            yield from npu.copies_done.reach(copies + 1 - parameters.dmas_in_flight, _UNIT)
            npu.copies_issued.add()
        elif task is None:
            continue
        elif task.action == "dma_wait":
            yield from npu.copies_done.reach(copies - task.value, _UNIT)
        elif task.action == "kernel_wait":
            yield from npu.kernels_done.reach(kernels - task.value, _UNIT)
        elif task.action == "branch":  # it tests the last operation's result
            yield from npu.kernels_done.reach(kernels, _UNIT)
        elif task.action == "stop":
            yield from npu.copies_done.reach(copies, _UNIT)
            yield from npu.kernels_done.reach(kernels, _UNIT)
