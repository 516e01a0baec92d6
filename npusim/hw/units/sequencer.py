"""The sequencer, in Arm's central control (CC): it fetches and parses the command stream.

Waits for: commands from memory; room in the queue of operations or of DMA transfers; and, at DMA_WAIT,
KERNEL_WAIT, a branch or STOP, for earlier work to finish.
Hands on: operations to the input fetch, and transfers to the DMA engine. The run ends when it does.
"""

from npusim.hw.diagram import COMMAND_FETCH, SEQUENCER
from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import DmaTask, KernelTask
from npusim.hw.units.signals import Signals
from npusim.ops.types import Control


def sequencer(npu: Signals) -> Process:
    commands = npu.bus.command
    commands.prefetch(sum(order.fetch_bytes > 0 for order in npu.schedule.orders))
    for order in npu.schedule.orders:
        parse_cycles = round(order.words * npu.parameters.word_cycles)
        yield commands.consume(order.fetch_bytes, parse_cycles, order.step, COMMAND_FETCH)

        if isinstance(order.task, KernelTask):
            yield from _until_kernels_left(npu, npu.parameters.kernels_in_flight - 1)
            yield npu.clock.work(npu.parameters.issue_cycles, order.step, COMMAND_FETCH)
            npu.kernels_issued.add()
        elif isinstance(order.task, DmaTask):
            yield from _until_copies_left(npu, npu.parameters.dmas_in_flight - 1)
            npu.copies_issued.add()
        elif isinstance(order.task, Control):
            yield from _obey(npu, order.task)
        npu.passed.append(npu.clock.cycle)


def _obey(npu: Signals, control: Control) -> Process:
    if control.action == "dma_wait":
        yield from _until_copies_left(npu, control.value)
    elif control.action == "kernel_wait":
        yield from _until_kernels_left(npu, control.value)
    elif control.action == "branch":  # it tests the last operation's result
        yield from _until_kernels_left(npu, 0)
    elif control.action == "stop":
        yield from _until_copies_left(npu, 0)
        yield from _until_kernels_left(npu, 0)


def _until_kernels_left(npu: Signals, most: int) -> Process:
    yield from npu.kernels_done.reach(npu.kernels_issued.count - most, SEQUENCER)


def _until_copies_left(npu: Signals, most: int) -> Process:
    yield from npu.copies_done.reach(npu.copies_issued.count - most, SEQUENCER)
