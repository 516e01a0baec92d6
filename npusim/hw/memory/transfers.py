"""Every transfer of a run, by DMA channel, in the order that the channel carries them out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.boards.parameters import Parameters
from npusim.hw.memory import axi
from npusim.hw.memory.patterns import Pattern, Patterns
from npusim.hw.tables import Column, Numbers, column, ends_run, parts, table_of
from npusim.hw.timeline import CHANNELS
from npusim.ops.types import INTERNAL

COMMAND_REGION = INTERNAL + 1  # stands for the command stream, which lies in no region
LONGEST_BURST = 256  # bytes
_LARGEST_BUFFER = axi.RING - 1  # beats


class ReadBuffer(NamedTuple):
    """How far a channel may read ahead."""

    beats: Numbers  # that its unit has not used yet
    beats_in_flight: Numbers = 0  # of those, or 0 for all

    @classmethod
    def with_held(cls, beats: int, held_beats: int) -> "ReadBuffer":
        """The unit takes `held_beats` out of the buffer ahead of their use. They are a reserve, and hide no latency."""
        return cls(min(beats + held_beats, _LARGEST_BUFFER), beats if held_beats else 0)


class Transfer(NamedTuple):
    """For the channels that have too few transfers to be worth a table."""

    step: int
    patterns: Sequence[Pattern]


class TransferTable(NamedTuple):
    patterns: np.ndarray  # `axi.PATTERN` records, one channel's after another's
    by_channel: dict[str, slice]


class _Limits(NamedTuple):
    longest_burst: int
    buffer: ReadBuffer


class Transfers:
    """Each channel is given all its transfers at once."""

    def __init__(self, parameters: Parameters) -> None:
        scale_beats = min(parameters.scale_buffer + parameters.held_scales, _LARGEST_BUFFER)
        self._limits = {
            "command": _Limits(parameters.short_burst, ReadBuffer(parameters.command_buffer)),
            "ifm": _Limits(LONGEST_BURST, ReadBuffer(parameters.ifm_buffer)),
            "weight": _Limits(LONGEST_BURST, ReadBuffer(parameters.weight_buffer)),
            "scale": _Limits(parameters.short_burst, ReadBuffer(scale_beats, parameters.scales_in_flight)),
            "stream": _Limits(LONGEST_BURST, ReadBuffer(parameters.stream_buffer)),
            "dma_read": _Limits(LONGEST_BURST, ReadBuffer(parameters.dma_read_buffer)),
            # A write needs no read buffer.
            "ofm": _Limits(LONGEST_BURST, ReadBuffer(_LARGEST_BUFFER)),
            "dma_write": _Limits(LONGEST_BURST, ReadBuffer(_LARGEST_BUFFER)),
        }
        self._fields: dict[str, dict[str, Numbers]] = {name: {"step": column([])} for name in CHANNELS}

    def longest_burst(self, channel: str) -> int:
        return self._limits[channel].longest_burst

    def give(
        self,
        channel: str,
        patterns: Patterns,
        steps: Column,
        buffers: ReadBuffer | None = None,
        cycles_per_kib: Column | None = None,
    ) -> None:
        """The other columns have a row for each owner of the patterns.

        `buffers` replace the channel's usual read buffer, and `cycles_per_kib` is the pace of whoever takes the data.
        """
        owner = patterns.owner
        longest_burst, usual = self._limits[channel]
        self._fields[channel] = {
            **patterns.table._asdict(),
            "step": steps[owner],
            "ends_transfer": ends_run(owner),
            "longest_burst": longest_burst,
            "buffer_beats": usual.beats if buffers is None else buffers.beats[owner],
            "most_beats_in_flight": usual.beats_in_flight if buffers is None else buffers.beats_in_flight[owner],
            "cycles_per_kib": 0 if cycles_per_kib is None else cycles_per_kib[owner],
        }

    def give_listed(self, channel: str, transfers: Sequence[Transfer]) -> None:
        owner, _ = parts(column(len(transfer.patterns) for transfer in transfers))
        table = table_of(Pattern, (pattern for transfer in transfers for pattern in transfer.patterns))
        self.give(channel, Patterns(owner, table), column(transfer.step for transfer in transfers))

    def table(self) -> TransferTable:
        records = np.zeros(sum(len(fields["step"]) for fields in self._fields.values()), axi.PATTERN)
        by_channel = {}
        start = 0
        for channel, fields in self._fields.items():
            own = by_channel[channel] = slice(start, start + len(fields["step"]))
            for name, values in fields.items():
                records[name][own] = values
            start = own.stop
        return TransferTable(records, by_channel)
