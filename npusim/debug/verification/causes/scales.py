"""Suspicions about how a stream scales and rounds."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from npusim.compute.output import read_records
from npusim.debug.verification.causes.faults import VelaFault
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.layer import Layer
from npusim.debug.verification.causes.operators import Operator, scale_of
from npusim.debug.verification.causes.replay import SPARE_REGION
from npusim.debug.verification.causes.suspicion import Suspicion
from npusim.ops.types import RECORD_BYTES, ChannelScales, FeatureMap, Scale, Shape, Span

_NEARLY = 2.0**-20  # a few roundings to single precision
_SOFTMAX_TABLE_SPACING = 10 / 65535  # of the input of the int16 kernel's table of exponentials
_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


class FixedPoint(NamedTuple):
    multiplier: int
    shift: int

    @classmethod
    def of(cls, real: float) -> "FixedPoint":
        """With 31 bits, as the reference rounds it."""
        fraction, exponent = math.frexp(real)
        multiplier = math.floor(abs(fraction) * 2**31 + 0.5)
        carry = multiplier >> 31
        return cls(int(math.copysign(multiplier >> carry, real)), 31 - exponent - carry)

    def __str__(self) -> str:
        return f"{self.multiplier} >> {self.shift}"

    @property
    def real(self) -> float:
        return self.multiplier * 2.0**-self.shift

    def is_near(self, other: "FixedPoint") -> bool:
        return math.isclose(self.real, other.real, rel_tol=_NEARLY)


def reference_scales(operator: Operator) -> list[FixedPoint]:
    """What TFLite Micro multiplies by in this operator, for the operators that have just such constants."""
    if not operator.is_quantised:
        return []
    given, result = scale_of(operator.operands[0]), scale_of(operator.result)
    match operator.kind:
        case "MUL":
            reals = [given * scale_of(operator.operands[1]) / result]
        case "LEAKY_RELU":
            slope = given * operator.options.alpha / result
            reals = [given / result, slope, *([-slope] if slope < 0 else [])]  # a stream may negate the input instead
        case "RELU" | "ABS" | "SUM" | "MEAN" | "QUANTIZE":
            reals = [given / result]
        case "SOFTMAX" if operator.result.dtype == np.int16:
            reals = [given * operator.options.beta / _SOFTMAX_TABLE_SPACING]
        case _:
            reals = []
    return list(map(FixedPoint.of, reals))


def imprecise_scales(layer: Layer) -> Iterator[Suspicion]:
    """A scale that is the reference's but for its last bits."""
    edits: dict[Computation, dict[str, Any]] = defaultdict(dict)
    findings = []
    for operator in layer.operators:
        for right in reference_scales(operator):
            for command in layer.computations:
                for held, edit in _scales_set_to(layer, command, right):
                    if held.is_near(right) and held.real != right.real:
                        edits[command] |= edit
                        findings.append(f"the {command} scales by {held}, where the {operator} scales by {right}")
    if findings:
        advice = "Vela worked the scale out with less precision"
        yield Suspicion(VelaFault.SCALE_PRECISION, f"{findings[0]}: {advice}", edits)


def _scales_set_to(layer: Layer, command: Computation, right: FixedPoint) -> Iterator[tuple[FixedPoint, dict]]:
    """Each scale that an operation holds, with the edit that would put `right` in its place."""
    op = command.work
    for name in ("scale", "ifm_scale", "ifm2_scale"):
        scale: Scale = getattr(op, name)
        yield FixedPoint(scale.multiplier, scale.shift), {name: right._asdict()}
    # The scale of 32-bit values is a constant that they are multiplied by, and a shift.
    if op.mode == "mul" and op.ifm2 and (constant := layer.constant(command, op.ifm2)) is not None:
        scalar = FeatureMap(Shape(1, 1, 1), op.ifm2.dtype, 0, "scalar", scalar=right.multiplier)
        yield FixedPoint(constant, op.scale.shift), {"ifm2": scalar, "scale": {"shift": right.shift}}


def single_rounding(layer: Layer) -> Iterator[Suspicion]:
    """The reference rounds after the multiplication and again after the shift, unless its bias has 64 bits."""
    for operator in layer.operators_of("SUM", *_WITH_WEIGHTS):
        if operator.kind == "SUM" or _has_int16_input_and_int32_bias(operator):
            commands = [each for each in layer.commands_of(operator) if each.work.scale.rounding == "natural"]
            edits = {each: {"scale": {"rounding": "double"}} for each in commands}
            if commands:
                text = f"the {commands[0]} rounds once, and the reference's {operator} twice"
                yield Suspicion(VelaFault.SINGLE_ROUNDING, text, edits)


def wrong_scale(layer: Layer) -> Iterator[Suspicion]:
    for operator in layer.operators[-1:]:
        for right in reference_scales(operator) if operator.kind in ("SUM", "MUL", "QUANTIZE") else ():
            held = {each: FixedPoint(*each.work.scale[:2]) for each in layer.finals if each.work.global_scale}
            if wrong := [command for command, scale in held.items() if not scale.is_near(right)]:
                edits = {command: {"scale": Scale(*right, "double")} for command in wrong}
                text = f"the {wrong[0]} scales by {held[wrong[0]]}, where the {operator} needs {right}"
                yield Suspicion(VelaFault.WRONG_SCALE, text, edits)


def scaled_partial_sums(layer: Layer) -> Iterator[Suspicion]:
    """A MEAN first adds its inputs into 32 bits, and only then scales the sums."""
    for operator in layer.operators_of("MEAN"):
        edits, findings = {}, []
        for command in layer.commands_of(operator):
            op = command.work
            if op.channel_scales and op.ofm.dtype == np.int32:
                _, multipliers, shifts = read_records(op, layer.scale_records(command))
                if (held := FixedPoint(int(multipliers[0]), int(shifts[0]))).real != 1:
                    edits[command] = {"channel_scales": None, "scale": Scale()}
                    findings.append(f"the {command} scales the sums of the {operator} by {held}, and not by 1")
        if edits:
            yield Suspicion(VelaFault.WRONG_SCALE, findings[0], edits)


def scaled_masks(layer: Layer) -> Iterator[Suspicion]:
    """A SELECT masks its operands with the condition, which must still be all ones when it has been widened."""
    for operator in layer.operators_of("SELECT", "SELECT_V2"):
        held = {each: FixedPoint(*each.work.ifm_scale[:2]) for each in layer.commands_of(operator)}
        if wrong := [command for command, scale in held.items() if scale.real != 1]:
            text = f"the {wrong[0]} scales the condition of the {operator} by {held[wrong[0]]}, and not by 1"
            yield Suspicion(VelaFault.WRONG_SCALE, text, {command: {"ifm_scale": Scale()} for command in wrong})


def truncated_scales(layer: Layer) -> Iterator[Suspicion]:
    """A record for 48-bit accumulators has room for 15 bits of a multiplier."""
    for operator in filter(_has_int16_input_and_int32_bias, layer.operators_of(*_WITH_WEIGHTS)):
        products = scale_of(operator.operands[0]) * operator.channel_scales(1)
        if operator.kind == "FULLY_CONNECTED" and len(products) == 1:  # the reference's product has single precision
            products = products.astype(np.float32).astype(np.float64)
        reals = products / scale_of(operator.result)
        whole = {(right.multiplier % 2**15, right.shift): right for right in map(FixedPoint.of, reals)}
        edits, records = {}, b""
        for command in layer.commands_of(operator):
            op = command.work
            if not op.channel_scales or op.channel_scales.multiplier_bits >= 31:
                continue
            biases, *held = (column.tolist() for column in read_records(op, layer.scale_records(command)))
            if all(scale in whole for scale in zip(*held, strict=True)):
                span = Span(SPARE_REGION, len(records), RECORD_BYTES * len(biases))
                records += b"".join(map(_record, biases, (whole[scale] for scale in zip(*held, strict=True))))
                wide = ChannelScales((span,), bias_bytes=5, multiplier_bits=32)
                edits[command] = {"channel_scales": wide, "scale": {"rounding": "double"}}
        if edits:
            text = f"the {next(iter(edits))} holds only the low 15 bits of each 31-bit scale of the {operator}"
            yield Suspicion(VelaFault.TRUNCATED_SCALE, f"{text}; use an int64 bias", edits, constants=records)


def _record(bias: int, scale: FixedPoint) -> bytes:
    return bias.to_bytes(5, "little", signed=True) + scale.multiplier.to_bytes(4, "little") + bytes([scale.shift])


def _has_int16_input_and_int32_bias(operator: Operator) -> bool:
    return [operand.dtype for operand in operator.operands[::2]] == [np.int16, np.int32]


def shifted_int32(layer: Layer) -> Iterator[Suspicion]:
    """The NPU does not scale 32-bit operands up, so it has nothing to shift back."""
    for operator in layer.operators_of("ADD", "SUB", "MUL"):
        shifting = [each for each in layer.commands_of(operator) if each.work.scale.shift]
        if operator.result.dtype == np.int32 and shifting:
            unscaled = {"scale": Scale(), "ifm_scale": Scale(), "ifm2_scale": Scale()}
            text = f"the {shifting[0]} shifts its result right by {shifting[0].work.scale.shift} bits"
            advice = f"which the reference's {operator} does not; leave int32 tensors without quantisation"
            yield Suspicion(VelaFault.SHIFTED_INT32, f"{text}, {advice}", dict.fromkeys(shifting, unscaled))
