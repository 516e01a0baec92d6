"""The work that each unit is handed.

A field named `after_...` says how much earlier work must be done first, counted from the start of the stream. A field
named `step` is a place among the schedule's steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from npusim.hw.tables import Rows
from npusim.ops.types import Control, Operation

OUTPUT_PARTS = 2  # the output unit fills one half of its buffer while the other is written out


@dataclass(slots=True)
class Fetch:
    """A request for input."""

    block_read: int  # its number within the operation, which BLOCKDEP counts
    after_jobs: int  # with `after_pieces`, the work that frees its room in the input buffer
    after_pieces: int
    ifm_transfers: int  # into the input buffer: one or none
    stream_transfers: int  # straight to the output unit


@dataclass(slots=True)
class Job:
    """One pass of the MAC array over a block or a cell, for one slice of the IFM and one sub-kernel."""

    after_ifm_transfers: int  # which bring its input
    after_pieces: int  # which free its accumulators
    cycles: int  # of the MAC array
    weight_bytes: int
    decode_cycles: int  # of the weight decoder


@dataclass(slots=True)
class Piece:
    """As much of a block as half of the output buffer holds."""

    after_jobs: int  # which finish its accumulators
    after_ifm_transfers: int  # which bring its elementwise operands to the input buffer
    cycles: int  # of the output unit
    scale_bytes: int  # of scales and biases
    stream_bytes: int  # of operands that come straight from memory
    is_written: int  # 0 if the operation leaves its result in the accumulators
    ends_block: int  # 1 or 0


class KernelTask(NamedTuple):
    """An operation, with those that are chained to it."""

    step: int  # the first member, to which all its work is charged
    members: list[int]  # the operations' places among the steps
    operations: list[Operation]
    fetches: Rows[Fetch]
    jobs: Rows[Job]
    pieces: Rows[Piece]
    blocks: int
    weight_transfers: int
    scale_transfers: int
    output_active: float  # its share of AO_ACTIVE


class DmaTask(NamedTuple):
    """A memory-to-memory transfer."""

    step: int
    reads: int  # transfers from memory
    writes: Sequence[int]  # for each piece that is read, the transfers to memory that it completes


Task = KernelTask | DmaTask | Control


class Order(NamedTuple):
    """What the sequencer does for one step: it fetches and parses the commands up to it, and issues its task."""

    step: int
    fetch_bytes: int
    words: int  # to parse
    task: Task | None  # None for an operation whose chain goes on
