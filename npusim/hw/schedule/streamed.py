"""On the U85, whatever the MAC array does not take goes from memory straight to the output unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.hw.memory.patterns import Box, box_patterns, either
from npusim.hw.memory.transfers import Transfers
from npusim.hw.schedule.operations import Operations
from npusim.hw.schedule.pieces import Pieces
from npusim.hw.tables import Column, Shapes, column, flags, members, parts, picked, table_of
from npusim.ops.traversal import uses_mac
from npusim.ops.types import FeatureMap, Operation, ResizeAxis

_NOT_RESIZED = ResizeAxis(numerator=1, denominator=1, offset=0)


class _Operand(NamedTuple):
    feature_map: FeatureMap
    is_resized: bool = False
    y: ResizeAxis = _NOT_RESIZED
    x: ResizeAxis = _NOT_RESIZED
    rows_sampled: int = 1  # for each row of the result


def stream_operands(ops: Operations, pieces: Pieces, transfers: Transfers) -> Column:
    """Makes one transfer of all that each piece reads past the input buffer, and returns their bytes."""
    by_op = [_operands(chain) if ops.npu.is_u85 else [] for chain in ops.chains]
    operands = [operand for own in by_op for operand in own]
    if not operands:
        return np.zeros_like(pieces.op)
    piece, operand = members(by_op, pieces.op)

    # Each row of a resized result reads the rows that it lies between, even if the row above has read them too.
    is_resized = flags(each.is_resized for each in operands)
    read, row = parts(np.where(is_resized[operand], pieces.box.shape.height[piece], 1))
    piece, operand = piece[read], operand[read]
    box = picked(pieces.box, piece)
    shape = picked(table_of(Shapes, (each.feature_map.shape for each in operands)), operand)
    needed = either(is_resized[operand], _sampled_box(operands, operand, box, row), box.broadcast_to(shape))

    patterns = box_patterns([each.feature_map for each in operands], operand, needed, by_brick=True).owned_by(piece)
    transfers.give("stream", patterns, ops.step[pieces.op])
    return patterns.bytes_of_owners(len(pieces.op))


def _operands(chain: Sequence[Operation]) -> list[_Operand]:
    op = chain[0]
    if not uses_mac(op):
        taken_by_array = 0
    elif op.title == "matmul":
        taken_by_array = 2
    else:
        taken_by_array = 1
    inputs = [operand for member in chain for operand in member.inputs]
    return [_operand(op, each) for each in inputs[taken_by_array:] if each.in_memory]


def _operand(op: Operation, feature_map: FeatureMap) -> _Operand:
    if not op.resize or feature_map is not op.ifm:
        return _Operand(feature_map)
    y, x = op.resize
    return _Operand(feature_map, is_resized=True, y=y, x=x, rows_sampled=2 if op.mode == "bilinear" else 1)


def _sampled_box(operands: Sequence[_Operand], operand: Column, box: Box, row: Column) -> Box:
    """What a resize reads for that row of each box of its result."""
    y = picked(table_of(ResizeAxis, (each.y for each in operands)), operand)
    x = picked(table_of(ResizeAxis, (each.x for each in operands)), operand)
    top = _sampled(y, box.top + row)
    bottom = top + column(each.rows_sampled for each in operands)[operand]
    last_column = _sampled(x, box.right - 1) + 1  # the last pixel may lie between two columns
    return Box(top, bottom, _sampled(x, box.left), last_column + 1, box.front, box.back)


def _sampled(axis: ResizeAxis, position: Column) -> Column:
    """The input position at or before which an output position lies."""
    return (position * axis.denominator + axis.offset) // axis.numerator
