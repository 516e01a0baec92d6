"""Suspicions that a stream leaves out some of what the source model does."""

import math
import operator as arithmetic
from collections.abc import Iterator
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.compiler.source_tensors import zero_point_of
from npusim.cpu.interpreter import LITERT, Interpreter
from npusim.debug.verification.causes.faults import VelaFault
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.layer import Layer
from npusim.debug.verification.causes.operators import Operator, scale_of
from npusim.debug.verification.causes.scales import FixedPoint, reference_scales
from npusim.debug.verification.causes.source_part import StandIn
from npusim.debug.verification.causes.suspicion import Suspicion
from npusim.ops.types import Operation, Scale

_CLAMPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_FUSED = {code: name for name, code in vars(schema.ActivationFunctionType).items() if name in _CLAMPS}
_CURVES = ("LEAKY_RELU", "PRELU", "HARD_SWISH", "LOGISTIC", "TANH", "EXP", "ELU", "GELU")
_SLOPE_MODES = ("lrelu", "max", "min")  # with which the NPU makes a LEAKY_RELU or a PRELU without a table
_COMPARISONS = {
    "EQUAL": arithmetic.eq,
    "NOT_EQUAL": arithmetic.ne,
    "GREATER": arithmetic.gt,
    "GREATER_EQUAL": arithmetic.ge,
    "LESS": arithmetic.lt,
    "LESS_EQUAL": arithmetic.le,
}


def lost_clamp(layer: Layer) -> Iterator[Suspicion]:
    """The activations at the layer's end allow a narrower range than the last operation's clamp."""
    result = layer.operators[-1].result
    if not result.quantization or result.dtype.kind not in "iu":
        return
    low, high = np.iinfo(result.dtype).min, np.iinfo(result.dtype).max
    for operator in reversed(layer.operators):
        if operator.result.quantization == result.quantization:
            least, most = _range_after(operator)
            low, high = max(low, least), min(high, most)
        if operator.kind not in _CLAMPS:
            break
    if wrong := [each for each in layer.finals if each.work.clamp not in (None, (low, high)) and not each.work.table]:
        held = " to ".join(map(str, wrong[0].work.clamp or ()))
        text = f"the {wrong[0]} clamps its result to the range {held}, where the source allows {low} to {high}"
        yield Suspicion(VelaFault.LOST_CLAMP, text, {each: {"clamp": (low, high)} for each in wrong})


def _range_after(operator: Operator) -> tuple[int, int]:
    """The stored integers that a clamp, or an operator's fused activation, lets through."""
    name = _FUSED.get(getattr(operator.options, "fusedActivationFunction", None), operator.kind)
    result = operator.result
    ends = np.rint(np.array(_CLAMPS.get(name, (-math.inf, math.inf))) / scale_of(result)) + zero_point_of(result)
    low, high = ends.clip(np.iinfo(result.dtype).min, np.iinfo(result.dtype).max)
    return int(low), int(high)


def dropped_operators(layer: Layer) -> Iterator[Suspicion]:
    """An operator for which the stream has no scale, table or clamp hands its input on as it is."""
    operations = [command.work for command in layer.computations]
    for position, operator in enumerate(layer.operators):
        if not operator.is_quantised:
            continue
        if operator.kind in _CURVES:
            is_dropped = not any(op.table or (op.mode in _SLOPE_MODES and "RELU" in operator.kind) for op in operations)
        elif operator.kind in _CLAMPS and not operations:  # a transfer alone stands for it
            is_dropped = True
        elif operator.kind in _CLAMPS and operator is not layer.operators[-1] and not _only_rescales(operator):
            is_dropped = not any(op.clamp == _range_after(operator) and not op.table for op in operations)
        else:
            is_dropped = _only_rescales(operator) and not any(_scales_as(op, operator) for op in operations)
        if not is_dropped:
            continue
        stand_ins: dict = {operator.node: _unchanged}
        # The stream's clamp was then made for the quantisation of the input.
        for follower in layer.operators[position + 1 : position + 2]:
            if follower.kind in _CLAMPS and (clamping := _commands_that_clamp(layer, follower, position)):
                stand_ins[follower.node] = partial(_clamped, clamping[-1].work.clamp)
        text = f"the stream has no scale, table or clamp for the {operator}, and hands its input on unchanged"
        yield Suspicion(VelaFault.DROPPED_OPERATOR, text, stand_ins=stand_ins)


def _commands_that_clamp(layer: Layer, clamp: Operator, dropped: int) -> list[Computation]:
    """In the middle of a layer, a clamp is fused with whatever precedes the operator at position `dropped`."""
    if clamp is layer.operators[-1]:
        return layer.finals
    return layer.commands_of(layer.operators[dropped - 1]) if dropped else []


def _only_rescales(operator: Operator) -> bool:
    given, result = operator.operands[0], operator.result
    is_alike = (given.nbytes, given.dtype) == (result.nbytes, result.dtype)
    return (
        operator.kind in ("MEAN", "SUM", "QUANTIZE", "RELU") and is_alike and given.quantization != result.quantization
    )


def _scales_as(op: Operation, operator: Operator) -> bool:
    return any(FixedPoint(*op.scale[:2]).is_near(scale) for scale in reference_scales(operator))


def _unchanged(inputs: list[np.ndarray], result: np.ndarray) -> np.ndarray:
    return inputs[0].reshape(result.shape)


def _clamped(clamp: tuple[int, int] | None, inputs: list[np.ndarray], result: np.ndarray) -> np.ndarray:
    return inputs[0].clip(*clamp) if clamp else inputs[0]


def unscaled_comparisons(layer: Layer) -> Iterator[Suspicion]:
    for operator in layer.operators_of(*_COMPARISONS):
        commands = layer.commands_of(operator)
        is_unscaled = all(each.work.ifm_scale[:2] == each.work.ifm2_scale[:2] == Scale()[:2] for each in commands)
        if commands and is_unscaled and len(set(map(scale_of, operator.operands))) == len(operator.node.inputs) == 2:
            text = f"the {commands[0]} compares the stored integers, though the operands of the {operator} have"
            advice = "different scales; give both one quantisation"
            stand_ins = {operator.node: _comparison_of_integers(operator)}
            yield Suspicion(VelaFault.UNSCALED_COMPARISON, f"{text} {advice}", stand_ins=stand_ins)


def _comparison_of_integers(operator: Operator) -> StandIn:
    first, second = map(zero_point_of, operator.operands)
    compare = _COMPARISONS[operator.kind]
    return lambda inputs, _: compare(inputs[0].astype(np.int64) - first, inputs[1].astype(np.int64) - second)


def litert_tables(layer: Layer) -> Iterator[Suspicion]:
    """The two interpreters do not compute every function alike, and a table can follow only one."""
    if any(command.work.table for command in layer.computations):
        for operator in layer.operators_of("RSQRT", "SOFTMAX", "LOG", *_CURVES):
            litert = Interpreter(operator.node.model, (LITERT,))
            text = f"the stream's table for the {operator} gives {LITERT}'s values, and TFLite Micro's are others"
            stand_ins = {operator.node: lambda inputs, _, litert=litert: litert.run(inputs)[0]}
            yield Suspicion(VelaFault.FOLLOWS_LITERT, text, stand_ins=stand_ins)
