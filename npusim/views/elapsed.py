"""A run as it unfolds in real time.

A result counts only the NPU's cycles, with the streams end to end. Here the CPU's operators and the host take their
turns between the streams. Time is counted in ticks of the NPU's clock, which goes on while the NPU is idle.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from npusim.results.data import ResultData

CPU_LANE, HOST_LANE = "CPU", "Host"


class Pause(NamedTuple):
    """A time in which the NPU waits. That of an untimed operator has no length."""

    lane: str  # CPU_LANE or HOST_LANE
    op: int  # the CPU's operator, or the first operation of the stream that the host starts
    cycle: int  # of the NPU, at which it comes
    start: int  # in ticks
    end: int


class TimeUnit(NamedTuple):
    name: str
    ticks: float


@dataclass(frozen=True)
class Elapsed:
    moved: ResultData  # in which every start and end is in ticks
    pauses: list[Pause]
    delays: np.ndarray  # for each operation, how many ticks later than its cycles it comes
    end: int  # the latency, in ticks

    def pauses_on(self, lane: str) -> list[Pause]:
        return [pause for pause in self.pauses if pause.lane == lane]

    def start_of(self, cycle: int) -> int:
        """The tick at which that cycle of the NPU begins."""
        return cycle + sum(pause.end - pause.start for pause in self.pauses if pause.cycle <= cycle)

    def cycle_at(self, tick: int) -> int:
        """How many cycles the NPU has counted by that tick."""
        return tick - sum(min(pause.end, tick) - pause.start for pause in self.pauses if pause.start < tick)


def elapsed_of(result: ResultData) -> Elapsed:
    """The host's time is known only as a sum for each run of a stream, so all of it comes before that run."""
    ops, pauses, delays = [], [], []
    cycle = 0
    waited = 0.0  # in seconds, so that rounding does not build up
    delay = 0
    for index, op in enumerate(result.ops):
        before = delay
        waited += op.host_seconds + (op.cpu_seconds or 0)
        delay = round(waited * result.system.clock)
        if op.host_seconds or not op.timed:
            pauses.append(Pause(HOST_LANE if op.timed else CPU_LANE, index, cycle, cycle + before, cycle + delay))
        delays.append(delay if op.timed else before)
        ops.append(op._replace(start=op.start + delays[-1], end=op.end + delay))
        cycle += sum(op.causes.values())

    by_op = np.array(delays, np.int64)
    slices = {unit: _delayed(records, by_op) for unit, records in result._slices.items()}
    moved = replace(result, ops=ops, _slices=slices, _traffic=_delayed(result._traffic, by_op))
    return Elapsed(moved, pauses, by_op, result.cycles + delay)


def time_unit(result: ResultData, ticks: float) -> TimeUnit:
    """The largest in which so many ticks come to at least 1."""
    clock = result.system.clock
    for unit in (TimeUnit("s", clock), TimeUnit("ms", clock / 1e3)):
        if ticks >= unit.ticks:
            return unit
    return TimeUnit("\N{MICRO SIGN}s", clock / 1e6)


def _delayed(records: np.ndarray, delays: np.ndarray) -> np.ndarray:
    moved = records.copy()
    for edge in ("start", "end"):
        moved[edge] += delays[records["step"]]
    return moved
