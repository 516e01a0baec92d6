"""The record of one timed run of one stream. Times are cycles from its start; a step is an index into `steps`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npusim.ops.types import Step

# The DMA channels. Stored traces refer to each by its place here.
CHANNELS = (
    "command",  # the command stream, for the sequencer
    "ifm",  # input, for the input buffer
    "weight",  # for the weight decoder
    "scale",  # scales and biases, for the output unit
    "stream",  # the U85's operands that go straight to the output unit
    "dma_read",  # for the DMA engine
    "ofm",  # results, from the output unit
    "dma_write",  # from the DMA engine
)
# A unit's turn at a part of a block, or at a part of a DMA transfer.
SLICE = np.dtype(
    [
        ("step", np.int64),
        ("start", np.int64),
        ("end", np.int64),
        ("busy", np.int64),  # its cycles without the stalls
    ]
)
# The bursts of one channel for one pattern of addresses. Several of these can be in flight at once.
TRAFFIC = np.dtype(
    [
        ("step", np.int64),
        ("channel", np.int64),  # indexes CHANNELS
        ("port", np.int64),  # its kind, which indexes `system.PORTS`
        ("is_write", np.int64),
        ("start", np.int64),  # the first address
        ("end", np.int64),  # the last data, or the last write's response
        ("beats", np.int64),
        ("bursts", np.int64),
    ]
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
    slices: dict[str, np.ndarray]  # SLICE records by lane, in order and not overlapping
    traffic: np.ndarray  # TRAFFIC records
    passed: Sequence[int]  # for each step, when the sequencer went past it, which may be before its work is done


def amount_by(cycles: np.ndarray, starts: np.ndarray, ends: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The total by each of the cycles, with each amount spread evenly from its start to its end."""
    # The total grows at a rate that rises at each start and falls at each end.
    rates = amounts / (ends - starts)
    times = np.concatenate([starts, ends])
    changes = np.concatenate([rates, -rates])
    order = np.argsort(times, kind="stable")
    times = times[order]
    rate_after = np.cumsum(changes[order])
    growth = rate_after[:-1] * np.diff(times)
    totals = np.concatenate([[0], np.cumsum(growth)])
    return np.interp(cycles, times, totals)
