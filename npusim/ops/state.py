"""The registers that SET_ commands write, and the parts of an operation that all families encode alike."""

from collections.abc import Container, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from npudriver import limits
from npudriver.errors import Fault
from npudriver.isa.commands import Command
from npudriver.isa.stream import command_set
from npudriver.npus import Npu
from npusim.ops.types import BRICK, FeatureMap, Kernel, Shape, Span, Tile, Window
from npusim.support.arithmetic import ceil_div

Fields = Mapping[str, Any]  # of one command, by name


@lru_cache(maxsize=4096)  # a stream repeats most of its commands
def defined_fields(command: Command, operand: int) -> Fields:
    """The fields of an operand. A bit or a value that has no meaning is a parse error."""
    if reserved_bits := operand & ~command.defined_bits:
        raise Fault(f"{command.name} sets the reserved bits {reserved_bits:#x}")
    fields = {}
    for field in command.fields:
        value = fields[field.name] = field.extract(operand)
        if field.meanings and isinstance(value, int):
            raise Fault(f"{command.name} has the undefined {field.name} {value}")
    return fields


@cache
def _reset_values(npu: Npu) -> dict[str, Fields]:
    return {command.register: command.unpack(0) for command in command_set(npu).by_name.values()}


@cache
def _dtype(precision: str, is_signed: int) -> np.dtype:
    """`precision` is a word such as 'b16'."""
    return np.dtype(f"{'i' if is_signed else 'u'}{int(precision[1:]) // 8}")


def as_type(value: int, dtype: np.dtype) -> int:
    """A 16-bit register is signed when its tensor is."""
    return value - (1 << 16) if dtype.kind == "i" and value >> 15 else value


class State:
    def __init__(self, npu: Npu) -> None:
        self.npu = npu
        self._registers = dict(_reset_values(npu))
        self._half_of_addresses = 1 << (npu.family.address_bits - 1)

    def set(self, command: Command, operand: int) -> None:
        self._registers[command.register] = defined_fields(command, operand)

    def __getitem__(self, register: str) -> Fields:
        return self._registers[register]

    def require(self, register: str, where: str, **modelled: Container[int | str]) -> None:
        """Refuses a field of the register that holds none of the values given for it."""
        for field, values in modelled.items():
            if (value := self[register][field]) not in values:
                raise Fault(f"SET_{register} {field}={value} is not modelled {where}")

    def value(self, register: str) -> int:
        return self._registers[register]["value"]

    def count(self, register: str) -> int:
        return self._registers[f"{register}_M1"]["value"] + 1

    def region(self, owner: str) -> int:
        return self._registers[f"{owner}_REGION"]["region"]

    def address(self, register: str) -> int:
        """An offset or a stride. Addresses wrap, so the upper half of their range counts backwards."""
        half = self._half_of_addresses
        (value,) = self._registers[register].values()
        return (value + half) % (2 * half) - half

    def shape(self, prefix: str) -> Shape:
        return Shape(self.count(f"{prefix}_HEIGHT"), self.count(f"{prefix}_WIDTH"), self.count(f"{prefix}_DEPTH"))

    def dtype(self, operand: str) -> np.dtype:
        precision = self[f"{operand}_PRECISION"]
        if precision["precision"] == "b64" and not self.npu.is_u85:
            raise Fault(f"SET_{operand}_PRECISION asks for 64-bit precision, which {self.npu.name} lacks")
        return _dtype(precision["precision"], precision["signed"])

    def zero_point(self, operand: str) -> int:
        return as_type(self.value(f"{operand}_ZERO_POINT"), self.dtype(operand))

    def clamp(self, dtype: np.dtype) -> tuple[int, int]:
        return as_type(self.value("ACTIVATION_MIN"), dtype), as_type(self.value("ACTIVATION_MAX"), dtype)

    def streams(self, owner: str, count: int) -> tuple[Span, ...]:
        names = [f"{owner}{index or ''}" for index in range(count)]
        return tuple(Span(self.region(owner), self.address(f"{n}_BASE"), self.value(f"{n}_LENGTH")) for n in names)

    def broadcast(self, operand: str, shape: Shape) -> Shape:
        axes = self[f"{operand}_BROADCAST"]
        return Shape(*(1 if axes[axis] else size for axis, size in zip(Shape._fields, shape, strict=True)))

    def kernel(self) -> Kernel:
        stride = self["KERNEL_STRIDE"]
        area = self.count("KERNEL_HEIGHT") * self.count("KERNEL_WIDTH")
        limits.require_within(area, limits.KERNEL_TAPS, "the kernel's height times its width")

        def window(axis: str, size: str, before: str, after: str) -> Window:
            dilation = stride[f"dilate_{axis}"] + 1
            return Window(
                (self.count(size) - 1) // dilation + 1,
                1 + stride[f"stride_{axis}_low"] + 2 * stride[f"stride_{axis}_high"],
                dilation,
                self.value(before),
                self.value(after),
            )

        return Kernel(
            window("y", "KERNEL_HEIGHT", "IFM_PAD_TOP", "IFM_PAD_BOTTOM"),
            window("x", "KERNEL_WIDTH", "IFM_PAD_LEFT", "IFM_PAD_RIGHT"),
            self["IFM_UPSCALE"]["mode"],
            stride["weight_order"] == "part_kernel",
            8 if stride["decomposition"] == "d8x8" else 4,
        )

    def ifm_shape(self, kernel: Kernel, result: Shape, sums_over_depth: bool) -> Shape:
        """No register gives the IFM's height or width: they follow from the result and the kernel."""

        def extent(window: Window, outputs: int) -> int:
            upscaled = window.padded_input(outputs) - window.pad_before - window.pad_after
            return max(0, ceil_div(upscaled, kernel.upscale_factor))

        height = extent(kernel.y, result.height)
        width = extent(kernel.x, result.width)
        return Shape(height, width, self.count("IFM_DEPTH") if sums_over_depth else result.depth)

    def feature_map(self, operand: str, shape: Shape, three_rows: bool = False) -> FeatureMap:
        """An operand in memory. It has up to four tiles in a square, or three above each other."""
        if shape.elements > limits.TENSOR_ELEMENTS:  # or the words would cost more than the check
            what = f"the number of elements in the {shape} {operand}"
            limits.require_within(shape.elements, limits.TENSOR_ELEMENTS, what)
        dtype = self.dtype(operand)
        height0, height1, width0 = (self.count(f"{operand}_{size}") for size in ("HEIGHT0", "HEIGHT1", "WIDTH0"))
        if three_rows:  # HEIGHT1 then counts from the top of the first tile
            corners = [(0, 0, min(height0, height1), shape.width), (height0, 0, height1, shape.width)]
            corners.append((height1, 0, shape.height, shape.width))
        else:
            corners = [(0, 0, height0, width0), (0, width0, height1, shape.width)]
            corners += [(height0, 0, shape.height, width0), (height1, width0, shape.height, shape.width)]
        tiles = tuple(
            Tile(self.address(f"{operand}_BASE{index}"), top, left, height, width)
            for index, (top, left, bottom, right) in enumerate(corners)
            if (height := min(bottom, shape.height) - top) > 0 and (width := min(right, shape.width) - left) > 0
        )
        bricked = self[f"{operand}_PRECISION"]["layout"] == "nhcwb16"
        brick_bytes = BRICK * dtype.itemsize
        return FeatureMap(
            shape,
            dtype,
            self.zero_point(operand),
            region=self.region(operand),
            bricked=bricked,
            tiles=tiles,
            stride_y=self.address(f"{operand}_STRIDE_Y"),
            stride_x=brick_bytes if bricked else self.address(f"{operand}_STRIDE_X"),
            stride_brick=self.address(f"{operand}_STRIDE_C") if bricked else brick_bytes,
        )
