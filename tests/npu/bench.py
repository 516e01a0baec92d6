"""A peripheral in front of a hand-built stream. Offsets and words in these tests are from Arm's headers."""

import numpy as np

from npudriver.driver import DEFAULT_LIMITS, Pointer
from npudriver.npus import npu_named
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.settings import with_overrides
from npusim.boards.system_files import load_system
from npusim.hw.timeline import TRAFFIC, Timeline
from npusim.npu.address_space import AddressSpace, BusMemory
from npusim.npu.peripheral import Peripheral
from npusim.npu.records import Launch, Outcome, Wanted
from npusim.npu.run_stream import run_stream
from npusim.ops.types import Control

STATUS, CMD, RESET, QBASE, QREAD, QSIZE = 0x04, 0x08, 0x0C, 0x10, 0x18, 0x20
RUN, CLEAR_IRQ = 1, 2
RUNNING, IRQ_RAISED, ENDED, PMU_IRQ = 0x01, 0x02, 0x20, 0x40
STREAM, CONSTANTS, ARENA = 0x7000_0000, 0x7010_0000, 0x3100_0000
FOR_EVER = 1 << 50


def array(data):
    return np.frombuffer(bytes(data), np.uint8).copy()


class Board:
    """A stream and its regions in memories of their own, as on a Corstone-300."""

    def __init__(self, stream, **overrides):
        self.npu, self.words = stream.npu, stream.to_bytes()
        self.system = with_overrides(load_system(DEFAULT_SYSTEM, self.npu), overrides)
        self.constants, self.arena = array(stream.regions[0]), array(stream.regions[1])
        self.memories = [
            BusMemory("code", STREAM, array(self.words)),
            BusMemory("flash", CONSTANTS, self.constants),
            BusMemory("sram", ARENA, self.arena),
        ]
        self.space = AddressSpace(self.memories)
        self.internal_ram = np.zeros(self.npu.internal_bytes, np.uint8)
        bases = {0: Pointer(CONSTANTS, "ext"), 1: Pointer(ARENA, "sram")}
        self.launch = Launch(Pointer(STREAM, "ext"), len(self.words), bases, DEFAULT_LIMITS[self.npu.family.name])
        self.wanted = Wanted(timed_in=self.system)

    def run(self, launch=None, cache=None):
        return run_stream(launch or self.launch, self.space, self.npu, self.internal_ram, self.wanted, cache)

    def started(self, writes=(), **options):
        """A peripheral that has been given those writes and then set going. It takes `launch` for its settings."""
        return start(Peripheral(self.npu, lambda launch: self.run(), **options), writes)

    def read(self, where):
        return np.ndarray(where.shape, where.dtype, self.arena, where.address)


def scripted(npu="u55-128", cycles=100, interrupts=(), traffic=(), counts=(), **options):
    """A peripheral whose every run takes `cycles`, with an OP_IRQ of mask 1 at each of the cycles in `interrupts`."""
    steps = [Control(4 * number, "irq", 1) for number in range(len(interrupts))]
    steps.append(Control(4 * len(interrupts), "stop", 8))
    counters = {"CYCLE": cycles, "NPU_ACTIVE": cycles, **dict(counts)}
    timeline = Timeline(steps, cycles, counters, {}, {}, {}, np.array(list(traffic), TRAFFIC), [*interrupts, cycles])
    return Peripheral(npu_named(npu), lambda launch: Outcome(steps, timeline), **options)


def start(device, writes=()):
    for offset, value in dict(writes).items():
        device.write(offset, value)
    device.write(CMD, RUN)
    return device
