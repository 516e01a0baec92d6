"""What each piece of a stream's work does and which constants it reads, whatever its addresses."""

import hashlib
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from npudriver.program import NpuNode, Program
from npusim.ops.footprint import steps_of
from npusim.ops.types import RECORD_BYTES, Dma, Operation, Span, Work

_CONSTANTS_REGION = 0


class Fingerprint(NamedTuple):
    work: Work
    elements: int  # of its result; bytes, for a transfer
    kind: Hashable  # which stays the same however a layer is cut into stripes and slices
    settings: Hashable  # the zero points, scales and limits
    constants: tuple[bytes, ...]  # a digest of each that it reads
    channels: tuple[bytes, ...] = ()  # each one's bias and scale

    @property
    def identity(self) -> Hashable:
        return self.kind, self.settings, self.constants


def fingerprints(program: Program, node: NpuNode) -> list[Fingerprint]:
    """In the stream's order. Transfers of constants have none, since those count with the operation that reads them."""
    constants, found = _Constants(program, node), []
    for step in steps_of(program, node):
        if isinstance(step, Operation):
            found.append(_of_operation(step, constants))
        elif isinstance(step, Dma) and step.source.region == _CONSTANTS_REGION:
            constants.add_copy(step)
        elif isinstance(step, Dma):
            found.append(Fingerprint(step, step.nbytes, step.title, (step.length, step.rows, step.planes), ()))
    return found


def _of_operation(op: Operation, constants: "_Constants") -> Fingerprint:
    operands = tuple((each.zero_point, each.scalar) for each in (*op.inputs, op.ofm))
    scale = op.scale if op.global_scale else None  # otherwise it is whatever an earlier operation left
    settings = operands, scale, op.ifm_scale, op.ifm2_scale, op.clamp, op.axes
    digests = tuple(hashlib.sha256(constants.at(span)).digest() for span in _constant_spans(op))
    packed = [constants.at(span) for span in op.channel_scales.streams] if op.channel_scales else []
    channels = tuple(
        data[start : start + RECORD_BYTES]
        for data in packed
        for start in range(0, len(data) - RECORD_BYTES + 1, RECORD_BYTES)
    )
    return Fingerprint(op, op.shape.elements, op.uncut_work, settings, digests, tuple(filter(any, channels)))


def _constant_spans(op: Operation) -> Iterator[Span]:
    yield from op.constant_reads
    if op.table and op.table.span:
        yield op.table.span
    for operand in op.inputs:
        if operand.in_memory and operand.region == _CONSTANTS_REGION:
            yield from operand.extents


class _Constants:
    """Reads them where they lie, or through the latest copy that a transfer made of them."""

    def __init__(self, program: Program, node: NpuNode) -> None:
        region = node.regions.get(_CONSTANTS_REGION)
        self._data = (program.memories[region.memory].data or b"")[region.offset :] if region else b""
        self._sources: dict[Span, int] = {}  # where each copy came from, the latest last

    def add_copy(self, transfer: Dma) -> None:
        self._sources.pop(transfer.writes[0], None)
        self._sources[transfer.writes[0]] = transfer.source.start

    def at(self, span: Span) -> bytes:
        if span.region == _CONSTANTS_REGION:
            return self._data[span.start : span.end]
        for copy, source in reversed(self._sources.items()):
            if copy.region == span.region and copy.start <= span.start < copy.end:
                return self._data[source + span.start - copy.start : source + min(span.end, copy.end) - copy.start]
        return b""
