"""Every transfer of a run, by DMA channel, in the order that the channel carries them out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import Pattern, Patterns
from npusim.hw.memory.state import PATTERN, RING
from npusim.hw.tables import Column, Numbers, column, ends_run, parts, picked, table_of
from npusim.hw.timeline import CHANNELS

LONGEST_BURST = 256  # bytes
_LARGEST_BUFFER = RING - 1  # beats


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
    spare_beats: int = 0  # at its end, which nobody needs to wait for


class TransferTable(NamedTuple):
    patterns: np.ndarray  # PATTERN records, one channel's after another's
    steps: Column  # of each
    by_channel: dict[str, slice]

    @property
    def regions(self) -> Column:
        return self.patterns["region"]


def longest_burst(channel: str, parameters: Parameters) -> int:
    return parameters.short_burst if channel in ("command", "scale") else LONGEST_BURST


def _usual_buffers(parameters: Parameters) -> dict[str, ReadBuffer]:
    scale_beats = min(parameters.scale_buffer + parameters.held_scales, _LARGEST_BUFFER)
    return {
        "command": ReadBuffer(parameters.command_buffer),
        "ifm": ReadBuffer(parameters.ifm_buffer),
        "weight": ReadBuffer(parameters.weight_buffer),
        "scale": ReadBuffer(scale_beats, parameters.scales_in_flight),
        "stream": ReadBuffer(parameters.stream_buffer),
        "dma_read": ReadBuffer(parameters.dma_read_buffer),
        # A write needs no read buffer.
        "ofm": ReadBuffer(_LARGEST_BUFFER),
        "dma_write": ReadBuffer(_LARGEST_BUFFER),
    }


class Transfers:
    """Each channel is given all its transfers at once."""

    def __init__(self, parameters: Parameters) -> None:
        self._usual_buffers = _usual_buffers(parameters)
        self._steps = {name: column([]) for name in CHANNELS}
        self._fields: dict[str, dict[str, Numbers]] = {name: {} for name in CHANNELS}

    def give(
        self, channel: str, patterns: Patterns, steps: Column, buffers: ReadBuffer | None = None, **fields: Column
    ) -> None:
        """The other columns have a row for each owner of the patterns.

        `buffers` replace the channel's usual read buffer, and `fields` are those of PATTERN that are not to be 0.
        """
        owner = patterns.owner
        buffer = self._usual_buffers[channel] if buffers is None else picked(buffers, owner)
        self._steps[channel] = steps[owner]
        self._fields[channel] = {
            **patterns.table._asdict(),
            "ends_transfer": ends_run(owner),
            "buffer_beats": buffer.beats,
            "most_beats_in_flight": buffer.beats_in_flight,
            **{name: values[owner] for name, values in fields.items()},
        }

    def give_listed(self, channel: str, transfers: Sequence[Transfer]) -> None:
        owner, _ = parts(column(len(each.patterns) for each in transfers))
        table = table_of(Pattern, (pattern for each in transfers for pattern in each.patterns))
        steps = column(each.step for each in transfers)
        self.give(channel, Patterns(owner, table), steps, spare_beats=column(each.spare_beats for each in transfers))

    def table(self) -> TransferTable:
        steps = np.concatenate(list(self._steps.values()))
        records = np.zeros(len(steps), PATTERN)
        by_channel = {}
        start = 0
        for channel, fields in self._fields.items():
            own = by_channel[channel] = slice(start, start + len(self._steps[channel]))
            for name, values in fields.items():
                records[name][own] = values
            start = own.stop
        return TransferTable(records, steps, by_channel)
