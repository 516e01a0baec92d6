"""Kernels that compute each element from the same element of their inputs, or from nothing."""

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import aten, carries
from npusim.cpu.cost.operator import Operator
from npusim.cpu.cost.work import Law, Work

_UNARY = """
    abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh elu erf exp expm1 floor hardtanh isinf isnan
    leaky_relu log log10 log1p log2 logical_not logit neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan
    tanh trunc
"""
_WITH_A_NUMBER = "add bitwise_and bitwise_or bitwise_xor div eq fmod ge gt le lt mul ne remainder rsub sub"
_BINARY = """
    add atan2 bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out div div.out_mode eq.Tensor_out
    floor_divide fmod.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out logical_and logical_or logical_xor
    lt.Tensor_out maximum minimum mul ne.Tensor_out pow.Tensor_Tensor_out remainder.Tensor_out sub
"""
_FILLS = "arange arange.start_out fill.Scalar_out full full_like ones scalar_tensor zeros"
_QUICK_POWERS = {2: "square", 0.5: "root"}  # newlib's powf has a short way for these


def unary(operator: Operator, _: InstructionSet) -> Work:
    return Work(operator.input.type, {"element": operator.output.size})


def gelu(operator: Operator, _: InstructionSet) -> Work:
    data, approximation, *_rest = operator.options
    return Work(f"{'tanh' if approximation == 'tanh' else 'exact'} {data.type}", {"element": data.size})


def clamp(operator: Operator, _: InstructionSet) -> Work:
    """It converts each bound to the elements' type again for every element, which is slowest from a whole number."""
    data, low, high, *_rest = operator.options
    bounds = [bound for bound in (low, high) if bound is not None]
    whole = sum(isinstance(bound, int) for bound in bounds)
    trips = {"element": data.size, "whole_bound": data.size * whole, "real_bound": data.size * (len(bounds) - whole)}
    return Work(data.type, trips)


def power(operator: Operator, _: InstructionSet) -> Work:
    data, exponent, *_rest = operator.options
    return Work(f"{_QUICK_POWERS.get(exponent, 'any')} {data.type}", {"element": data.size})


def _broadcast(variant: str, operator: Operator) -> Work:
    """Once any input is broadcast, the kernel counts a coordinate up for every element."""
    result = operator.output
    if all(operand.size == result.size for operand in operator.inputs):
        return Work(variant, {"element": result.size, "broadcast": 0, "carry": 0})
    return Work(variant, {"element": result.size, "broadcast": result.size, "carry": carries(result.shape)})


def binary(operator: Operator, _: InstructionSet) -> Work:
    """Operands of two types take another loop, which converts each element by a call."""
    first, second, *_rest = operator.options
    return _broadcast(" and ".join(sorted({first.type, second.type})), operator)


def choice(operator: Operator, _: InstructionSet) -> Work:
    return _broadcast(operator.output.type, operator)


def fill(operator: Operator, _: InstructionSet) -> Work:
    result = operator.output
    return Work(result.type, {"element": result.size}, touched=(result,))


def conversion(operator: Operator, _: InstructionSet) -> Work:
    data, result = operator.input, operator.output
    return Work(f"{data.type} to {result.type}", {"element": data.size, "carry": carries(data.shape)})


LAWS: dict[str, Law] = {
    **aten(unary, _UNARY),
    **{f"aten::{name}.Scalar_out": unary for name in _WITH_A_NUMBER.split()},
    **aten(gelu, "gelu"),
    **aten(clamp, "clamp"),
    **aten(power, "pow.Tensor_Scalar_out"),
    **aten(binary, _BINARY),
    **aten(choice, "masked_fill.Scalar_out where.self_out"),
    **aten(fill, _FILLS),
    **aten(conversion, "_to_copy"),
    "dim_order_ops::_to_dim_order_copy.out": conversion,
}
