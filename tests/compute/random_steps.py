"""Random steps with their memory, in more shapes, layouts and settings than any compiler would choose."""

import random
from dataclasses import replace
from typing import get_args

import numpy as np
from ethosu import mlw_codec

from npudriver.npus import npu_named
from npusim.compute.weight_order import order_of
from npusim.ops.types import (
    BRICK,
    INTERNAL,
    ChannelScales,
    Dma,
    DmaSide,
    FeatureMap,
    Kernel,
    Operation,
    Rounding,
    Scale,
    Shape,
    Span,
    Table,
    Tile,
    Weights,
    Window,
)

CONSTANTS, ARENA = 0, 1
NARROW_TYPES = ("int8", "int8", "uint8", "int16", "uint16")
TYPES = (*NARROW_TYPES, "int32", "int32", "uint32")
BINARY = ("add", "sub", "mul", "min", "max", "shl", "shr", "xor")


class RandomSteps:
    def __init__(self, seed):
        self.rng, self.values = random.Random(seed), np.random.default_rng(seed)
        self.npu = npu_named(self.rng.choice(("u55-128", "u85-256")))
        self.constants, self.arena_bytes = bytearray(16), 16
        self.steps = []
        for _ in range(self.rng.randint(1, 3)):
            self.rng.choice((self.convolution, self.convolution, self.pool, self.elementwise, self.chain, self.dma))()

    def regions(self):
        """Extreme bytes are common, because they make the largest sums."""
        arena = self.values.integers(0, 256, self.arena_bytes, np.uint8)
        if self.rng.random() < 0.3:
            arena = self.values.choice(np.uint8(self.rng.choices([0, 0x7F, 0x80, 0xFF], k=2)), self.arena_bytes)
        internal = self.values.integers(0, 256, self.npu.internal_bytes, np.uint8)
        return {CONSTANTS: np.frombuffer(self.constants, np.uint8), ARENA: arena, INTERNAL: internal}

    def convolution(self):
        rng, kind = self.rng, self.rng.choice(("conv", "depthwise"))
        shape, kernel = self.shape(), self.kernel(dilation=2)
        depth = rng.choice((1, 3, 8, 17, 40, 300)) if kind == "conv" else shape.depth
        op = self.operation(kind, "", shape, self.window_input(shape, kernel, depth, NARROW_TYPES), kernel=kernel)
        order = order_of(op, self.npu)
        largest = rng.choice((1, 127, 255))
        weights = self.values.integers(rng.choice((-largest, largest - 1)), largest + 1, order.count(order.lanes[0]))
        op = replace(op, weights=Weights((self.constant(mlw_codec.encode(weights.tolist())),)))
        if rng.random() < 0.8:
            records = b"".join(self.record() for _ in range(shape.depth))
            op = replace(op, channel_scales=ChannelScales((self.constant(records),), 5, 32))
        self.steps.append(op)

    def pool(self):
        mode = self.rng.choice(("max", "min", "sum", "average", "reduce_sum"))
        shape, kernel = self.shape(), self.kernel(dilation=1)
        ifm = self.window_input(shape, kernel, shape.depth, TYPES)
        shape = shape._replace(depth=1) if mode == "reduce_sum" else shape
        self.steps.append(self.operation("pool", mode, shape, ifm, kernel=kernel))

    def elementwise(self, ifm=None):
        rng, shape = self.rng, ifm.shape if ifm else self.shape()
        mode = rng.choice((*BINARY, "abs", "clz"))
        ifm = ifm or self.operand(shape)
        ifm2 = self.operand(shape) if mode in BINARY else None
        scales = {name: self.scale() if rng.random() < 0.4 else Scale() for name in ("ifm_scale", "ifm2_scale")}
        swaps = rng.random() < 0.5
        self.steps.append(self.operation("elementwise", mode, shape, ifm, ifm2=ifm2, swap_operands=swaps, **scales))

    def chain(self):
        self.rng.choice((self.convolution, self.elementwise))()
        first = self.steps.pop()
        chained = FeatureMap(first.ofm.shape, first.ofm.dtype, first.ofm.zero_point, "chain", self.rng.randrange(3))
        self.steps.append(replace(first, ofm=chained))
        self.elementwise(replace(chained, dtype=np.dtype(self.rng.choice(TYPES))) if self.rarely() else chained)

    def dma(self):
        rng = self.rng
        length, rows, planes = rng.randint(1, 70), rng.randint(1, 3), rng.randint(1, 2)

        def side():
            row = rng.randint(0, length) if self.rarely() else length + rng.randint(0, 9)
            return DmaSide(ARENA, self.place(planes * rows * (row + length)), row, rows * row)

        self.steps.append(Dma(len(self.steps), side(), side(), length, rows, planes))

    def operation(self, kind, mode, shape, ifm, **others):
        rng, axes = self.rng, (0, 1, 2)
        if self.rarely():
            others["axes"] = axes = tuple(rng.sample(axes, 3))
        if self.rarely():
            others["reversed_axis"] = rng.randrange(3)
        ofm = self.feature_map(Shape(*(shape[axis] for axis in axes)), TYPES)
        limits = np.iinfo(ofm.dtype if ofm.dtype.itemsize < 4 else np.int32)
        clamp = rng.choice((None, (limits.min, limits.max), (limits.min, limits.max), (rng.randint(-9, 9), 100)))
        table = None
        if rng.random() < 0.15:
            clamp, table = (-128, 127), Table("direct", Span(INTERNAL, 256, 256 * ofm.dtype.itemsize), -128)
        block, microblock = Shape(4, 4, rng.choice((8, 16, 48))), Shape(2, 2, 8)
        scale = self.scale() if rng.random() < 0.7 else Scale(rounding=self.scale().rounding)
        op = Operation(
            len(self.steps), kind, mode, shape, ifm, ofm, block, microblock, 0, scale, clamp, table, **others
        )
        return replace(op, accumulator_bits=rng.choice((32, 32, 40)))

    def rarely(self):
        return self.rng.random() < 0.1

    def shape(self):
        return Shape(self.rng.randint(1, 9), self.rng.randint(1, 9), self.rng.choice((1, 2, 7, 16, 17, 32, 45)))

    def kernel(self, dilation):
        rng = self.rng

        def window():
            taps = rng.choice((1, 1, 2, 3))
            before = rng.randrange(taps)
            return Window(taps, rng.randint(1, 3), rng.randint(1, dilation), before, rng.randrange(taps - before))

        upscale = rng.choice(("none", "none", "none", "nearest", "zeros"))
        return Kernel(window(), window(), upscale, part_kernel=rng.random() < 0.5)

    def scale(self):
        rng = self.rng
        bits = rng.choice((1, 15, 31, 31, 32))
        shift = rng.randrange(64) if self.rarely() else bits + rng.randint(-1, 12)
        return Scale(rng.getrandbits(bits), shift, rng.choice(get_args(Rounding)), rng.choice((0, 0, 15, 30)))

    def record(self):
        scale, bits = self.scale(), 32 if self.rng.random() < 0.01 else 14
        bias = self.rng.getrandbits(bits) - (1 << bits - 1)
        return (
            bias.to_bytes(5, "little", signed=True)
            + (scale.multiplier >> 1).to_bytes(4, "little")
            + bytes([scale.shift])
        )

    def window_input(self, shape, kernel, depth, types):
        axes = ((kernel.y, shape.height), (kernel.x, shape.width))
        height, width = (axis.padded_input(size) - axis.pad_before - axis.pad_after for axis, size in axes)
        return self.feature_map(Shape(*(-(-size // kernel.upscale_factor) for size in (height, width)), depth), types)

    def operand(self, shape):
        if self.rarely():
            return FeatureMap(
                Shape(1, 1, 1), np.dtype(self.rng.choice(TYPES)), 3, "scalar", scalar=self.rng.getrandbits(32)
            )
        return self.feature_map(Shape(*(1 if self.rarely() else size for size in shape)), TYPES)

    def feature_map(self, shape, types):
        rng, dtype = self.rng, np.dtype(self.rng.choice(types))
        is_bricked, brick = rng.random() < 0.5, BRICK * dtype.itemsize
        column = brick if is_bricked else (shape.depth + rng.choice((0, 0, 3))) * dtype.itemsize
        row = shape.width * column * (-(-shape.depth // BRICK) if is_bricked else 1)
        stride_y = rng.choice((-row, row // 2)) if self.rarely() else row
        top, left = (rng.randint(1, size) if rng.random() < 0.3 else size for size in shape[:2])
        tiles = tuple(
            Tile(self.place((height + 1) * row) + (height - 1) * max(-stride_y, 0), y, x, height, width)
            for y, height in ((0, top), (top, shape.height - top))
            for x, width in ((0, left), (left, shape.width - left))
            if height and width
        )
        has_zero_point = dtype.itemsize == 1 or self.rarely()
        zero_point = rng.randint(-128, 127) + 128 * (dtype.kind == "u") if has_zero_point else 0
        stride_brick = shape.width * brick if is_bricked else brick
        return FeatureMap(shape, dtype, zero_point, "memory", ARENA, is_bricked, tiles, stride_y, column, stride_brick)

    def place(self, nbytes):
        """Some lie over earlier ones."""
        start = self.rng.randrange(self.arena_bytes) if self.rng.random() < 0.25 else self.arena_bytes
        self.arena_bytes = max(self.arena_bytes, start + nbytes)
        return start

    def constant(self, data):
        self.constants += data
        return Span(CONSTANTS, len(self.constants) - len(data), len(data))
