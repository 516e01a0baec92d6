"""What the command sets of all three families share.

A command is a 16-bit code and a 16-bit parameter, then a 32-bit payload if the code has `HAS_PAYLOAD` set.
Fields are numbered within the operand: the parameter alone, or the payload with the parameter above it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from npudriver.isa.fields import Field, Layout, choice, flag

KERNEL_COMMANDS = ("OP_CONV", "OP_DEPTHWISE", "OP_POOL", "OP_ELEMENTWISE", "OP_RESIZE")
HAS_PAYLOAD = 0x4000
PARAMETER = 32  # where the parameter starts in the operand of a command with a payload


@dataclass(frozen=True, eq=False)
class Command(Layout):
    code: int

    @cached_property
    def size(self) -> int:
        return 8 if self.code & HAS_PAYLOAD else 4

    @cached_property
    def is_action(self) -> bool:
        """An OP_ command. All others set the register that they name."""
        return self.name.startswith("OP_")

    @cached_property
    def register(self) -> str:
        return self.name.removeprefix("SET_")


class CommandSet:
    def __init__(self, name: str, commands: Iterable[Command]) -> None:
        self.name = name
        self.by_code = {command.code: command for command in commands}
        self.by_name = {command.name: command for command in self.by_code.values()}


def short(opcode: int, name: str, *fields: Field) -> Command:
    return Command(name, fields, opcode)


def long(opcode: int, name: str, *fields: Field) -> Command:
    return Command(name, fields, opcode | HAS_PAYLOAD)


def value(width: int, signed: bool = False) -> Field:
    return Field("value", 0, width, signed=signed)


# Hardware keeps 32 or 40 of these bits. Vela extends the sign of a negative stride into the rest.
ADDRESS, STRIDE = Field("address", 0, 48), Field("bytes", 0, 48)
REGION = Field("region", 0, 3)
SIGNED = flag("signed", 0)
LAYOUT = choice("layout", 6, 2, "nhwc", "nhcwb16")
GLOBAL_SCALE = flag("global_scale", 8)
INTERNAL = flag("internal", 8)
DIMENSIONS = choice("dimensions", 9, 2, "1d", "2d", "3d")
SHIFT = Field("shift", PARAMETER, 6)
ELEMENTWISE_MODES = ("mul", "add", "sub", "min", "max", "lrelu", "abs", "clz", "shr", "shl")


def precision(low_bit: int) -> Field:
    return choice("precision", low_bit, 2, "b8", "b16", "b32", "b64")


def _feature_map(name: str, short_base: int, long_base: int, zero_point: int) -> Iterator[Command]:
    yield short(short_base + zero_point, f"SET_{name}_ZERO_POINT", value(16))
    yield short(short_base + 0xA, f"SET_{name}_WIDTH0_M1", value(16))
    yield short(short_base + 0xB, f"SET_{name}_HEIGHT0_M1", value(16))
    yield short(short_base + 0xC, f"SET_{name}_HEIGHT1_M1", value(16))
    yield short(short_base + 0xF, f"SET_{name}_REGION", REGION)
    for index, register in enumerate(("BASE0", "BASE1", "BASE2", "BASE3", "STRIDE_X", "STRIDE_Y", "STRIDE_C")):
        yield long(long_base + index, f"SET_{name}_{register}", STRIDE if "STRIDE" in register else ADDRESS)


def stream_registers(opcode: int, name: str, length_bits: int = 32) -> tuple[Command, Command]:
    return long(opcode, f"SET_{name}_BASE", ADDRESS), long(opcode + 1, f"SET_{name}_LENGTH", value(length_bits))


SHARED = (
    short(0x000, "OP_STOP", Field("mask", 0, 16)),
    short(0x001, "OP_IRQ", Field("mask", 0, 16)),
    short(0x003, "OP_DEPTHWISE"),
    short(0x010, "OP_DMA_START"),
    short(0x013, "OP_PMU_MASK", flag("enable", 0)),
    short(0x100, "SET_IFM_PAD_TOP", value(7)),
    short(0x101, "SET_IFM_PAD_LEFT", value(7)),
    short(0x102, "SET_IFM_PAD_RIGHT", value(8)),
    short(0x103, "SET_IFM_PAD_BOTTOM", value(8)),
    short(0x104, "SET_IFM_DEPTH_M1", value(16)),
    short(0x107, "SET_IFM_UPSCALE", choice("mode", 0, 2, "none", "nearest", "zeros")),
    short(0x111, "SET_OFM_WIDTH_M1", value(16)),
    short(0x112, "SET_OFM_HEIGHT_M1", value(16)),
    short(0x113, "SET_OFM_DEPTH_M1", value(16)),
    short(0x120, "SET_KERNEL_WIDTH_M1", value(16)),
    short(0x121, "SET_KERNEL_HEIGHT_M1", value(16)),
    short(
        0x122,
        "SET_KERNEL_STRIDE",
        flag("stride_x_low", 0),
        flag("stride_y_low", 1),
        choice("weight_order", 2, 1, "depth_first", "part_kernel"),
        flag("dilate_x", 3),
        flag("dilate_y", 4),
        choice("decomposition", 5, 1, "d8x8", "d4x4"),
        flag("stride_x_high", 6),
        flag("stride_y_high", 9),
    ),
    short(0x126, "SET_ACTIVATION_MIN", value(16)),
    short(0x127, "SET_ACTIVATION_MAX", value(16)),
    short(0x128, "SET_WEIGHT_REGION", REGION),
    short(0x129, "SET_SCALE_REGION", REGION),
    short(0x132, "SET_DMA0_SIZE0", value(16)),
    short(0x133, "SET_DMA0_SIZE1", value(16)),
    *_feature_map("IFM", 0x100, 0x00, zero_point=9),
    *_feature_map("OFM", 0x110, 0x10, zero_point=8),
    *_feature_map("IFM2", 0x180, 0x80, zero_point=9),
    *stream_registers(0x20, "WEIGHT"),
    *stream_registers(0x22, "SCALE", length_bits=20),
    *stream_registers(0x90, "WEIGHT1"),
    long(0x30, "SET_DMA0_SRC", ADDRESS),
    long(0x31, "SET_DMA0_DST", ADDRESS),
    long(0x32, "SET_DMA0_LEN", Field("value", 0, 40)),
)
