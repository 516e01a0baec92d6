"""What joins the units in one run: the clock, the bus, each other's progress, and the record of what they did."""

from collections import Counter

from npusim.boards.system import System
from npusim.hw.engine.clock import Clock, Progress
from npusim.hw.memory.bus import Bus, Routing
from npusim.hw.schedule.schedule import Schedule


class Signals:
    def __init__(self, schedule: Schedule, system: System, routing: Routing) -> None:
        self.schedule, self.parameters = schedule, schedule.parameters
        clock = self.clock = Clock()
        self.bus = Bus(clock, schedule, system, routing)
        self.kernels_issued = Progress(clock, "the sequencer to issue an operation")
        self.kernels_started = Progress(clock, "an operation to start")
        self.kernels_done = Progress(clock, "an operation to finish")
        self.copies_issued = Progress(clock, "the sequencer to issue a transfer")
        self.copies_done = Progress(clock, "a DMA transfer to finish")
        self.inputs_asked = Progress(clock, "the input fetch")
        self.jobs_done = Progress(clock, "the MAC array")
        self.pieces_done = Progress(clock, "the output unit")
        self.blocks_written = Progress(clock, "an OFM block to be written")
        self.starts: dict[int, int] = {}  # by step
        self.ends: dict[int, int] = {}
        # The fields of each unit's SLICE records, end to end.
        self.slices: dict[str, list[int]] = {"dma": [], "weights": [], "mac": [], "output": []}
        self.stalls: Counter[str] = Counter()
