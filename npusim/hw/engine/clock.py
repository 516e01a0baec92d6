"""Simulated time: a SimPy environment in which each delay remembers the delay that led to it."""

from collections.abc import Generator
from heapq import heappop, heappush
from typing import Any

import simpy
from simpy.events import NORMAL, Event, EventPriority

from npusim.hw.diagram import Cause, Unit

Process = Generator[Event, Any, None]
END_OF_TIME = 1 << 59
NO_PATTERN = -1
_CYCLE = 0  # places in an entry of SimPy's queue, which is a heap of (cycle, priority, number, event)
_EVENT = 3


class Delay(Event):
    """A stretch of time on behalf of one step. It starts at the end of `before`, and its end is the event.

    Its first `work` cycles go to `cause`. Any others are a wait for the transfer that ends with `pattern`.
    """

    end: int

    def __init__(self, clock: "Clock", before: "Delay | None", step: int, work: int, cause: Cause | None) -> None:
        self.env = clock  # this and the next line are `Event.__init__`, without the cost of calling it
        self.callbacks = []
        self.before = before
        self.step = step
        self.work = work
        self.cause = cause
        self.pattern = NO_PATTERN


class Clock(simpy.Environment):
    """The one class that uses SimPy's private attributes, and so the reason why SimPy's version is pinned.

    SimPy's public calls can neither give an event its time after it was made, as a transfer needs, nor resume a
    process without a turn in the queue. Each detour costs a second event, and together they nearly double the
    cost of a run.
    """

    _queue: list[Any]

    def __init__(self) -> None:
        super().__init__()
        self.cycle = 0
        self.next_cycle = END_OF_TIME  # of the next event
        self.last_delay: Delay | None = None  # the one that ended last, and so led to whatever happens next
        self.waiting: dict[Unit, str] = {}  # what each idle unit waits for, to explain a deadlock

    def work(self, cycles: int, step: int, cause: Cause) -> Delay:
        """The event that a unit yields in order to spend time."""
        delay = Delay(self, self.last_delay, step, cycles, cause)
        self.end_at(delay, self.cycle + cycles)
        return delay

    def end_at(self, delay: Delay, cycle: int) -> None:
        """Delays that end in the same cycle do so in the order of these calls."""
        delay.end = cycle
        delay._ok = True
        delay._value = None
        heappush(self._queue, (cycle, NORMAL, next(self._eid), delay))
        if cycle < self.next_cycle:
            self.next_cycle = cycle

    def fire(self, event: Event) -> None:
        """Makes an event happen at once, ahead of any others in this cycle, as a wire would."""
        event._ok = True
        event._value = None
        callbacks = event.callbacks
        event.callbacks = None  # type: ignore[assignment]  # SimPy's mark of an event that has happened
        for callback in callbacks:
            callback(event)

    def schedule(self, event: Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        """SimPy calls this for its own events, such as the start of a process."""
        super().schedule(event, priority, delay)
        self.next_cycle = self._queue[0][_CYCLE]

    def step(self) -> None:
        """Moves on to the next event, and resumes whoever waits for it. SimPy gives this method its name."""
        queue = self._queue
        self.cycle = self._now = self.next_cycle
        event = heappop(queue)[_EVENT]
        self.next_cycle = queue[0][_CYCLE] if queue else END_OF_TIME
        if type(event) is Delay:
            self.last_delay = event
        elif not event._ok:  # a unit has raised an exception
            raise event._value
        callbacks = event.callbacks
        event.callbacks = None
        for callback in callbacks:
            callback(event)
