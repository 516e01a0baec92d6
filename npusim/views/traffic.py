"""When the beats of a port crossed it.

A record of traffic says only that so many beats crossed between its first address and its last data. Records overlap,
so spreading each evenly can add up to more than the port moves. In truth they queue for it, and so they do here. No
beat is dropped or counted outside the times of the records, so a rate that is too low for them is exceeded.
"""

from typing import NamedTuple

import numpy as np

from npusim.hw.timeline import amount_by
from npusim.results.data import ResultData
from npusim.results.node_runs import node_runs


class _Streams(NamedTuple):
    """The runs of streams, in order."""

    first_ops: np.ndarray
    starts: np.ndarray  # in the result's own time, which may have pauses between them
    cycles: np.ndarray


def beats_by(records: np.ndarray, most_a_cycle: float, cycles: np.ndarray) -> np.ndarray:
    """The total by each of the cycles."""
    times = np.union1d(records["start"], records["end"])
    return np.interp(cycles, times, _queued(records, most_a_cycle, times))


def period_beats_by(
    result: ResultData, records: np.ndarray, most_a_cycle: float, period: int, cycles: np.ndarray
) -> np.ndarray:
    """The same with each period's beats spread over that period, which is all that a cap speaks of.

    Periods start afresh with each stream. One that the stream's end cuts short has the rate of a whole one.
    """
    streams = _streams(result)
    # On this axis each stream starts a whole number of periods after the one before.
    lengths = -(-streams.cycles // period) * period
    bases = np.cumsum(lengths) - lengths
    owners = np.searchsorted(streams.first_ops, records["step"], "right") - 1
    aligned = records.copy()
    for edge in ("start", "end"):
        aligned[edge] += (bases - streams.starts)[owners]
    periods = np.concatenate([aligned["start"], aligned["end"]]) // period
    times = np.union1d(periods, periods + 1) * period
    totals = _queued(aligned, most_a_cycle, times)

    def within(stream: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        reached = bases[stream] + elapsed.clip(0, streams.cycles[stream])
        return np.interp(reached, times, totals) - np.interp(bases[stream], times, totals)

    whole = within(np.arange(len(bases)), streams.cycles)
    current = (np.searchsorted(streams.starts, cycles, "right") - 1).clip(min=0)
    return (np.cumsum(whole) - whole)[current] + within(current, cycles - streams.starts[current])


def cycles_in_flight(records: np.ndarray) -> int:
    """In which at least one of the records is under way."""
    ordered = records[np.argsort(records["start"])]
    reached = np.maximum.accumulate(ordered["end"])
    return int((reached - np.maximum(ordered["start"], np.append(0, reached[:-1]))).sum())


def _queued(records: np.ndarray, most_a_cycle: float, times: np.ndarray) -> np.ndarray:
    """The total by each of the times, which rise and take in all the records."""
    starts, ends, beats = np.minimum(records["start"], records["end"] - 1), records["end"], records["beats"]
    room = most_a_cycle * times
    # What finds the port full waits for its turn.
    waiting = room + np.minimum.accumulate(amount_by(times, starts, ends, beats) - room)
    # What would then be too late for its record's end must have gone sooner, but not before it was asked for.
    due = np.bincount(np.searchsorted(times, ends, "left"), beats, len(times) + 1).cumsum()[:-1]
    asked = np.bincount(np.searchsorted(times, starts, "right"), beats, len(times) + 1).cumsum()[:-1]
    in_time = room + np.maximum.accumulate((due - room)[::-1])[::-1]
    return np.minimum(np.maximum(waiting, in_time), asked)


def _streams(result: ResultData) -> _Streams:
    """Each starts by fetching its commands."""
    first_address = np.full(len(result.ops), np.iinfo(np.int64).max)
    np.minimum.at(first_address, result._traffic["step"], result._traffic["start"])
    runs = [run for run in node_runs(result) if result.ops[run.ops.start].timed]
    return _Streams(
        first_ops=np.array([run.ops.start for run in runs]),
        starts=np.array([first_address[run.ops].min() for run in runs]),
        cycles=np.array([run.cycles for run in runs]),
    )
