"""The record of one timed run of one stream. Times are cycles from its start; a step is an index into `steps`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npusim.ops.types import Step

UNITS = ("dma", "input", "weights", "mac", "output")
CAUSES = (
    "mac",
    "output",
    "weight_decode",
    "sram_bandwidth",
    "sram_latency",
    "ext_bandwidth",
    "ext_latency",
    "dependency",
    "command_fetch",
)
# A unit's turn at a part of a block, or at a part of a DMA transfer. `busy` leaves out its stalls.
SLICE = np.dtype([(name, np.int64) for name in ("step", "start", "end", "busy")])
# Bursts of one channel, from the first address to the last data. `port` indexes `system.PORTS`, `channel` indexes
# `transfers.CHANNELS`. Several can be in flight at once.
TRAFFIC = np.dtype(
    [(name, np.int64) for name in ("step", "channel", "port", "is_write", "start", "end", "beats", "bursts")]
)


class Interval(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Timeline:
    """A chain works as one operation: its members share an interval, and the first has their slices and causes."""

    steps: Sequence[Step]  # in the order of execution
    cycles: int
    counters: dict[str, int]  # by PMU event name
    intervals: dict[int, Interval]  # of every operation and DMA transfer; neighbours overlap
    causes: dict[int, dict[str, int]]  # the critical path, by step and cause; it adds up to `cycles`
    slices: dict[str, np.ndarray]  # SLICE records by unit, in order and not overlapping
    traffic: np.ndarray  # TRAFFIC records


def amount_by(cycles: np.ndarray, starts: np.ndarray, ends: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The total by each of the cycles, with each amount spread evenly from its start to its end."""
    rates = amounts / (ends - starts)
    times = np.concatenate([starts, ends])
    order = np.argsort(times, kind="stable")
    times, rate = times[order], np.cumsum(np.concatenate([rates, -rates])[order])
    return np.interp(cycles, times, np.concatenate([[0], np.cumsum(rate[:-1] * np.diff(times))]))
