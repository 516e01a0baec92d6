"""Convolutions built by hand around Vela's weight encoder, to reach blocks, tiles and banks that Vela seldom picks."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ethosu.vela import api

from npudriver.npus import BANK_BYTES
from npusim.ops.types import BRICK, Shape, Window
from npusim.support.arithmetic import ceil_div, round_up
from rtl_tb.support.networks import NPU
from tests.streams import Map, Stream

BANKS, FIRST_INPUT_BANK = 16, 2
_SLICE_DEPTHS = {"depth_first": 32, "part_kernel": 16}
_SUBKERNEL_REACH = 8


class Layer(NamedTuple):
    order: str  # depth_first, part_kernel or depthwise
    shape: tuple[int, int, int]  # of the result
    block: tuple[int, int, int]
    inputs: int = 0  # channels, unless it is depthwise
    y: Window = Window()
    x: Window = Window()
    ifm: str = "nhwc"  # a layout, then any of: tiled, gapped (as part of a deeper tensor), unaligned
    ofm: str = "nhwc"
    spare_banks: tuple[int, int] = (0, 0)  # of input and accumulators: an odd number makes the slots share one
    rounding: str = "double"

    @property
    def ifm_shape(self):
        windows = zip((self.y, self.x), self.shape[:2], strict=True)
        sizes = (window.padded_input(size) - window.pad_before - window.pad_after for window, size in windows)
        return Shape(*sizes, self.shape[2] if self.order == "depthwise" else self.inputs)

    @property
    def walk_registers(self):
        """Those that give the weight order, the windows and the block."""
        stride = {"weight_order": "part_kernel" if self.order == "part_kernel" else "depth_first"}
        for axis, window in (("y", self.y), ("x", self.x)):
            high, low = divmod(window.stride - 1, 2)
            stride |= {f"stride_{axis}_high": high, f"stride_{axis}_low": low, f"dilate_{axis}": window.dilation - 1}
        y, x = self.y, self.x
        pads = {"TOP": y.pad_before, "BOTTOM": y.pad_after, "LEFT": x.pad_before, "RIGHT": x.pad_after}
        registers = {"KERNEL_STRIDE": stride} | {f"IFM_PAD_{side}": size for side, size in pads.items()}
        return registers | {f"OFM_BLK_{axis.upper()}_M1": n - 1 for axis, n in Shape(*self.block)._asdict().items()}

    @property
    def banks(self):
        """IFM_IB_END and AB_START."""
        windows = zip((self.y, self.x), self.block[:2], strict=True)
        pixels = math.prod((size - 1) * each.stride + min(each.reach, _SUBKERNEL_REACH) for each, size in windows)
        depth = min(self.ifm_shape.depth, _SLICE_DEPTHS.get(self.order, self.block[2]))
        sizes = (pixels * round_up(depth, 8), 4 * math.prod(self.block))
        inputs, sums = (2 * ceil_div(n, BANK_BYTES) + spare for n, spare in zip(sizes, self.spare_banks, strict=True))
        return FIRST_INPUT_BANK + inputs, BANKS - sums


class Operand(NamedTuple):
    where: Map
    registers: dict  # without the IFM_ or OFM_ of their names
    layout: str

    def named(self, prefix, **precision):
        registers = self.registers | {"PRECISION": {"layout": self.layout, **precision}}
        return {f"{prefix}_{name}": value for name, value in registers.items()}


class LayerStream(Stream):
    def __init__(self, random):
        super().__init__(NPU)
        self._random = random

    def emit(self, mnemonic, **fields):
        if mnemonic != "SET_OFM_SCALE":  # unused with per-channel scales, and outside the core's subset
            super().emit(mnemonic, **fields)

    def simulator(self, **options):
        return super().simulator(Path(), system="rtl-core", **options)

    def layer(self, layer, ifm=None, **registers):
        """Returns its OFM, which can be the `ifm` of another. Without one, nothing holds it back but `BLOCKDEP`."""
        ifm, ofm = ifm or self._operand(layer.ifm_shape, layer.ifm), self._operand(layer.shape, layer.ofm, blank=True)
        (y, x), (input_end, accumulator_start) = (layer.y, layer.x), layer.banks
        usual = ifm.named("IFM") | ofm.named("OFM", rounding=layer.rounding) | layer.walk_registers
        usual |= {"IFM_IB_END": input_end, "AB_START": accumulator_start}
        usual |= {"ACTIVATION_MIN": self._random.integers(-128, -100) % (1 << 16), "ACTIVATION_MAX": 120}
        usual = {name: value if isinstance(value, dict) else int(value) for name, value in usual.items()}
        weights, records = self._constants(layer)
        is_depthwise = layer.order == "depthwise"
        self.conv(ifm.where, weights, ofm.where, (y.reach, x.reach), records, is_depthwise, **usual | registers)
        return ofm

    def _constants(self, layer):
        """The scales are such that few results are clamped."""
        random, is_depthwise = self._random, layer.order == "depthwise"
        weights = random.integers(-127, 128, (layer.shape[2], layer.y.taps, layer.x.taps, layer.inputs or 1), np.int16)
        order = api.NpuBlockTraversal["PART_KERNEL_FIRST" if layer.order == "part_kernel" else "DEPTH_FIRST"]
        dilation, npu = (layer.x.dilation, layer.y.dilation), api.NpuAccelerator.Ethos_U55_32
        stream = api.npu_encode_weights(npu, weights, dilation, 8, layer.block[2], is_depthwise, order)
        shift = 38 + round(math.log2(weights[0].size) / 2)
        records = b"".join(
            api.npu_encode_bias(random.integers(-4000, 4000), int(random.integers(1 << 30, 1 << 31)), shift)
            for _ in weights
        )
        return stream, records + bytes(-len(records) % 16)

    def _operand(self, shape, style, blank=False):
        """The core writes zeros to pad a brick, and the model nothing, so a bricked result starts as zeros."""
        random, (height, width, depth), (layout, *traits) = self._random, shape, style.split()
        bricked, gap = layout == "nhcwb16", "gapped" in traits
        pixel = BRICK if bricked else depth + 5 * gap
        row = width * pixel * (ceil_div(depth, BRICK) + gap if bricked else 1)
        registers = {"STRIDE_Y": row, "STRIDE_X": pixel, "STRIDE_C": width * BRICK}
        for tile in range(4 if "tiled" in traits else 1):
            memory = random.integers(-128, 128, height * row + 8, np.int8) * (not (blank and bricked))
            registers[f"BASE{tile}"] = self.tensor(memory).address + random.integers(1, 8) * ("unaligned" in traits)
        if "tiled" in traits:
            sizes = {"HEIGHT0_M1": height, "HEIGHT1_M1": height, "WIDTH0_M1": width}
            registers |= {name: random.integers(max(size - 1, 1)) for name, size in sizes.items()}
        where = self.empty((0, 0, 0), "int8", int(random.integers(-40, 40)))._replace(shape=tuple(shape))
        return Operand(where, registers, layout)


def random_layer(random, most_cycles):
    """One that fits the banks, and whose result has no more than about that much work."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def window():
        taps, dilation = pick(1, 1, 2, 3, 3, 5, 9), pick(1, 1, 2)
        pads = (int(random.integers((taps - 1) * dilation // 2 + 1)) for _ in range(2))
        return Window(taps, pick(1, 1, 2, 3), dilation, *pads)

    def style():
        traits = (trait for trait in ("tiled", "gapped", "unaligned") if random.random() < 0.35)
        return " ".join([pick("nhwc", "nhcwb16"), *traits])

    while True:
        order = pick("depth_first", "part_kernel", "depthwise")
        height, width, depth, inputs = random.integers(1, [7, 9, pick(9, 50), pick(9, 40, 80)]).tolist()
        block_depth = pick(16, 32, round_up(depth, 8))
        block = (*random.integers(1, [height + 2, width + 2]).tolist(), block_depth)
        spare, rounding = (pick(0, 1), pick(0, 1)), pick("double", "truncate", "natural")
        inputs *= order != "depthwise"
        layer = Layer(
            order, (height, width, depth), block, inputs, window(), window(), style(), style(), spare, rounding
        )
        phases = layer.y.taps * layer.x.taps * (4 * ceil_div(inputs, 32) or 1)
        places = ceil_div(height, block[0]) * ceil_div(width, block[1])
        work = max(phases, 4) * ceil_div(depth, 4) * max(height * width, 4 * places)
        if layer.banks[0] <= layer.banks[1] and work <= most_cycles:
            return layer
