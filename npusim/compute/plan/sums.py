"""The stages of an operation up to its output stage, with a bound on the values that they leave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.compute.kernels.calls import FIRST_INPUTS, SECOND_INPUTS, SECOND_WIDE, WIDE, WORD_BYTES
from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.products import TERM_BYTES, Products
from npusim.compute.kernels.scaling import Rescale
from npusim.compute.kernels.wide import Gather, Operands, ShiftRight, Widen, Wrap
from npusim.compute.plan.addresses import aligned_zeros, require
from npusim.compute.plan.staging import Staged
from npusim.compute.pooling import reciprocal
from npusim.compute.rounding import SAFE_PRODUCT, rounding_terms
from npusim.ops.types import BRICK, FeatureMap, Operation, Scale
from npusim.support.arithmetic import ceil_div, round_up

_LARGEST_WEIGHT = 255  # that either decoder can give
_PAIR_BYTES = 4  # of two inputs of a convolution, as they are staged
_POOLED_BYTES = 4  # of one input of a pool
_LARGEST_SHIFT = 62  # up to which a safe product and its rounding term still fit in 64 bits
_INT32_MAX = (1 << 31) - 1
_ITSELF = np.zeros(1, np.int64)  # the place of a window's only tap


class Sums(NamedTuple):
    stages: list[Call]
    bound: int  # no value is further from zero
    is_narrow: bool = False  # or else they are left in the first wide values

    def widened(self) -> "Sums":
        return Sums([*self.stages, Call("widen", Widen(adds=False))], self.bound) if self.is_narrow else self


def packed_weights(kernel: np.ndarray) -> np.ndarray:
    """From taps x inputs x outputs, to bricks x terms x channels. Each element holds a pair of weights."""
    taps, inputs, outputs = kernel.shape
    by_output = np.zeros((round_up(outputs, BRICK), taps, round_up(inputs, 2)), np.int16)
    by_output[:outputs, :, :inputs] = kernel.transpose(2, 0, 1)
    pairs = by_output.view(np.int32).reshape(len(by_output) // BRICK, BRICK, -1).transpose(0, 2, 1)
    packed = aligned_zeros(pairs.nbytes).view(np.int32).reshape(pairs.shape)
    packed[...] = pairs
    return packed


def convolution(op: Operation, ifm: Staged, weights: np.ndarray) -> Sums:
    inputs = op.ifm.shape.depth if op.kind == "conv" else 1
    places = (_tap_places(op, ifm).reshape(-1, 1) + _PAIR_BYTES * np.arange(ceil_div(inputs, 2))).ravel()
    assert weights.shape == (ceil_div(op.shape.depth, BRICK), len(places), BRICK)
    is_single = op.kind == "conv" and op.shape.height * op.shape.width == 1
    kernel = "conv_of_one_pixel" if is_single else op.kind

    def part(first: int, terms: int) -> Call:
        own = Products(min(terms, len(places) - first), places[first:], weights[0, first:], len(places) * TERM_BYTES)
        return Call(kernel, own)

    bound = op.kernel.taps * inputs * _LARGEST_WEIGHT * ifm.bound
    if bound <= _INT32_MAX:
        return Sums([part(0, len(places))], bound, is_narrow=True)
    terms = _INT32_MAX // (2 * _LARGEST_WEIGHT * ifm.bound)  # whose sum cannot overflow
    stages: list[Call] = []
    for first in range(0, len(places), terms):
        stages += (part(first, terms), Call("widen", Widen(adds=first > 0)))
    return _in_accumulators(op, Sums(stages, bound))


def pool_padding(op: Operation) -> int:
    """The value to pad with. It adds nothing to a sum, and is never a window's largest or least."""
    if op.mode not in ("max", "min") or not op.kernel.is_padded:
        return 0
    require(op.accumulator_bits == 32)
    return -_INT32_MAX - 1 if op.mode == "max" else _INT32_MAX


def pool(op: Operation, ifm: Staged, by_reciprocal: bool) -> Sums:
    places = _tap_places(op, ifm)
    if op.mode == "reduce_sum":
        places = (places.reshape(-1, 1) + _POOLED_BYTES * np.arange(op.ifm.shape.depth)).ravel()
    kernels = {"max": "max", "min": "min", "sum": "sum", "average": "sum", "reduce_sum": "for_all"}
    require(op.mode in kernels)
    gather = Call(f"gather_{kernels[op.mode]}", Gather(FIRST_INPUTS, WIDE, len(places), places))
    sums = _in_accumulators(op, Sums([gather], ifm.bound * (1 if op.mode in ("max", "min") else len(places))))
    if op.mode != "average":
        return sums
    require(by_reciprocal and not op.kernel.is_padded)  # so every pixel has the same divisor
    multiplier, shift = reciprocal(np.array(op.kernel.taps))
    return _rescaled(sums, WIDE, op.scale._replace(multiplier=int(multiplier), shift=int(shift)))


def elementwise(op: Operation, staged: Sequence[Staged]) -> Sums:
    first = _operand(op, op.ifm, staged[0], FIRST_INPUTS, WIDE, op.ifm_scale)
    if op.ifm2 is None:
        require(op.mode in ("abs", "clz"))
        return Sums([*first.stages, Call(f"each_{op.mode}", Operands(WIDE, WIDE))], max(first.bound, 32))
    second = _operand(op, op.ifm2, staged[1], SECOND_INPUTS, SECOND_WIDE, op.ifm2_scale)
    a, b = (second.bound, first.bound) if op.swap_operands else (first.bound, second.bound)
    operands = Operands(SECOND_WIDE, WIDE) if op.swap_operands else Operands(WIDE, SECOND_WIDE)
    bounds = {
        "add": a + b,
        "sub": a + b,
        "mul": a * b,
        "min": max(a, b),
        "max": max(a, b),
        "shl": a << 31,
        "shr": a + 1,
    }
    require(op.mode in bounds and bounds[op.mode] <= SAFE_PRODUCT)
    call = Call(f"each_{op.mode}", operands)
    if op.mode == "shr":
        terms = np.stack(rounding_terms(op.scale.rounding, np.arange(32), op.scale.double_round), axis=1)
        assert terms.strides == (2 * WORD_BYTES, WORD_BYTES)
        call = Call("each_shr", ShiftRight(operands.a, operands.b, terms))
    return Sums([*first.stages, *second.stages, call], bounds[op.mode])


def _operand(op: Operation, operand: FeatureMap, staged: Staged, inputs: int, values: int, scale: Scale) -> Sums:
    has_own_channels = operand.storage != "scalar" and operand.shape.depth == op.shape.depth
    fetch = Call("gather_sum" if has_own_channels else "gather_for_all", Gather(inputs, values, 1, _ITSELF))
    return _rescaled(Sums([fetch], staged.bound), values, scale)


def _rescaled(sums: Sums, values: int, scale: Scale) -> Sums:
    if scale.multiplier == 1 and not scale.shift:
        return sums
    product = sums.bound * abs(scale.multiplier)
    require(product <= SAFE_PRODUCT and scale.shift <= _LARGEST_SHIFT)
    above, below = map(int, rounding_terms(scale.rounding, scale.shift, scale.double_round))
    rescale = Call("rescale", Rescale(values, scale.multiplier, scale.shift, above, below))
    return Sums([*sums.stages, rescale], (product >> scale.shift) + 2)  # rounding adds less than two


def _in_accumulators(op: Operation, sums: Sums) -> Sums:
    half = 1 << (op.accumulator_bits - 1)
    if sums.bound < half:
        return sums
    return Sums([*sums.stages, Call("wrap", Wrap(64 - op.accumulator_bits))], half)


def _tap_places(op: Operation, ifm: Staged) -> np.ndarray:
    y, x = op.kernel.y, op.kernel.x
    rows, columns = np.arange(y.taps) * (y.dilation * ifm.row), np.arange(x.taps) * (x.dilation * ifm.column)
    return (rows.reshape(-1, 1) + columns).ravel()
