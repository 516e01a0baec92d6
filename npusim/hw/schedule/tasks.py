"""The work that each unit is handed.

A field named `after_...` says how much earlier work must be done first, counted from the start of the stream. A field
named `step` is a place among the schedule's steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from npusim.ops.types import Control, Operation

OUTPUT_PARTS = 2  # the output unit fills one half of its buffer while the other is written out


@dataclass(slots=True)
class Fetch:
    """A request for input."""

    block_read: int  # its number within the operation, which BLOCKDEP counts
    after_jobs: int  # with `after_pieces`, the work that frees its room in the input buffer
    after_pieces: int
    ifm_transfers: int  # into the input buffer: one or none
    stream_transfers: int = 0  # straight to the output unit


@dataclass(slots=True)
class Job:
    """One pass of the MAC array over a block or a cell, for one slice of the IFM and one sub-kernel."""

    after_ifm_transfers: int  # which bring its input
    after_pieces: int  # which free its accumulators
    cycles: int  # of the MAC array
    weight_bytes: int = 0
    decode_cycles: int = 0  # of the weight decoder


@dataclass(slots=True)
class Piece:
    """As much of a block as half of the output buffer holds."""

    after_jobs: int  # which finish its accumulators
    after_ifm_transfers: int  # which bring its elementwise operands to the input buffer
    cycles: int  # of the output unit
    scale_bytes: int  # of scales and biases
    stream_bytes: int  # of operands that come straight from memory
    is_written: bool  # an operation can leave its result in the accumulators
    ends_block: bool


@dataclass
class KernelTask:
    """An operation, with those that are chained to it."""

    members: list[int]  # the operations' places among the steps
    operations: list[Operation]
    fetches: list[Fetch] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    output_active: float = 0  # its share of AO_ACTIVE
    step: int = field(init=False)  # the first member, to which all its work is charged

    def __post_init__(self) -> None:
        self.step = self.members[0]


class DmaTask(NamedTuple):
    """A memory-to-memory transfer."""

    step: int
    reads: int  # transfers from memory
    writes: Sequence[int]  # for each piece that is read, the transfers to memory that it completes
    spare_bytes: Sequence[int] = ()  # at the end of each read, which the first of those need not wait for


Task = KernelTask | DmaTask | Control


class Order(NamedTuple):
    """What the sequencer does for one step: it fetches and parses the commands up to it, and issues its task."""

    step: int
    fetch_bytes: int
    words: int  # to parse
    task: Task | None  # None for an operation whose chain goes on
