"""Copies an operand into a dense, padded array, less its zero point. An OFM may then overwrite its own IFM."""

from typing import NamedTuple

import numpy as np

from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.moving import FILL_BYTES, Fill, Stage
from npusim.compute.plan.addresses import Addresses, require
from npusim.ops.types import BRICK, FeatureMap, Kernel, Operation, Shape

_SLACK = 2 * FILL_BYTES  # kernels read and fill whole bricks, even at the last pixel


class Staged(NamedTuple):
    calls: list[Call]
    address: int
    row: int  # bytes from one to the next
    column: int
    bound: int  # no value is further from zero


def staged_bits(op: Operation) -> int:
    return 16 if op.kind in ("conv", "depthwise") else 32


def bytes_to_stage(op: Operation, operand: FeatureMap) -> int:
    return _padded_shape(operand, op.kernel).elements * staged_bits(op) // 8 + _SLACK


def stage(op: Operation, operand: FeatureMap, addresses: Addresses, buffer: np.ndarray, padding: int = 0) -> Staged:
    bits, start = staged_bits(op), buffer.ctypes.data
    require(bytes_to_stage(op, operand) <= len(buffer))
    if operand.storage == "scalar":
        return _stage_scalar(op, operand, start)
    kernel, (height, width, depth) = op.kernel, operand.shape
    require(operand.in_memory and kernel.upscale == "none" and height and width)
    source_bits, is_signed = 8 * operand.dtype.itemsize, operand.dtype.kind == "i"
    half = 1 << (source_bits - 1)
    offset = (0 if is_signed else half) - operand.zero_point
    low, high = offset - half, offset + half - 1
    require(-(1 << (bits - 1)) <= low and high < 1 << (bits - 1))

    padded = _padded_shape(operand, kernel)
    column = depth * bits // 8
    row = padded.width * column
    inside = start + kernel.y.pad_before * row + kernel.x.pad_before * column
    calls = []
    if kernel.is_padded:  # first, because a fill may run on into the values
        row_end = inside + width * column
        last_end = row_end + (height - 1) * row
        calls += [
            Call("fill", Fill(start, inside - start, 1, 0, padding)),
            Call("fill", Fill(row_end, row - width * column, height - 1, row, padding)),
            Call("fill", Fill(last_end, start + padded.height * row - last_end, 1, 0, padding)),
        ]
    for tile in operand.tiles:
        record = Stage(
            tile.height,
            tile.width,
            *divmod(depth, BRICK),
            source=addresses.to_read(operand.extent(tile)) + tile.base,
            source_row=operand.stride_y,
            source_column=operand.stride_x,
            source_brick=operand.stride_brick,
            target=inside + tile.top * row + tile.left * column,
            target_row=row,
            target_column=column,
            flip=0 if is_signed else half,
            offset=offset,
        )
        calls.append(Call(f"stage_{source_bits}_as_{bits}", record))
    return Staged(calls, start, row, column, max(-low, high, abs(padding)))


def _stage_scalar(op: Operation, operand: FeatureMap, start: int) -> Staged:
    value = int(np.array(operand.scalar).astype(operand.dtype)) - operand.zero_point
    require(op.kind == "elementwise" and -(1 << 31) <= value < 1 << 31)
    return Staged([Call("fill", Fill(start, FILL_BYTES, 1, 0, value))], start, 0, 0, abs(value))


def _padded_shape(operand: FeatureMap, kernel: Kernel) -> Shape:
    height, width, depth = operand.shape
    y, x = kernel.y, kernel.x
    return Shape(y.pad_before + height + y.pad_after, x.pad_before + width + x.pad_after, depth)
