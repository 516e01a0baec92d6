"""Simulated time: a SimPy environment in which each delay remembers the delay that led to it."""

from collections.abc import Generator
from heapq import heappop, heappush
from typing import Any

import numpy as np
import simpy
from simpy.events import NORMAL, Event, EventPriority

from npusim.hw.diagram import Cause

Process = Generator[Event, Any, None]
END_OF_TIME = 1 << 59
NO_PATTERN = -1

# The places in `Clock.shared`. Events are numbered as they are given their time, and in one cycle keep that order.
NUMBERED = 0  # how many have been, here or by the bus
NEXT_CYCLE = 1  # of the first event in the queue
NEXT_NUMBER = 2
_SHARED = 3


# What is kept of a delay that has ended: (before, step, work, cause, pattern, end). A run has tens of thousands, and a
# named record would take four times as long to make. Only `Clock.end` and `critical_path` know the order.
PastDelay = tuple[Any, int, int, Cause | None, int, int]


class Delay(Event):
    """A stretch of time on behalf of one step. It starts at the end of `before`, and its end is the event.

    Its first `work` cycles go to `cause`. Any others are a wait for the transfer that ends with `pattern`.
    """

    __slots__ = ("before", "callbacks", "cause", "env", "pattern", "step", "work")
    _ok = True  # like SimPy's `Timeout`, it is bound to succeed
    _value = None
    env: "Clock"

    def __init__(self, clock: "Clock") -> None:
        self.env = clock  # `begin` does the rest of `Event.__init__`
        self.pattern = NO_PATTERN

    def begin(self, step: int, work: int = 0, cause: Cause | None = None) -> "Delay":
        """Once it has ended, it can begin again."""
        self.callbacks = []
        self.before = self.env.last_delay
        self.step = step
        self.work = work
        self.cause = cause
        return self


class Clock(simpy.Environment):
    """With the events in this folder, it uses SimPy's private attributes, which is why SimPy's version is pinned.

    SimPy's public calls can neither give an event its time after it was made, as a transfer needs, nor resume a
    process without a turn in the queue. Each detour costs a second event, and together they nearly double the
    cost of a run.
    """

    _queue: list[Any]  # a heap of (cycle, priority, number, event)

    def __init__(self) -> None:
        super().__init__()
        self.cycle = 0
        self.last_delay: PastDelay | None = None  # the one that ended last, and so led to whatever happens next
        self.shared = np.zeros(_SHARED, np.int64)  # with the bus's compiled loop, which has events of its own
        self._shared = self.shared.data  # which Python indexes faster than the array
        self._shared[NEXT_CYCLE] = END_OF_TIME

    @property
    def now(self) -> int:
        return self.cycle

    def work(self, cycles: int, step: int, cause: Cause) -> Delay:
        """The event that a unit yields in order to spend time."""
        delay = Delay(self).begin(step, cycles, cause)
        self.schedule(delay, NORMAL, cycles)
        return delay

    def schedule(self, event: Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        """SimPy also calls this for its own events, such as the start of a process."""
        shared = self._shared
        number = shared[NUMBERED]
        shared[NUMBERED] = number + 1
        heappush(self._queue, (self.cycle + delay, priority, number, event))
        shared[NEXT_CYCLE], _, shared[NEXT_NUMBER], _ = self._queue[0]

    def step(self) -> None:
        """Moves on to the next event, and resumes whoever waits for it. SimPy gives this method its name."""
        queue = self._queue
        if not queue:
            raise simpy.core.EmptySchedule
        cycle, _, _, event = heappop(queue)
        shared = self._shared
        if queue:
            shared[NEXT_CYCLE], _, shared[NEXT_NUMBER], _ = queue[0]
        else:
            shared[NEXT_CYCLE] = END_OF_TIME

        if type(event) is Delay:
            self.end(event, cycle)
        elif event._ok:
            self.cycle = cycle
            fire(event)
        else:  # a unit has raised an exception
            raise event._value

    def end(self, delay: Delay, cycle: int) -> None:
        """Moves on to that cycle, before which the queue has nothing, and resumes whoever waits for the delay."""
        self.cycle = cycle
        self.last_delay = (delay.before, delay.step, delay.work, delay.cause, delay.pattern, cycle)
        callbacks = delay.callbacks  # from here on it is `fire`, without the cost of calling it
        delay.callbacks = None  # type: ignore[assignment]
        for callback in callbacks:
            callback(delay)


def fire(event: Event) -> None:
    """Makes an event happen at once, ahead of any others in this cycle, as a wire would."""
    callbacks = event.callbacks
    event.callbacks = None  # type: ignore[assignment]  # SimPy's mark of an event that has happened
    for callback in callbacks:
        callback(event)
