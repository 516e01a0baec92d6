"""The output stage as kernels: scale, clamp, table and store."""

import numpy as np

from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.moving import Store
from npusim.compute.kernels.scaling import ChannelTable, Finish, LookUp
from npusim.compute.output import Scales, clamp_of
from npusim.compute.plan.addresses import Addresses, require
from npusim.compute.plan.sums import LARGEST_SHIFT, Sums
from npusim.compute.rounding import SAFE_PRODUCT, magnitude, rounding_terms
from npusim.ops.types import BRICK, INTERNAL, Operation
from npusim.support.arithmetic import round_up

_INT32 = range(-(1 << 31), 1 << 31)
_SAFE_RESULT = 1 << 30  # with its rounding and a zero point that is no larger than half this, it fits in 32 bits


def finished(op: Operation, sums: Sums, scales: Scales, addresses: Addresses) -> list[Call]:
    """All the operation's stages."""
    bits = 8 * op.ofm.dtype.itemsize
    require(bits <= 32)
    stages = _scaled(op, sums, scales)
    if op.table:
        span = op.table.span
        require(op.table.function == "direct")
        assert span and span.region == INTERNAL and span.length == 256 * op.ofm.dtype.itemsize
        stages.append(Call(f"look_up_{bits}", LookUp(addresses.to_read(span) + span.start, op.table.first_input)))
    return [*stages, Call(f"store_{bits}", Store(op.shape.depth, op.ofm.stride_brick))]


def _scaled(op: Operation, sums: Sums, scales: Scales) -> list[Call]:
    bias, multiplier, shift = scales
    largest_multiplier = magnitude(multiplier)
    largest_product = (sums.bound + magnitude(bias)) * largest_multiplier
    zero_point, (low, high) = op.ofm.zero_point, clamp_of(op)
    leaves_room_to_round = largest_product < SAFE_PRODUCT // 2 or shift.max() <= LARGEST_SHIFT
    require(largest_product <= SAFE_PRODUCT and leaves_room_to_round and abs(zero_point) <= _SAFE_RESULT // 2)

    above, below = rounding_terms(op.scale.rounding, shift, op.scale.double_round)
    rows = ChannelTable(multiplier, bias * multiplier, shift, above, below)
    table = np.zeros((len(rows), round_up(op.shape.depth, BRICK)), np.int64)
    table[:, : op.shape.depth] = rows

    is_narrow = sums.is_narrow and largest_multiplier in _INT32 and low in _INT32 and high in _INT32
    if is_narrow and ((sums.bound + np.abs(bias)) * multiplier >> shift).max() <= _SAFE_RESULT:
        return [*sums.stages, Call("finish_narrow", Finish(table, table.strides[0], zero_point, low, high))]
    return [*sums.widened().stages, Call("finish_wide", Finish(table, table.strides[0], zero_point, low, high))]
