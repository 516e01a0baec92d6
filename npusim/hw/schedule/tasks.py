"""The work that each unit is handed. A field named `after_...` is a count of earlier work that must be done first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from npusim.ops.types import Control, Operation

OUTPUT_PARTS = 2  # the output unit fills one half of its buffer while the other is written out


@dataclass(slots=True)
class Fetch:
    """A request for input."""

    block_read: int  # its number within the operation, which BLOCKDEP counts
    after_jobs: int
    after_pieces: int
    ifm_transfers: int  # into the input buffer
    stream_transfers: int = 0  # straight to the output unit


@dataclass(slots=True)
class Job:
    """One pass of the MAC array over part of a block, for one slice of the IFM and one sub-kernel."""

    after_ifm_transfers: int
    after_pieces: int
    cycles: int
    weight_bytes: int
    decode_cycles: int


@dataclass(slots=True)
class Piece:
    """As much of a block as half of the output buffer holds."""

    after_jobs: int
    after_ifm_transfers: int
    cycles: int
    scale_bytes: int
    stream_bytes: int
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
    step: int = field(init=False)

    def __post_init__(self) -> None:
        self.step = self.members[0]


class DmaTask(NamedTuple):
    step: int
    reads: int  # transfers from memory
    writes: Sequence[int]  # for each piece that is read, the transfers to memory that it completes
    spare_bytes: Sequence[int] = ()  # at the end of each read, which the first of those need not wait for


class Order(NamedTuple):
    """The commands from one action to the next."""

    step: int
    fetch_bytes: int
    words: int
    task: KernelTask | DmaTask | Control | None  # None for an operation whose chain goes on
