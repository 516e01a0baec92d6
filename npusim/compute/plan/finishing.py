"""The output stage as kernels: scale, clamp and table."""

import numpy as np

from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.scaling import ChannelTable, Finish, LookUp
from npusim.compute.output import Scales, clamp_of
from npusim.compute.plan.addresses import Addresses, require
from npusim.compute.plan.sums import Sums
from npusim.compute.rounding import SAFE_PRODUCT, magnitude, rounding_terms
from npusim.ops.types import BRICK, INTERNAL, Operation
from npusim.support.arithmetic import round_up

_INT32 = range(-(1 << 31), 1 << 31)
_INT64_MAX = (1 << 63) - 1


def finished(op: Operation, sums: Sums, scales: Scales, addresses: Addresses) -> list[Call]:
    """All the operation's stages but the store."""
    bits = 8 * op.ofm.dtype.itemsize
    require(bits <= 32)
    stages = _scaled(op, sums, scales)
    if op.table:
        span = op.table.span
        require(op.table.function == "direct")
        assert span and span.region == INTERNAL and span.length == 256 * op.ofm.dtype.itemsize
        stages.append(Call(f"look_up_{bits}", LookUp(addresses.to_read(span) + span.start, op.table.first_input)))
    return stages


def _scaled(op: Operation, sums: Sums, scales: Scales) -> list[Call]:
    bias, multiplier, shift = scales
    zero_point, (low, high) = op.ofm.zero_point, clamp_of(op)
    above, below = rounding_terms(op.scale.rounding, shift, op.scale.double_round)
    largest_result = _largest_result(sums.bound, scales, np.maximum(above, below))
    require(largest_result <= SAFE_PRODUCT)  # beyond which `Executor` saturates

    rows = ChannelTable(multiplier, bias * multiplier, shift, above, below)
    table = np.zeros((len(rows), round_up(op.shape.depth, BRICK)), np.int64)
    table[:, : op.shape.depth] = rows
    finish = Finish(table, table.strides[0], zero_point, low, high)

    must_fit = (int(multiplier.max()), largest_result + abs(zero_point), low, high)
    if sums.is_narrow and all(number in _INT32 for number in must_fit):
        return [*sums.stages, Call("finish_narrow", finish)]
    return [*sums.widened().stages, Call("finish_wide", finish)]


def _largest_result(sums_bound: int, scales: Scales, rounding: np.ndarray) -> int:
    """No scaled value is further from zero. It also requires that none leaves 64 bits on the way."""
    bias, multiplier, shift = scales
    if (sums_bound + magnitude(bias)) * magnitude(multiplier) >= SAFE_PRODUCT // 2:
        bias, multiplier, shift, rounding = (each.astype(object) for each in (*scales, rounding))  # Python's integers
    products = (sums_bound + np.abs(bias)) * multiplier
    require((products <= _INT64_MAX - rounding).all())
    return int(((products >> shift) + 2 * (shift > 0)).max())  # rounding adds less than two
