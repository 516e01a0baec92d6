"""The steps that a command stream asks for, in terms that are the same on every family."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

BRICK = 16  # channels in a brick of the NHCWB16 layout
RECORD_BYTES = 10  # of one channel's bias and scale
INDEX_BYTES = 4  # of an entry in a DMA transfer's index table
UPRIGHT = (0, 1, 2)  # the axes of an OFM that is not transposed
INTERNAL = 8  # stands for the NPU's own RAM where a region number is expected

Rounding = Literal["double", "natural", "truncate", "double_asymmetric", "symmetric", "floor"]
Kind = Literal["conv", "depthwise", "pool", "elementwise", "resize"]


class Shape(NamedTuple):
    height: int
    width: int
    depth: int

    @property
    def elements(self) -> int:
        return self.height * self.width * self.depth

    def __str__(self) -> str:
        return "x".join(map(str, self))


class Span(NamedTuple):
    region: int
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length

    def overlaps(self, other: "Span") -> bool:
        return self.region == other.region and self.start < other.end and other.start < self.end


class Tile(NamedTuple):
    """A rectangle of a feature map, with the address of its first element."""

    base: int
    top: int
    left: int
    height: int
    width: int


@dataclass(frozen=True, slots=True)
class FeatureMap:
    """An operand. In the 'chain' storage, `region` is the number of a chaining buffer."""

    shape: Shape  # as stored: a broadcast axis has size 1, and a transposed OFM has its new shape
    dtype: np.dtype
    zero_point: int
    storage: Literal["memory", "chain", "scalar", "none"] = "memory"
    region: int = 0
    bricked: bool = False
    tiles: tuple[Tile, ...] = ()
    stride_y: int = 0
    stride_x: int = 0
    stride_brick: int = 0  # from one group of 16 channels to the next, in either layout
    scalar: int = 0

    @property
    def in_memory(self) -> bool:
        return self.storage == "memory"

    def extent(self, tile: Tile) -> Span:
        """From the lowest to the highest byte of a tile."""
        size = self.dtype.itemsize
        last_brick, last_lane = divmod(self.shape.depth - 1, BRICK)
        low = last_brick * self.stride_brick
        high = low + (last_lane + 1) * size
        if last_brick:  # the first brick or the last whole one may lie further out
            low = min(low, 0)
            high = max(high, BRICK * size, (last_brick - 1) * self.stride_brick + BRICK * size)
        for reach in ((tile.height - 1) * self.stride_y, (tile.width - 1) * self.stride_x):
            if reach < 0:
                low += reach
            else:
                high += reach
        return Span(self.region, tile.base + low, high - low)

    @property
    def extents(self) -> list[Span]:
        return [self.extent(tile) for tile in self.tiles]


class Window(NamedTuple):
    """The kernel along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def padded_input(self, outputs: int) -> int:
        return (outputs - 1) * self.stride + self.reach

    def position(self, output: Any, tap: Any) -> Any:
        """In the upscaled input, where that tap lies for that output. Padding lies outside it."""
        return output * self.stride + tap * self.dilation - self.pad_before


@dataclass(frozen=True, slots=True)
class Kernel:
    y: Window = Window()
    x: Window = Window()
    upscale: Literal["none", "nearest", "zeros"] = "none"
    part_kernel: bool = False
    subkernel_reach: int = 8

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps

    @property
    def is_padded(self) -> bool:
        return any((self.y.pad_before, self.y.pad_after, self.x.pad_before, self.x.pad_after))

    @property
    def upscale_factor(self) -> int:
        return 1 if self.upscale == "none" else 2

    def input_range(self, window: Window, first: int, end: int, taps: range) -> tuple[int, int]:
        """What some taps reach for the outputs from `first` up to `end`. Padding lies outside the IFM."""
        low = window.position(first, taps[0])
        last = window.position(end - 1, taps[-1])
        return low // self.upscale_factor, last // self.upscale_factor + 1

    def pieces(self, window: Window) -> list[range]:
        """The taps of each sub-kernel along one axis."""
        most_taps = self.subkernel_reach // window.dilation
        return [range(first, min(first + most_taps, window.taps)) for first in range(0, window.taps, most_taps)]


class Scale(NamedTuple):
    multiplier: int = 1
    shift: int = 0
    rounding: Rounding = "natural"
    double_round: int = 0


@dataclass(frozen=True, slots=True)
class Weights:
    streams: tuple[Span, ...]  # one a decoder, or a single one for the fast decoder
    fast: bool = False
    sparse: bool = False


class WeightLoad(NamedTuple):
    """What the busiest decoder does in one pass over an operation's weights."""

    weights: int  # padding included
    chunks: int
    size: int  # bytes
    zeros: int
    marks: np.ndarray | None = None  # chunk by chunk, if asked for: see standard_decoder.MARK


@dataclass(frozen=True, slots=True)
class ChannelScales:
    streams: tuple[Span, ...]  # one a core
    bias_bytes: int
    multiplier_bits: int


@dataclass(frozen=True, slots=True)
class Table:
    function: Literal["direct", "interpolated", "tanh", "sigmoid"]
    span: Span | None  # None for the built-in tanh and sigmoid
    first_input: int = 0  # of a direct table
    keeps_fraction: bool = False  # an interpolated table gives 7 more bits instead of rounding
    result_clamp: tuple[int, int] | None = None  # a built-in function's result is clamped, and not its input


class ResizeAxis(NamedTuple):
    """Output position i samples the input at (i * denominator + offset) / numerator."""

    numerator: int
    denominator: int
    offset: int


class Banks(NamedTuple):
    """How the stream divides the shared RAM of a U55 or U65."""

    input_end: int
    input2_start: int
    accumulator_start: int


@dataclass(frozen=True, slots=True)
class Operation:
    """One kernel operation."""

    offset: int
    kind: Kind
    mode: str  # of a pool, an elementwise operation or a resize
    shape: Shape  # of the result, before any transposition
    ifm: FeatureMap
    ofm: FeatureMap
    block: Shape
    microblock: Shape
    blockdep: int
    scale: Scale  # its multiplier and shift give way to `channel_scales`, if there are any
    clamp: tuple[int, int] | None
    table: Table | None = None
    kernel: Kernel = Kernel()
    ifm2: FeatureMap | None = None
    ifm_scale: Scale = Scale()
    ifm2_scale: Scale = Scale()
    swap_operands: bool = False
    weights: Weights | None = None  # a convolution without them takes its weights from IFM2
    channel_scales: ChannelScales | None = None
    accumulator_bits: int = 32
    accumulator_input: Literal["reset", "keep", "ifm2"] = "reset"
    cores: int = 1
    banks: Banks | None = None
    axes: tuple[int, int, int] = UPRIGHT  # the OFM is stored with its axes in this order
    reversed_axis: int | None = None
    resize: tuple[ResizeAxis, ResizeAxis] | None = None

    @property
    def uncut_work(self) -> Hashable:
        """What stays the same however a layer is cut into stripes and slices."""
        windows = tuple((axis.taps, axis.dilation) for axis in (self.kernel.y, self.kernel.x))
        summed_depth = self.sums_over_depth and self.ifm.shape.depth
        return self.title, windows, self.kernel.x.stride, summed_depth, self.ofm.dtype.itemsize

    @property
    def title(self) -> str:
        if self.kind == "conv" and self.weights is None:
            return "matmul"
        return self.mode if self.kind == "elementwise" else f"{self.mode}_{self.kind}".lstrip("_")

    @property
    def global_scale(self) -> bool:
        return self.channel_scales is None

    @property
    def sums_over_depth(self) -> bool:
        return self.kind == "conv" or self.mode == "reduce_sum"

    @property
    def macs(self) -> int:
        """Multiplications by a weight that the result needs."""
        if self.kind not in ("conv", "depthwise"):
            return 0
        return self.shape.elements * self.kernel.taps * (self.ifm.shape.depth if self.kind == "conv" else 1)

    @property
    def inputs(self) -> list[FeatureMap]:
        return [self.ifm] if self.ifm2 is None else [self.ifm, self.ifm2]

    @property
    def constant_reads(self) -> list[Span]:
        groups = (self.weights, self.channel_scales)
        return [span for group in groups if group for span in group.streams if span.length]

    @property
    def reads(self) -> list[Span]:
        table = [self.table.span] if self.table and self.table.span else []
        return [span for operand in self.inputs for span in operand.extents] + self.constant_reads + table

    @property
    def writes(self) -> list[Span]:
        return self.ofm.extents


class DmaSide(NamedTuple):
    region: int
    start: int
    row_stride: int
    plane_stride: int
    indexed: bool = False  # the row number comes from the index table


class DmaIndex(NamedTuple):
    """A table of 32-bit row numbers."""

    region: int
    start: int
    plane_stride: int
    largest: int


@dataclass(frozen=True, slots=True)
class Dma:
    """A copy of `planes` x `rows` runs of `length` bytes."""

    offset: int
    source: DmaSide
    target: DmaSide
    length: int
    rows: int = 1
    planes: int = 1
    index: DmaIndex | None = None

    title = "dma"

    @property
    def nbytes(self) -> int:
        return self.length * self.rows * self.planes

    def rows_of(self, side: DmaSide) -> int:
        """An indexed side has every row that an index may name."""
        return self.index.largest + 1 if self.index and side.indexed else self.rows

    def extent(self, side: DmaSide) -> Span:
        reaches = ((self.rows_of(side) - 1) * side.row_stride, (self.planes - 1) * side.plane_stride)
        return Span(
            side.region, side.start + sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + self.length
        )

    @property
    def reads(self) -> list[Span]:
        if self.index is None:
            return [self.extent(self.source)]
        length = (self.planes - 1) * self.index.plane_stride + INDEX_BYTES * self.rows
        return [self.extent(self.source), Span(self.index.region, self.index.start, length)]

    @property
    def writes(self) -> list[Span]:
        return [self.extent(self.target)]


@dataclass(frozen=True, slots=True)
class Control:
    """A command that steers the sequencer. `value` is a wait's count, an interrupt's mask or a branch's target."""

    offset: int
    action: Literal["stop", "irq", "dma_wait", "kernel_wait", "pmu_mask", "branch"]
    value: int


Work = Operation | Dma
Step = Operation | Dma | Control
