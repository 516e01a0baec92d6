"""The DMA channels, as the units use them. Each carries out its transfers in the order of the schedule.

A unit asks for "the next transfer" and gets an event. The bursts are timed by `axi`, and once that knows when
the transfer ends, the bus calls `end_oldest`, which gives the event its time.
"""

from collections import deque
from typing import cast

import numpy as np

from npusim.hw.diagram import Cause
from npusim.hw.engine.clock import Clock, Delay
from npusim.hw.engine.progress import Progress
from npusim.hw.memory import axi


class Requests:
    """The fields of the `axi.CHANNEL` records that units write, each indexed by channel.

    They are memoryviews, which Python indexes faster than arrays.
    """

    def __init__(self, channels: np.ndarray) -> None:
        self.requested = channels["requested"].data
        self.drain_requested = channels["drain_requested"].data
        self.drain_start = channels["drain_start"].data
        self.cycles_per_byte = cast("memoryview[float]", channels["cycles_per_byte"].data)
        self.due = axi.NEVER  # the cycle at which `axi` next has something to do


class Channel:
    def __init__(self, clock: Clock, requests: Requests, index: int, last_patterns: list[int]) -> None:
        """`last_patterns` has, for each of its transfers, the number of the pattern that ends it."""
        self._clock = clock
        self._requests = requests
        self._index = index
        self._last_patterns = iter(last_patterns)
        self._awaited: deque[Delay] = deque()  # the transfers whose end is not known yet, oldest first

    def end_oldest(self, end: int, sent: int) -> None:
        """The oldest transfer ends at `end`, and its last data crosses the port at `sent`."""
        delay = self._awaited.popleft()
        delay.pattern = next(self._last_patterns)
        self._clock.end_at(delay, end)


class PacedChannel(Channel):
    """It reads ahead into its buffer, where the data stays until a unit takes it."""

    def prefetch(self, transfers: int) -> None:
        """Lets it read that many more transfers, as far as its buffer has room."""
        if transfers:
            self._requests.requested[self._index] += transfers
            self._requests.due = axi.AT_ONCE

    def consume(self, size: int, cycles: int, step: int, cause: Cause) -> Delay:
        """Works for `cycles` while taking the next transfer, of `size` bytes, at an even pace. 0 bytes take none."""
        if not size:
            return self._clock.work(cycles, step, cause)
        return self._drain(cycles / size, step, cycles, cause)

    def take(self, step: int) -> Delay:
        """Takes the next transfer at the pace that the schedule gave it."""
        return self._drain(0.0, step, 0, None)

    def _drain(self, cycles_per_byte: float, step: int, work: int, cause: Cause | None) -> Delay:
        clock = self._clock
        requests = self._requests
        requests.drain_requested[self._index] += 1
        requests.drain_start[self._index] = clock.cycle
        requests.cycles_per_byte[self._index] = cycles_per_byte
        requests.due = axi.AT_ONCE
        delay = Delay(clock, clock.last_delay, step, work, cause)
        self._awaited.append(delay)
        return delay


class FreeChannel(Channel):
    """It moves data as fast as the ports allow."""

    def transfer(self, step: int) -> Delay:
        """Starts the next transfer. The event comes with its last data, or with the response to its last write."""
        self._requests.requested[self._index] += 1
        self._requests.due = axi.AT_ONCE
        delay = Delay(self._clock, self._clock.last_delay, step, 0, None)
        self._awaited.append(delay)
        return delay


class CopyReadChannel(FreeChannel):
    """The DMA engine can start to write before the end of a read."""

    def __init__(self, clock: Clock, requests: Requests, index: int, last_patterns: list[int]) -> None:
        super().__init__(clock, requests, index, last_patterns)
        self._early: deque[int] = deque()  # for each awaited transfer

    def transfer(self, step: int, early: int = 0) -> Delay:
        """The event comes `early` cycles before the transfer's end."""
        self._early.append(early)
        return super().transfer(step)

    def end_oldest(self, end: int, sent: int) -> None:
        if early := self._early.popleft():
            end = max(end - early, self._clock.cycle)
        super().end_oldest(end, sent)


class OfmChannel(FreeChannel):
    """A part of the output buffer is free once its data is sent, which is before memory answers."""

    def __init__(self, clock: Clock, requests: Requests, index: int, last_patterns: list[int]) -> None:
        super().__init__(clock, requests, index, last_patterns)
        self.sent = Progress(clock, "the ofm channel to send its data")

    def end_oldest(self, end: int, sent: int) -> None:
        answered = self._awaited.popleft()
        answered.pattern = next(self._last_patterns)
        sending = Delay(self._clock, answered.before, answered.step, 0, None)
        sending.pattern = answered.pattern
        sending.callbacks.append(self.sent.add)
        self._clock.end_at(sending, sent)
        self._clock.end_at(answered, end)
