"""The DMA channels, as the units use them. Each carries out its transfers in the order of the schedule.

A unit asks for "the next transfer". `axi` times the bursts, and counts the transfers' ends on *lines*. When time has
come to an end that a unit waits for, the bus calls `report` on that line.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from simpy.events import Event

from npusim.hw.diagram import Cause, Unit
from npusim.hw.engine.clock import Clock, Delay, PastDelay
from npusim.hw.engine.progress import Progress
from npusim.hw.memory.state import NOW, PATTERN_NUMBER, TRANSFER_NUMBER


class Wires:
    """The parts of the bus's state that the channels use, as memoryviews, which Python indexes faster than arrays."""

    def __init__(self, state: np.ndarray, steps: np.ndarray) -> None:
        (channels,) = state["channels"]
        (lines,) = state["lines"]
        (report,) = state["report"]
        self.requested = channels["requested"].data
        self.asked_pace = cast("memoryview[float]", channels["asked_pace"].data)
        self.ended = lines["ended"].data
        self.awaited = lines["awaited"].data
        self.report = report.data
        self.steps = steps.data  # by pattern


class PacedChannel:
    """It reads ahead into its buffer, where the data stays until a unit takes it, one transfer at a time."""

    def __init__(self, clock: Clock, wires: Wires, index: int) -> None:
        self._clock = clock
        self._wires = wires
        self._index = index
        self._taking = Delay(clock)

    def prefetch(self, transfers: int) -> None:
        """Lets it read that many more transfers, as far as its buffer has room."""
        self._wires.requested[self._index] += transfers

    def consume(self, size: int, cycles: int, step: int, cause: Cause) -> Delay:
        """Works for `cycles` while taking the next transfer, of `size` bytes, at an even pace. 0 bytes take none."""
        if not size:
            return self._clock.work(cycles, step, cause)
        self._wires.asked_pace[self._index] = cycles / size
        return self._taking.begin(step, cycles, cause)

    def take(self, step: int) -> Delay:
        """Takes the next transfer at the pace that the schedule gave it."""
        self._wires.asked_pace[self._index] = 0.0
        return self._taking.begin(step)

    def report(self) -> None:
        report = self._wires.report
        self._taking.pattern = report[PATTERN_NUMBER]
        self._clock.end(self._taking, report[NOW])


class Ends:
    """A count of a channel's transfers that have come to some end. Only the ends that someone waits for are events."""

    def __init__(self, clock: Clock, wires: Wires, line: int, asked_after: list[PastDelay | None], what: str) -> None:
        self._clock = clock
        self._wires = wires
        self._line = line
        self._asked_after = asked_after
        self._progress = Progress(clock, what)
        self._actions: dict[int, list[Callable[[], None]]] = {}  # by the count that someone waits for

    def reach(self, count: int, unit: Unit) -> tuple[Event, ...]:
        """As `Progress.reach` does."""
        if count <= self._wires.ended[self._line]:
            return ()
        self._await(count)
        return self._progress.reach(count, unit)

    def then(self, count: int, action: Callable[[], None]) -> None:
        """Calls `action` once the count is reached, after the units that waited for it."""
        if count <= self._wires.ended[self._line]:
            action()
        else:
            self._await(count).append(action)

    def stall_of(self, unit: Unit) -> int:
        return self._progress.stall_of(unit)

    def report(self) -> None:
        report = self._wires.report
        pattern = report[PATTERN_NUMBER]
        delay = Delay(self._clock).begin(self._wires.steps[pattern])
        delay.before = self._asked_after[report[TRANSFER_NUMBER]]
        delay.pattern = pattern
        self._clock.end(delay, report[NOW])

        count = self._wires.ended[self._line]
        actions = self._actions.pop(count)
        self._wires.awaited[self._line] = min(self._actions, default=0)
        self._progress.count = count - 1  # nobody waited for the ends in between
        self._progress.add()
        for action in actions:
            action()

    def _await(self, count: int) -> list[Callable[[], None]]:
        actions = self._actions.setdefault(count, [])
        self._wires.awaited[self._line] = min(self._actions)
        return actions


class FreeChannel:
    """It moves data as fast as the ports allow."""

    def __init__(self, clock: Clock, wires: Wires, index: int, name: str) -> None:
        self._clock = clock
        self._wires = wires
        self._index = index
        self._asked_after: list[PastDelay | None] = []  # for each transfer, the delay that led to it
        self.started = 0  # transfers
        # A read has ended once its data is there, and a write once memory has answered.
        self.ended = self.ends_on(index, f"the {name} channel")

    def ends_on(self, line: int, what: str) -> Ends:
        return Ends(self._clock, self._wires, line, self._asked_after, what)

    def start_next(self) -> int:
        """Returns the count of ends that this transfer will bring."""
        self._asked_after.append(self._clock.last_delay)
        self.started += 1
        self._wires.requested[self._index] = self.started
        return self.started
