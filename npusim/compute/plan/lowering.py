"""Turns one step into a list of calls to kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npudriver import limits
from npudriver.npus import Npu
from npusim.compute.executor import sums_too_widely
from npusim.compute.kernels.catalogue import Call, Calls, Catalogue
from npusim.compute.kernels.control import Sweep
from npusim.compute.kernels.moving import Compare, Copy
from npusim.compute.memory import Memory
from npusim.compute.output import channel_scales
from npusim.compute.plan import sums
from npusim.compute.plan.addresses import Addresses, Axis, NoKernel, aligned_zeros, never_overlap, require
from npusim.compute.plan.finishing import finished
from npusim.compute.plan.staging import Staged, bytes_to_stage, stage
from npusim.compute.plan.storing import Destination, destination
from npusim.compute.weights import WeightDecoder
from npusim.compute.windows import check_size
from npusim.ops.types import Dma, FeatureMap, Operation, Span, Tile, Work


class _Packed(NamedTuple):
    streams: list[bytes]
    weights: np.ndarray


class _Walk(NamedTuple):
    """The address for a tile's first pixel, and the bytes from there to the next row's and the next column's."""

    start: int
    row: int
    column: int


class Lowering:
    def __init__(
        self, works: Sequence[Work], npu: Npu, memory: Memory, decoder: WeightDecoder, catalogue: Catalogue
    ) -> None:
        self._npu, self._decoder, self._catalogue = npu, decoder, catalogue
        self._addresses = Addresses(memory)
        self._packed: dict[tuple, _Packed] = {}  # the stripes of a layer share their weights
        self._staging = [aligned_zeros(_most_to_stage(works, operand)) for operand in range(2)]

    def lower(self, work: Work) -> Calls | None:
        """The list refuses to run if the weights or scales in memory are no longer those of this moment.

        None if the kernels cannot do the step. Its faults are raised, though not in the words of `Executor`.
        """
        try:
            calls = self._transfer(work) if isinstance(work, Dma) else self._operation(work)
        except NoKernel:
            return None
        return self._catalogue.encoded(calls)

    def _transfer(self, dma: Dma) -> list[Call]:
        if not dma.nbytes:
            return []
        require(dma.index is None)
        source, target = dma.source, dma.target
        read, written = dma.extent(source), dma.extent(target)
        source_start = self._addresses.to_read(read) + source.start
        target_start = self._addresses.to_write(written) + target.start
        if dma.rows * dma.planes > 1:
            axes = (Axis(dma.rows, target.row_stride), Axis(dma.planes, target.plane_stride))
            require(self._addresses.are_apart(read, written) and never_overlap(dma.length, axes))
        from_source = (source_start, source.plane_stride, source.row_stride)
        to_target = (target_start, target.plane_stride, target.row_stride)
        return [Call("copy", Copy(dma.planes, dma.rows, dma.length, *from_source, *to_target))]

    def _operation(self, op: Operation) -> list[Call]:
        check_size(op)
        require(op.kind in ("conv", "depthwise", "pool", "elementwise"))
        require(op.accumulator_input == "reset" and not sums_too_widely(op))
        ofm = destination(op, self._addresses)
        calls: list[Call] = []
        if op.kind == "elementwise":
            operands = zip(op.inputs, self._staging, strict=False)
            staged = [stage(op, operand, self._addresses, buffer) for operand, buffer in operands]
            found = sums.elementwise(op, staged)
        else:
            require(op.ifm2 is None)
            padding = sums.pool_padding(op) if op.kind == "pool" else 0
            staged = [stage(op, op.ifm, self._addresses, self._staging[0], padding)]
            if op.kind == "pool":
                found = sums.pool(op, staged[0], by_reciprocal=self._npu.is_u85)
            else:
                assert op.weights
                packed = self._weights(op, op.weights.streams)
                calls += self._unchanged(op.weights.streams, packed.streams)
                found = sums.convolution(op, staged[0], packed.weights)

        scale_spans = op.channel_scales.streams if op.channel_scales else ()
        scale_streams = self._contents(scale_spans)
        calls += self._unchanged(scale_spans, scale_streams)
        stages = finished(op, found, channel_scales(op, scale_streams), self._addresses)
        encoded = self._catalogue.encoded([*stages, ofm.store])
        calls += [call for operand in staged for call in operand.calls]
        return calls + [_sweep(op, staged, encoded, ofm, tile) for tile in ofm.tiles]

    def _weights(self, op: Operation, spans: Sequence[Span]) -> _Packed:
        streams = self._contents(spans)
        key = self._decoder.key(op, streams)
        if key not in self._packed:
            self._packed[key] = _Packed(streams, sums.packed_weights(self._decoder.kernel(op, streams)))
        return self._packed[key]

    def _contents(self, spans: Sequence[Span]) -> list[bytes]:
        return [self._addresses.memory.view(span, "a stream of constants").tobytes() for span in spans]

    def _unchanged(self, spans: Sequence[Span], contents: Sequence[bytes]) -> list[Call]:
        return [
            Call(
                "compare", Compare(self._addresses.to_read(span) + span.start, np.frombuffer(data, np.uint8), len(data))
            )
            for span, data in zip(spans, contents, strict=True)
            if data
        ]


def _sweep(op: Operation, staged: Sequence[Staged], stages: Calls, ofm: Destination, tile: Tile) -> Call:
    first, second = _walk(op, op.ifm, staged[0], tile), _walk(op, op.inputs[-1], staged[-1], tile)
    output = _Walk(tile.base, ofm.row, ofm.column)
    return Call("sweep", Sweep(tile.height, tile.width, op.shape.depth, stages, *first, *second, *output))


def _walk(op: Operation, operand: FeatureMap, staged: Staged, tile: Tile) -> _Walk:
    if op.kind == "elementwise":  # a broadcast axis stands still
        row = staged.row if operand.shape.height == op.shape.height else 0
        column = staged.column if operand.shape.width == op.shape.width else 0
    else:
        row, column = staged.row * op.kernel.y.stride, staged.column * op.kernel.x.stride
    return _Walk(staged.address + tile.top * row + tile.left * column, row, column)


def _most_to_stage(works: Sequence[Work], operand: int) -> int:
    """An operand that is larger than any real one is left to `Executor`, which refuses it."""
    operations = (work for work in works if isinstance(work, Operation) and operand < len(work.inputs))
    sizes = (bytes_to_stage(op, op.inputs[operand]) for op in operations)
    return max((size for size in sizes if size <= limits.REGION_BYTES), default=0)
