"""Every transfer of a run, by DMA channel, in the order that the channel carries them out."""

from collections.abc import Sequence
from struct import Struct

import numpy as np

from npusim.boards.parameters import Parameters
from npusim.hw.memory import axi
from npusim.hw.memory.patterns import Pattern, strided
from npusim.ops.types import INTERNAL, Span

CHANNELS = ("command", "ifm", "weight", "scale", "stream", "dma_read", "ofm", "dma_write")
PACED_CHANNELS = ("command", "ifm", "weight", "scale", "stream")  # their data waits until a unit takes it
WRITE_CHANNELS = ("ofm", "dma_write")
COMMAND_REGION = INTERNAL + 1
LONGEST_BURST = 256
Share = tuple[str, bytes, int]  # its channel, records and size. Many blocks of an operation need the same one.
_pack = Struct("=14q48x").pack  # an `axi.PATTERN`, without the six fields that the bus fills in


class Transfers:
    def __init__(self, parameters: Parameters) -> None:
        self._records = {name: bytearray() for name in CHANNELS}
        self._bursts = dict.fromkeys(CHANNELS, LONGEST_BURST)
        self._bursts |= dict.fromkeys(("command", "scale"), parameters.short_burst)
        self._buffers = {name: getattr(parameters, f"{name}_buffer", axi.RING - 1) for name in CHANNELS}
        self._buffers["scale"] = min(parameters.scale_buffer + parameters.held_scales, axi.RING - 1)

    def add(self, channel: str, step: int, patterns: list[Pattern], cycles_per_kib: int = 0) -> bool:
        """Makes the patterns one transfer, if there are any. `cycles_per_kib` is the pace of whoever takes it."""
        self._records[channel] += self._packed(channel, step, patterns, self._buffers[channel], cycles_per_kib)
        return bool(patterns)

    def share(
        self, channel: str, step: int, streams: Sequence[Span], first: float, last: float, buffer_beats: int = 0
    ) -> Share:
        """A transfer of the same fraction of each stream. Cuts fall between bursts, at no cost."""
        patterns, size, mask = [], 0, self._bursts[channel] - 1
        for region, start, length in streams:
            low = (start + int(first * length) + mask) & ~mask if first else start
            high = min(start + length, (start + int(last * length) + mask) & ~mask)
            if high > low:
                patterns.append(strided(region, low, high - low))
                size += high - low
        return channel, self._packed(channel, step, patterns, buffer_beats or self._buffers[channel], 0), size

    def add_share(self, share: Share) -> int:
        """Returns its size."""
        channel, records, size = share
        self._records[channel] += records
        return size

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """The patterns as `axi.PATTERN` records, and the index at which each channel's start."""
        firsts = np.cumsum([0, *map(len, self._records.values())]) // axi.PATTERN.itemsize
        return np.frombuffer(b"".join(self._records.values()), axi.PATTERN), firsts

    def _packed(
        self, channel: str, step: int, patterns: list[Pattern], buffer_beats: int, cycles_per_kib: int
    ) -> bytes:
        burst, count = self._bursts[channel], len(patterns)
        if count == 1:
            return _pack(*patterns[0], step, True, burst, buffer_beats, cycles_per_kib)
        return b"".join(
            _pack(*pattern, step, number == count, burst, buffer_beats, cycles_per_kib)
            for number, pattern in enumerate(patterns, 1)
        )
