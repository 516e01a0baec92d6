"""What joins the units in one run: the clock, the bus, each other's progress, and the record of what they did."""

from struct import Struct

import numpy as np

from npusim.boards.system import System
from npusim.hw.diagram import INPUT_FETCH, MAC_ARRAY, OUTPUT_UNIT, UNITS, Unit
from npusim.hw.engine.clock import Clock
from npusim.hw.engine.progress import Progress
from npusim.hw.memory.bus import Bus
from npusim.hw.memory.routing import Routing
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.timeline import SLICE

_pack_slice = Struct("=4q").pack


class Signals:
    def __init__(self, schedule: Schedule, system: System, routing: Routing) -> None:
        clock = Clock()
        self.clock = clock
        self.schedule = schedule
        self.parameters = schedule.parameters
        self.bus = Bus(clock, schedule.npu, schedule.parameters, schedule.transfers, system, routing)

        # Whole operations and DMA transfers.
        self.kernels_issued = Progress(clock, "the sequencer to issue an operation")
        self.kernels_started = Progress(clock, "an operation to start")
        self.kernels_done = Progress(clock, "an operation to finish")
        self.copies_issued = Progress(clock, "the sequencer to issue a transfer")
        self.copies_done = Progress(clock, "a DMA transfer to finish")

        # Every unit has a count of what it has handed on. These are those of the pipeline, from its start to its end.
        self.handed_on = {unit: Progress(clock, unit.called) for unit in UNITS}
        self.inputs_asked = self.handed_on[INPUT_FETCH]
        self.inputs_arrived = Progress(clock, "the ifm channel")
        self.jobs_done = self.handed_on[MAC_ARRAY]
        self.pieces_done = self.handed_on[OUTPUT_UNIT]
        self.blocks_done = Progress(clock, "the output unit to finish a block")
        self.writes_by_blocks = [0]  # for each such count so far, the writes that carry those blocks

        # The record of the run.
        self.starts: dict[int, int] = {}  # the cycle, by step
        self.ends: dict[int, int] = {}
        self.passed: list[int] = []  # for each step so far, the cycle at which the sequencer went past it
        self._slices = {unit: bytearray() for unit in UNITS}  # SLICE records

    def record(self, unit: Unit, step: int, start: int, busy: int) -> None:
        """Adds a slice, from `start` to this cycle, to the unit's lane. The unit worked for `busy` cycles of it."""
        self._slices[unit] += _pack_slice(step, start, self.clock.cycle, busy)

    def slices_of(self, unit: Unit) -> np.ndarray:
        return np.frombuffer(self._slices[unit], SLICE)
