"""Every transfer of a run, by DMA channel, in the order that the channel carries them out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from struct import Struct
from typing import NamedTuple

import numpy as np

from npusim.boards.parameters import Parameters
from npusim.hw.memory import axi
from npusim.hw.memory.patterns import Pattern
from npusim.ops.types import INTERNAL, Span
from npusim.support.arithmetic import round_up

COMMAND_REGION = INTERNAL + 1  # stands for the command stream, which lies in no region
LONGEST_BURST = 256  # bytes
_LARGEST_BUFFER = axi.RING - 1  # beats

# A run has some 40,000 patterns, and `struct` makes their records far faster than NumPy does.
_SCHEDULED = Struct(f"={len(axi.SCHEDULED_FIELDS)}q")
_pack = Struct(f"{_SCHEDULED.format}{axi.PATTERN.itemsize - _SCHEDULED.size}x").pack  # the other fields are zero


class Share(NamedTuple):
    """A transfer of a part of some streams. It is made once, since many blocks of an operation need the same."""

    channel: str
    records: bytes
    size: int


class TransferTable(NamedTuple):
    patterns: np.ndarray  # `axi.PATTERN` records, one channel's after another's
    by_channel: dict[str, slice]


@dataclass(slots=True)
class _ChannelList:
    """One channel's transfers so far."""

    longest_burst: int
    buffer_beats: int
    records: bytearray = field(default_factory=bytearray)


class Transfers:
    def __init__(self, parameters: Parameters) -> None:
        scale_beats = min(parameters.scale_buffer + parameters.held_scales, _LARGEST_BUFFER)
        self._lists = {
            "command": _ChannelList(parameters.short_burst, parameters.command_buffer),
            "ifm": _ChannelList(LONGEST_BURST, parameters.ifm_buffer),
            "weight": _ChannelList(LONGEST_BURST, parameters.weight_buffer),
            "scale": _ChannelList(parameters.short_burst, scale_beats),
            "stream": _ChannelList(LONGEST_BURST, parameters.stream_buffer),
            "dma_read": _ChannelList(LONGEST_BURST, parameters.dma_read_buffer),
            # A write needs no read buffer.
            "ofm": _ChannelList(LONGEST_BURST, _LARGEST_BUFFER),
            "dma_write": _ChannelList(LONGEST_BURST, _LARGEST_BUFFER),
        }

    def add(self, channel: str, step: int, patterns: list[Pattern], cycles_per_kib: int = 0) -> bool:
        """Makes the patterns one transfer, if there are any. `cycles_per_kib` is the pace of whoever takes it."""
        own = self._lists[channel]
        own.records += _packed(patterns, step, own.longest_burst, own.buffer_beats, cycles_per_kib)
        return bool(patterns)

    def share(
        self, channel: str, step: int, streams: Sequence[Span], first: float, last: float, buffer_beats: int = 0
    ) -> Share:
        """The part of each stream from the fraction `first` to the fraction `last`, ready for `add_share`.

        Cuts fall between bursts, so they cost no extra ones. `buffer_beats` replaces the channel's usual read buffer.
        """
        own = self._lists[channel]
        patterns = []
        size = 0
        for region, start, length in streams:
            low = round_up(start + int(first * length), own.longest_burst) if first else start
            high = min(round_up(start + int(last * length), own.longest_burst), start + length)
            if high > low:
                patterns.append(Pattern(region, low, high - low))
                size += high - low
        records = _packed(patterns, step, own.longest_burst, buffer_beats or own.buffer_beats, cycles_per_kib=0)
        return Share(channel, records, size)

    def add_share(self, share: Share) -> int:
        """Returns its size."""
        self._lists[share.channel].records += share.records
        return share.size

    def table(self) -> TransferTable:
        by_channel = {}
        start = 0
        for name, own in self._lists.items():
            end = start + len(own.records) // axi.PATTERN.itemsize
            by_channel[name] = slice(start, end)
            start = end
        records = b"".join(own.records for own in self._lists.values())
        return TransferTable(np.frombuffer(records, axi.PATTERN), by_channel)


def _packed(patterns: list[Pattern], step: int, longest_burst: int, buffer_beats: int, cycles_per_kib: int) -> bytes:
    """One transfer as `axi.PATTERN` records."""
    if len(patterns) == 1:  # nearly always, and twice as fast as the loop
        return _pack(*patterns[0], step, True, longest_burst, buffer_beats, cycles_per_kib)
    records = []
    for number, pattern in enumerate(patterns, 1):
        ends_transfer = number == len(patterns)
        records.append(_pack(*pattern, step, ends_transfer, longest_burst, buffer_beats, cycles_per_kib))
    return b"".join(records)
