"""A run is worked out whole when it starts. This plays it back, so that registers can show it a cycle at a time."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npudriver.npus import Npu
from npusim.hw.pmu_events import NEVER_IN_A_RUN, traffic_events
from npusim.hw.timeline import Timeline, amount_by
from npusim.npu.records import Outcome
from npusim.ops.types import Control

_UNIT_EVENTS = {"MAC_ACTIVE": "mac", "AO_ACTIVE": "output", "WD_ACTIVE": "weights"}  # each with the unit's slices


class Signal(NamedTuple):
    """An OP_IRQ or the OP_STOP, and when it takes effect."""

    cycle: int
    step: Control


class _Curve(NamedTuple):
    """How much of an event's total is counted by each of some cycles. It runs straight between them."""

    cycles: np.ndarray
    shares: np.ndarray


class Playback:
    """A run that was not timed, or that faulted, is over at its cycle 0."""

    def __init__(self, outcome: Outcome, npu: Npu) -> None:
        self.cycle = 0
        self._npu = npu
        self._steps = outcome.steps
        self._timeline = outcome.timeline
        self._passed: Sequence[int] = outcome.timeline.passed if outcome.timeline else [0] * len(outcome.steps)
        self._curves: dict[str, _Curve] = {}
        self._signals = deque(
            Signal(cycle, step)
            for cycle, step in zip(self._passed, outcome.steps, strict=True)
            if isinstance(step, Control) and step.action in ("irq", "stop")
        )

    @property
    def offset(self) -> int:
        """Of the step that the sequencer is working towards, or waiting at."""
        return self._steps[bisect_right(self._passed, self.cycle)].offset

    @property
    def cycles_to_signal(self) -> int:
        return self._signals[0].cycle - self.cycle

    def take_signals(self) -> list[Control]:
        """Those that are due. Each is given once."""
        due = []
        while self._signals and self._signals[0].cycle <= self.cycle:
            due.append(self._signals.popleft().step)
        return due

    def gain(self, event: str, cycles: int) -> int | None:
        """How often an event happens in the next `cycles`, or None if that is not known."""
        if event in NEVER_IN_A_RUN:
            return 0
        timeline = self._timeline
        if timeline is None or event not in timeline.counters:
            return None
        return self._count_by(timeline, event, self.cycle + cycles) - self._count_by(timeline, event, self.cycle)

    def _count_by(self, timeline: Timeline, event: str, cycle: int) -> int:
        total = timeline.counters[event]
        if cycle >= timeline.cycles:
            return total
        if cycle == 0 or total == 0:
            return 0
        if event not in self._curves:
            self._curves[event] = self._curve(timeline, event)
        return round(total * float(np.interp(cycle, *self._curves[event])))

    def _curve(self, timeline: Timeline, event: str) -> _Curve:
        """An event that leaves records is spread over those, and any other evenly over the whole run."""
        records, field = self._records(timeline, event)
        if not records[field].any():
            return _Curve(np.array([0.0, timeline.cycles]), np.array([0.0, 1.0]))
        ends = records["end"]
        starts = np.minimum(records["start"], ends - 1)
        cycles = np.union1d(starts, ends).astype(float)
        amounts = np.maximum.accumulate(amount_by(cycles, starts, ends, records[field]))  # rounding must not count down
        return _Curve(cycles, amounts / amounts[-1])

    def _records(self, timeline: Timeline, event: str) -> tuple[np.ndarray, str]:
        """The records in which the event happens, and their field that says how often."""
        if event in _UNIT_EVENTS:
            return timeline.slices[_UNIT_EVENTS[event]], "busy"
        traffic = timeline.traffic
        if counted := traffic_events(self._npu).get(event):
            own = (traffic["port"] == counted.port) & (traffic["is_write"] == counted.is_write)
            return traffic[own], counted.field
        return traffic[:0], "beats"
