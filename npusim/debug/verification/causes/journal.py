"""All that moves a byte in one inference: the NPU's operations and transfers, and the host's writes.

Every store has its own range in one space of addresses, so that a set of bytes is an array of integers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from npudriver.program import NpuNode
from npusim.debug.verification.causes import reach
from npusim.ops.joining import element_addresses
from npusim.ops.types import INTERNAL, Dma, DmaSide, FeatureMap, Operation, Span

STORE_BYTES = 1 << 40
# A program's memories take the numbers from 0 on.
INTERNAL_RAM, ACCUMULATORS, FIRST_CHAINING_BUFFER, FIRST_UNPLANNED_TENSOR = range(1 << 16, 5 << 16, 1 << 16)
NO_BYTES = np.empty(0, np.int64)


def address(store: int, offset: int = 0) -> int:
    return store * STORE_BYTES + offset


def bytes_from(start: int, count: int) -> np.ndarray:
    return np.arange(start, start + count)


class Event(ABC):
    @abstractmethod
    def extents(self) -> list[range]:
        """Ranges that hold all the bytes that it writes, and perhaps more."""

    @abstractmethod
    def written(self) -> np.ndarray:
        """The address of each byte that it writes. The last axis runs over the bytes of one element."""

    @abstractmethod
    def read_for(self, wanted: np.ndarray) -> np.ndarray:
        """The bytes that can reach the wanted elements. `wanted` is a mask over `written()` without its last axis."""


@dataclass(frozen=True, eq=False)
class HostWrite(Event):
    """An input, or a CPU operator's result, any element of which may depend on any of `operands`."""

    place: range
    element_bytes: int
    source_tensor: int | None
    operands: tuple[range, ...] = ()

    def extents(self) -> list[range]:
        return [self.place]

    def written(self) -> np.ndarray:
        return bytes_from(self.place.start, len(self.place)).reshape(-1, self.element_bytes)

    def read_for(self, wanted: np.ndarray) -> np.ndarray:
        return np.concatenate([NO_BYTES, *(bytes_from(operand.start, len(operand)) for operand in self.operands)])


@dataclass(frozen=True, eq=False)
class HostCopy(Event):
    """Carries a tensor to or from a stream that does not use it in place."""

    source: range
    target: range

    def extents(self) -> list[range]:
        return [self.target]

    def written(self) -> np.ndarray:
        return bytes_from(self.target.start, len(self.target))[:, None]

    def read_for(self, wanted: np.ndarray) -> np.ndarray:
        return self.source.start + np.flatnonzero(wanted)


@dataclass(frozen=True, eq=False)
class Command(Event):
    """What operations and transfers share."""

    stream: NpuNode
    work: Operation | Dma

    def __str__(self) -> str:
        return f"{self.work.title} at {self.work.offset:#x}"

    def base(self, region: int) -> int:
        return address(INTERNAL_RAM) if region == INTERNAL else address(*self.stream.regions[region])

    def range_of(self, span: Span) -> range:
        return range(self.base(span.region) + span.start, self.base(span.region) + span.end)

    def _bytes_of(self, span: Span) -> np.ndarray:
        return bytes_from(self.range_of(span).start, span.length)


class Transfer(Command):
    work: Dma

    def extents(self) -> list[range]:
        return list(map(self.range_of, self.work.writes))

    def written(self) -> np.ndarray:
        return self._rows(self.work.target)[..., None]

    def read_for(self, wanted: np.ndarray) -> np.ndarray:
        if not self.work.index:
            return self._rows(self.work.source)[wanted]
        # The indices decide which rows move, so a wanted byte may also keep what it held.
        return np.concatenate([*map(self._bytes_of, self.work.reads), self._rows(self.work.target)[wanted]])

    def _rows(self, side: DmaSide) -> np.ndarray:
        plane, row, byte = np.ogrid[: self.work.planes, : self.work.rows_of(side), : self.work.length]
        return self.base(side.region) + side.start + plane * side.plane_stride + row * side.row_stride + byte


class Computation(Command):
    work: Operation

    def extents(self) -> list[range]:
        if self.work.ofm.in_memory:
            return list(map(self.range_of, self.work.writes))
        start = self._inner_store(self.work.ofm)
        return [range(start, start + STORE_BYTES)]

    def written(self) -> np.ndarray:
        return self._bytes(self.work.ofm)

    def read_for(self, wanted: np.ndarray) -> np.ndarray:
        op = self.work
        wanted = reach.as_computed(op, wanted) if op.ofm.storage != "none" else wanted
        read = [self._operand(op.ifm, reach.ifm_elements(op, wanted))]
        if op.ifm2:
            read.append(self._operand(op.ifm2, reach.ifm2_elements(op, wanted)))
        if op.accumulator_input == "keep":
            read.append(address(ACCUMULATORS) + np.flatnonzero(wanted))
        table = [op.table.span] if op.table and op.table.span else []
        return np.concatenate([*read, *map(self._bytes_of, op.constant_reads + table)])

    def _operand(self, operand: FeatureMap, elements: np.ndarray) -> np.ndarray:
        return self._bytes(operand)[elements].ravel() if operand.storage in ("memory", "chain") else NO_BYTES

    def _bytes(self, feature_map: FeatureMap) -> np.ndarray:
        """Inside the NPU, an element counts as one byte."""
        if feature_map.in_memory:
            starts = self.base(feature_map.region) + element_addresses(feature_map)
            return starts[..., None] + np.arange(feature_map.dtype.itemsize)
        shape = self.work.shape if feature_map.storage == "none" else feature_map.shape
        return bytes_from(self._inner_store(feature_map), shape.elements).reshape(*shape, 1)

    def _inner_store(self, feature_map: FeatureMap) -> int:
        return address(ACCUMULATORS if feature_map.storage == "none" else FIRST_CHAINING_BUFFER + feature_map.region)
