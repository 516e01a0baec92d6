"""The very bytes that each operation and transfer touches, whatever its strides, bricks and tiles."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from npudriver import limits
from npudriver.program import NpuNode, Program
from npusim.debug.checks.banks import workspace_bytes
from npusim.debug.checks.byte_set import ByteSet, Grid
from npusim.hw.memory.patterns import Box
from npusim.ops.types import BRICK, INDEX_BYTES, INTERNAL, Dma, DmaSide, FeatureMap, Operation, Span, Work

TABLE, WORKSPACE = "lookup table", "buffers"
INTERNAL_MEMORY = -1


class Access(NamedTuple):
    """Addresses count from the start of the memory, which several regions may share."""

    what: str
    writes: bool
    region: int
    memory: int | None  # None if the region is not mapped
    base: int
    addresses: ByteSet
    certain: bool = True  # an indexed transfer touches only some of these

    def shared_with(self, other: "Access") -> ByteSet | None:
        return self.addresses & other.addresses if self.memory == other.memory and self.memory is not None else None

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"

    @property
    def where(self) -> str:
        return "the NPU's internal RAM" if self.region == INTERNAL else f"region {self.region}"

    def describe(self, part: ByteSet) -> str:
        return f"{part.nbytes:,} bytes in {part.low - self.base:#x}..{part.high - self.base:#x} of {self.where}"


class Footprints:
    def __init__(self, program: Program, node: NpuNode) -> None:
        self._npu, self._regions, self._runs = program.npu, node.regions, 0

    def of(self, work: Work) -> list[Access]:
        """Reads, then writes."""
        accesses = self._of_transfer(work) if isinstance(work, Dma) else self._of_operation(work)
        return [access for access in accesses if access.addresses]

    def feature_map(self, what: str, operand: FeatureMap, box: Box | None = None) -> Access:
        height, width, depth = operand.shape
        grids = _grids(operand, box or Box(0, height, 0, width, 0, depth))
        return self._access(what, what == "OFM", operand.region, grids)

    def span(self, what: str, span: Span, writes: bool = False) -> Access:
        return self._access(what, writes, span.region, [Grid(span.start, span.length)])

    def spend(self, runs: int) -> None:
        """Counts work, so that an absurd stream is refused rather than waited for."""
        self._runs += runs
        limits.require_within(self._runs, limits.CHECKED_RUNS, "the number of separate runs of bytes to check")

    def _access(self, what: str, writes: bool, region: int, grids: Iterable[Grid]) -> Access:
        memory, base = (INTERNAL_MEMORY, 0) if region == INTERNAL else self._regions.get(region, (None, 0))
        simple = [grid.simplified() for grid in grids]
        runs = sum(math.prod(count for count, _ in grid.axes) for grid in simple)
        limits.require_within(runs, limits.BLOCKS, f"the number of separate runs of bytes in one {what}")
        self.spend(runs)
        return Access(what, writes, region, memory, base, ByteSet.of(simple).moved(base))

    def _of_operation(self, op: Operation) -> Iterator[Access]:
        for what, operand in zip(("IFM", "IFM2"), op.inputs, strict=False):
            yield self.feature_map(what, operand)
        for what, group in (("weights", op.weights), ("scales", op.channel_scales)):
            for span in group.streams if group else ():
                yield self.span(what, span)
        if op.table and op.table.span:
            yield self.span(TABLE, op.table.span)
        yield self.feature_map("OFM", op.ofm)
        yield self.span(WORKSPACE, Span(INTERNAL, 0, workspace_bytes(op, self._npu)), writes=True)

    def _of_transfer(self, dma: Dma) -> Iterator[Access]:
        def side(what: str, end: DmaSide, writes: bool) -> Access:
            rows = dma.rows_of(end)
            grid = Grid(end.start, dma.length, ((rows, end.row_stride), (dma.planes, end.plane_stride)))
            if end.indexed and rows > limits.BLOCKS:
                grid = Grid(*dma.extent(end)[1:])
            return self._access(what, writes, end.region, [grid])._replace(certain=not end.indexed)

        yield side("DMA source", dma.source, False)
        if dma.index:
            table = Grid(dma.index.start, INDEX_BYTES * dma.rows, ((dma.planes, dma.index.plane_stride),))
            yield self._access("DMA index table", False, dma.index.region, [table])
        yield side("DMA target", dma.target, True)


def _grids(operand: FeatureMap, box: Box) -> Iterator[Grid]:
    size, front, back = operand.dtype.itemsize, box.front, min(box.back, operand.shape.depth)
    whole_from = min(back, front + -front % BRICK)
    whole_to = max(whole_from, back - back % BRICK)
    for tile in operand.tiles:
        top, left = max(box.top - tile.top, 0), max(box.left - tile.left, 0)
        rows, columns = min(box.bottom - tile.top, tile.height) - top, min(box.right - tile.left, tile.width) - left
        corner = tile.base + top * operand.stride_y + left * operand.stride_x
        for first, end in ((front, whole_from), (whole_from, whole_to), (whole_to, back)):
            if first < end:
                brick, lane = divmod(first, BRICK)
                bricks = (max(1, (end - first) // BRICK), operand.stride_brick)
                axes = ((rows, operand.stride_y), (columns, operand.stride_x), bricks)
                yield Grid(corner + brick * operand.stride_brick + lane * size, min(end - first, BRICK) * size, axes)
