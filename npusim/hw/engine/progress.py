"""A count of finished work, on which units wait for each other."""

from collections import defaultdict

from simpy.events import Event

from npusim.hw.diagram import Unit
from npusim.hw.engine.clock import Clock


class Progress:
    """Each unit does its work in order, so every dependency between units is a wait for such a count."""

    def __init__(self, clock: Clock, what: str) -> None:
        """`what` completes the sentence "the unit waits for ..."."""
        self.count = 0
        self._clock = clock
        self._what = what
        self._waiters: dict[int, dict[Unit, Event]] = defaultdict(dict)  # by the count that they wait for

    def add(self, _event: Event | None = None) -> None:
        """Counts one more, and resumes at once whoever waited for that. It can be an event's callback."""
        self.count += 1
        if self.count in self._waiters:
            for unit, reached in self._waiters.pop(self.count).items():
                del self._clock.waiting[unit]
                self._clock.fire(reached)

    def reach(self, count: int, unit: Unit) -> tuple[Event, ...]:
        """Holds the unit until the count is reached. Use it with `yield from`: if it already is, there is no event."""
        if count <= self.count:
            return ()
        reached = Event(self._clock)
        self._waiters[count][unit] = reached
        self._clock.waiting[unit] = self._what
        return (reached,)
