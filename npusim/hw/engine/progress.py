"""A count of finished work, on which units wait for each other."""

from simpy.events import Event

from npusim.hw.diagram import Unit
from npusim.hw.engine.clock import Clock, fire


class Wait(Event):
    """One unit's wait for one count. It serves again and again, since making an event takes as long as using it."""

    _ok = True
    _value = None

    def __init__(self, clock: Clock, what: str) -> None:
        super().__init__(clock)
        self.what = what
        self.since = 0
        self.cycles = 0  # of all its uses so far


class Progress:
    """Each unit does its work in order, so every dependency between units is a wait for such a count."""

    def __init__(self, clock: Clock, what: str) -> None:
        """`what` completes the sentence "the unit waits for ..."."""
        self.count = 0
        self._clock = clock
        self._what = what
        self._waits: dict[Unit, Wait] = {}
        self._waiting: dict[int, tuple[Wait, ...]] = {}  # by the count that they wait for

    def add(self) -> None:
        """Counts one more, and resumes at once whoever waited for that."""
        self.count += 1
        if self.count in self._waiting:
            for wait in self._waiting.pop(self.count):
                wait.cycles += self._clock.cycle - wait.since
                fire(wait)

    def reach(self, count: int, unit: Unit) -> tuple[Event, ...]:
        """Holds the unit until the count is reached. Use it with `yield from`: if it already is, there is no event."""
        if count <= self.count:
            return ()
        wait = self._waits.get(unit) or self._waits.setdefault(unit, Wait(self._clock, self._what))
        wait.callbacks = []
        wait.since = self._clock.cycle
        alone = (wait,)
        self._waiting[count] = self._waiting[count] + alone if count in self._waiting else alone
        return alone

    def stall_of(self, unit: Unit) -> int:
        """The cycles for which that unit has been held."""
        return self._waits[unit].cycles if unit in self._waits else 0
