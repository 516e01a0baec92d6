"""A simpy environment that remembers why each event happened, and a counter for processes to wait on."""

from collections.abc import Generator
from heapq import heappop, heappush
from typing import Any, Optional

import simpy
from simpy.events import NORMAL, Event

Process = Generator[Event, Any, None]
# A stretch of time on a chain of causes: (before, end, step, cause, work, pattern). It runs from the end of `before`.
# The first `work` cycles went to `cause`, and the rest to waiting for the transfer that ends with `pattern`.
Link = tuple[Optional["Link"], int, int, str, int, int]


class Clock(simpy.Environment):
    """Each delay is an event whose value is the chain of delays that led to it, so the last holds the critical path.

    A run has some 100,000 events, so this goes to simpy's queue directly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cycle = 0
        self.chain: Link | None = None
        self.waiting: dict[str, str] = {}
        self.queue: list[tuple[Any, Any, int, Any]] = self._queue

    def step(self) -> None:
        time, _, _, event = heappop(self.queue)
        self.cycle = self._now = time
        if type(event._value) is tuple:
            self.chain = event._value
        elif not event._ok:
            raise event._value
        callbacks, event.callbacks = event.callbacks, None
        for callback in callbacks:
            callback(event)

    def finish(self, event: Event, link: Link) -> Event:
        event._ok, event._value = True, link  # as a Timeout triggers itself
        heappush(self.queue, (link[1], NORMAL, next(self._eid), event))
        return event

    def work(self, cycles: int, step: int, cause: str) -> Event:
        return self.finish(Event(self), (self.chain, self.cycle + cycles, step, cause, cycles, -1))


class Progress:
    """How many of something are done. Units run in order, so every dependency between them is such a count."""

    def __init__(self, clock: Clock, what: str) -> None:
        self.count = 0
        self._clock, self._what = clock, what
        self._waiters: list[tuple[int, Event, str]] = []

    def add(self, _: Event | None = None) -> None:
        """Counts one more, and resumes at once whoever waited for that. It can be an event's callback."""
        self.count += 1
        for waiter in self._waiters:
            if waiter[0] <= self.count:
                break
        else:
            return
        woken = [waiter for waiter in self._waiters if waiter[0] <= self.count]
        for waiter in woken:
            self._waiters.remove(waiter)
        for _count, event, unit in woken:
            del self._clock.waiting[unit]
            (resume,), event.callbacks = event.callbacks, None  # type: ignore[assignment]
            event._ok, event._value = True, None
            resume(event)

    def reach(self, count: int, unit: str) -> tuple[Event, ...]:
        """Use with `yield from`. It costs no event when the count is already reached."""
        if count <= self.count:
            return ()
        event = Event(self._clock)
        self._clock.waiting[unit] = self._what
        self._waiters.append((count, event, unit))
        return (event,)
