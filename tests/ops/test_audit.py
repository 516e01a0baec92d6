"""No operation ignores a setting in silence, and none heeds a register that is not its own.

Every kind and mode of operation is computed again with each field of each register changed. The result must change,
or be refused, unless the table below says why the field has no say in it. Then the result must stay as it is.
"""

import re
from typing import NamedTuple

import numpy as np
import pytest
from ethosu import mlw_codec

from npudriver.errors import Error
from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.stream import Instruction, command_set, encode
from npudriver.npus import npu_named
from npusim.compute.executor import Executor
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.ops.parser import walk
from npusim.ops.types import INTERNAL
from tests.compute.test_hand_encoded import random
from tests.compute.test_scaling import scale_registers
from tests.streams import ARENA, Stream

NPUS = (npu_named("u65-256"), npu_named("u85-256"))

# All operations place their operands and streams by the same code, and transfers have no modes. See test_fields.py.
PLACEMENT = r"DMA0_.*|.*_(BASE\d?|REGION|STRIDE_[XYC]|HEIGHT[01]_M1|WIDTH0_M1)\..*|.*\d_LENGTH.*|.*\.layout"

# A field that speaks only when another holds some value is tried with that value.
PREREQUISITES = {
    "ACTIVATION.no_clip": ("ACTIVATION_MIN", {"value": 5}),
    "ACTIVATION.table": ("ACTIVATION", {"function": "s8_s16"}),
    "IFM2_SCALAR.value": ("IFM2_BROADCAST", {"scalar": 1}),
    "OP_SCALAR.value": ("IFM2_BROADCAST", {"scalar": 1}),
    "OPA_SCALE.shift": ("IFM_PRECISION", {"scaling": "a_32_bit"}),
    "IFM_PRECISION.rounding": ("IFM_PRECISION", {"scaling": "a_32_bit"}),
}


class Idle(NamedTuple):
    """Fields that have no say in the values of some operations. Both are regular expressions."""

    fields: str
    operations: str
    reason: str


def all_but(operations):
    return f"(?!(?:{operations})$).*"


WEIGHTED = r".*\.weights"
UNARY = r"elementwise\.(abs|clz|lrelu|not)"
SHIFTS = r"elementwise\.(shr|shl|lsr)"
NO_KERNEL = r"(elementwise|resize)\..*"

IDLE_ON_ALL = [
    Idle(r"BLOCKDEP.*|.*_IB_(END|START).*|AB_START.*", ".*", "they decide time and ordering only"),
    Idle(r"OFM_BLK_(HEIGHT|WIDTH).*", all_but(r"resize.*"), "they decide time only"),
    Idle(r"OFM_BLK_DEPTH.*|.*\.decomposition", all_but(WEIGHTED), "they decide time, and the order of weights"),
    Idle(r"KERNEL_STRIDE\.weight_order", all_but(r"conv\.weights"), "only a convolution has two orders"),
    Idle(r"WEIGHT_LENGTH.*", all_but(WEIGHTED), "there is no weight stream"),
    Idle(r"SCALE_LENGTH.*", all_but(WEIGHTED), "the others have the global scale here, which has no bias"),
    Idle(r"OFM_SCALE\.(scale|shift)", WEIGHTED, "they have a scale for each channel here"),
    Idle(r"IFM_DEPTH.*", all_but(r"conv.*|pool\.reduce_sum"), "the IFM is as deep as the OFM"),
    Idle(r"IFM_PAD.*|KERNEL_STRIDE.*", NO_KERNEL, "there is no kernel"),
    Idle(r"KERNEL_(HEIGHT|WIDTH).*", r"elementwise.*", "there is no kernel"),
    Idle(r"IFM2_(BROADCAST|SCALAR).*|OP_SCALAR.*", f"{UNARY}|{all_but('elementwise.*')}", "nothing is broadcast"),
    Idle(r"IFM2_(PRECISION|ZERO_POINT).*", rf"{UNARY}|{WEIGHTED}|pool\.(?!none).*", "there is no IFM2"),
]
IDLE_ON_U55 = [
    Idle(r"IFM2_PRECISION\.signed", SHIFTS, "a count is taken modulo 32"),
    Idle(r"OP[AB]_SCALE.*|IFM_PRECISION\.(scaling|rounding)", all_but(r".*\.(add|sub)"), "only these scale operands"),
    Idle(r"OFM_SCALE.*|.*\.global_scale", r".*\.(max|min|clz|shr|shl|padded)", "no scale reaches them"),
    Idle(r"OFM_PRECISION\.rounding", r".*\.(max|min|clz|shl)", "nothing is rounded"),
    Idle(r".*\.swap_operands", all_but(r".*\.(add|sub|shr|shl)"), "the order makes no difference"),
    Idle(r"ACC_FORMAT.*", r"elementwise.*", "there are no accumulators"),
]
IDLE_ON_U85 = [
    Idle(r"RESIZE_.*", all_but(r"resize.*"), "they are a resize's own"),
    Idle(r"IFM2_PRECISION.*", r"resize.*", "there is no IFM2"),
    Idle(r"IFM_BROADCAST.*|IFM2?_SCALE.*", all_but(r"elementwise.*"), "they are an elementwise operation's own"),
    Idle(r"IFM2?_SCALE.*", r".*\.(mul|div)", "their operands are not scaled"),
    Idle(r"IFM2_SCALE.*", r".*\.(abs|clz|not)", "there is no IFM2; lrelu keeps its slope there"),
    Idle(r"OFM_SCALE\.(scale|shift)", rf"{SHIFTS}|pool\.average", "their own shift or division takes its place"),
    Idle(r"OFM_SCALE\.(rounding|double_round)", r".*\.(shl|lsr)", "nothing is rounded"),
    Idle(r"OFM_SCALE\.scale", r"resize.*", "a resize only shifts"),
    Idle(r"ACC_FORMAT\.(format|input)", NO_KERNEL, "there are no accumulators"),
    Idle(r"ACC_FORMAT\.format", r"pool\.(?!none|reduce_sum).*|conv\.ifm2", "these sums fit either width"),
    Idle(r".*\.microblock|WEIGHT_FORMAT.*", rf"{NO_KERNEL}|pool.*", "they decide time, and the order of weights"),
    Idle(r"IFM_.*|KERNEL_(HEIGHT|WIDTH|STRIDE\.stride).*", r"pool\.none", "there is no IFM"),
    Idle(r"KERNEL_STRIDE\.(stride_y|dilate).*", r"conv\.ifm2", "it has one row and one tap"),
]


def operations(npu):
    """The name of each kind and mode, as in 'pool.max'."""
    commands = command_set(npu).by_name
    for name in commands.keys() & KERNEL_COMMANDS:
        modes = [mode for field in commands[name].fields for mode in field.meanings.values()]
        yield from (f"{name.removeprefix('OP_').lower()}.{mode}" for mode in modes or ["weights"])
    yield "conv.ifm2" if npu.is_u85 else "pool.padded"


def operands(stream, height, depth):
    """IFM, IFM2 and OFM, with room to grow. The inputs are often equal, and IFM2 is often zero."""
    room, zero_point = (12, 16, 16), 3
    first = random("int8", room)
    choices = [first, np.full_like(first, zero_point), first + 1, random("int8", room, seed=1)]
    second = np.choose(random("uint8", room, seed=2) % len(choices), choices)
    x, x2 = (stream.tensor(values, zero_point)._replace(shape=(height, 16, 16)) for values in (first, second))
    return x, x2, stream.empty(room, "int16", zero_point=-2)._replace(shape=(height, 16, depth))


def add_convolution(stream, x, y, **options):
    """With random weights, as many as the operation takes, and a scale for each channel."""
    scales = scale_registers(stream, np.arange(16), np.full(16, 5), np.full(16, 9))
    stream.conv(x, bytes(16), y, (5, 5), OFM_PRECISION={"global_scale": 0}, **scales, **options)
    count = WeightDecoder(stream.npu).load(stream.steps()[0], None).weights
    weights, action = stream.constant(mlw_codec.encode(random("int8", count).tolist())), stream.instructions.pop()
    stream.set(WEIGHT_BASE=weights.address, WEIGHT_LENGTH=weights.nbytes)
    stream.instructions.append(action)


def build(npu, operation):
    """One operation, whose result is fine enough to show each scale and rounding."""
    stream, (kind, mode) = Stream(npu.name), operation.split(".")
    x, x2, y = operands(stream, height=1 if mode == "ifm2" else 6, depth=1 if mode == "reduce_sum" else 16)
    scales, input_scale = {"OFM_SCALE": {"scale": 5, "shift": 3}}, {"scale": 5, "shift": 2}
    if kind == "elementwise" and npu.is_u85:
        input_scale |= {"double_round": 30}
        scales["OFM_SCALE"]["rounding"] = "double_asymmetric"  # so that rounding twice shows in a comparison's -1
        stream.elementwise(mode, x, x2, y, IFM_SCALE=input_scale, IFM2_SCALE=input_scale, OP_SCALAR=5, **scales)
    elif kind == "elementwise":
        stream.elementwise(mode, x, x2, y, OPA_SCALE=input_scale, IFM2_SCALAR=5, **scales)
    elif kind == "resize":
        stream.resize(mode, x, y, 3, 4, OFM_SCALE={"shift": 18})
    elif mode == "weights":
        add_convolution(stream, x, y, depthwise=kind == "depthwise")
    elif mode == "ifm2":
        stream.matmul(x, x2, y, **scales)
    elif mode == "none":
        start = stream.tensor(random("int8", y.shape).astype(np.int32))
        stream.pool(mode, x, y, ifm2=start, ACC_FORMAT={"input": "ifm2"}, **scales)
    elif mode == "padded":
        stream.pool("average", x, y, (2, 3), IFM_PAD_TOP=1, **scales)
    else:
        kernel = {"reduce_sum": (1, 1), "argmax_x": (1, 3), "argmax_y": (3, 1)}.get(mode, (3, 3))
        stream.pool(mode, x, y, kernel, **scales)
    return stream


class Experiment:
    """Computes a stream's one operation with some registers changed."""

    def __init__(self, stream):
        self._stream, self._decoder = stream, WeightDecoder(stream.npu)
        *self._setup, self._action = stream.instructions
        self._arenas = {}
        self._tables = random("uint8", stream.npu.internal_bytes)

    def has_a_say(self, command, field, prerequisite):
        settings = {each.command: each.operand for each in self._setup}
        if prerequisite:
            register, values = prerequisite
            other = command_set(self._stream.npu).by_name[f"SET_{register}"]
            settings[other] = other.pack(**other.unpack(settings.get(other, 0)) | values)
        usual, operand = self._arena_after(settings), settings.get(command, 0)
        assert usual is not None
        variants = (operand & ~field.mask | bits for bits in other_bits(command, field, operand))
        return any(self._arena_after(settings | {command: variant}) != usual for variant in variants)

    def _arena_after(self, settings):
        words = encode([*(Instruction(*each) for each in settings.items()), self._action])
        if words not in self._arenas:
            self._arenas[words] = self._compute(words)
        return self._arenas[words]

    def _compute(self, words):
        """None if the operation is refused."""
        npu = self._stream.npu
        regions = {number: np.frombuffer(bytearray(held), np.uint8) for number, held in self._stream.regions.items()}
        memory = Memory(regions | {INTERNAL: self._tables})
        try:
            (op,) = walk(words, npu)
            Executor(npu, memory, self._decoder).execute(op)
        except Error:
            return None
        return regions[ARENA].tobytes()


def other_bits(command, field, operand):
    """Each mode of a field that has them. Otherwise a near value and, unless it is a size, a far one."""
    if field.meanings:
        return [field.insert(code) for code in field.meanings]
    near = (operand ^ field.insert(1)) & field.mask
    if command.name.endswith("_M1") or field.width == 1:
        return [near]
    return [near, field.insert(29) if field.name == "double_round" else near ^ field.mask]


@pytest.mark.parametrize(
    ("npu", "operation"),
    [pytest.param(npu, name, id=f"{npu.name}-{name}") for npu in NPUS for name in sorted(operations(npu))],
)
def test_each_field_has_a_say_or_a_reason_for_having_none(npu, operation):
    experiment, rules = Experiment(build(npu, operation)), IDLE_ON_ALL + (IDLE_ON_U85 if npu.is_u85 else IDLE_ON_U55)
    wrong = []
    for command in command_set(npu).by_name.values():
        for field in command.fields:
            name = f"{command.name.removeprefix('SET_')}.{field.name}"
            if command.is_action or re.fullmatch(PLACEMENT, name):
                continue
            reasons = [
                r.reason for r in rules if re.fullmatch(r.fields, name) and re.fullmatch(r.operations, operation)
            ]
            if experiment.has_a_say(command, field, PREREQUISITES.get(name)) == bool(reasons):
                wrong.append(f"{name} is heeded, though {reasons[0]}" if reasons else f"{name} is ignored")
    assert not wrong, "; ".join(wrong)
