"""Copies an operand into a dense, padded array, less its zero point. An OFM may then overwrite its own IFM."""

from itertools import product
from typing import NamedTuple

import numpy as np

from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.moving import FILL_BYTES, Fill, Stage
from npusim.compute.plan.addresses import Addresses, require
from npusim.compute.windows import padded_shape
from npusim.ops.types import BRICK, FeatureMap, Kernel, Operation, Shape
from npusim.support.arithmetic import ceil_div

_SLACK = 2 * FILL_BYTES  # kernels read and fill whole bricks, even at the last pixel


class Staged(NamedTuple):
    calls: list[Call]
    address: int
    row: int  # bytes from one to the next
    column: int
    bound: int  # no value is further from zero


class _Layout(NamedTuple):
    start: int
    inside: int  # the address of the first value that is not padding
    end: int
    row: int
    column: int
    height: int  # upscaled, and without the padding
    width: int


def staged_bits(op: Operation) -> int:
    return 16 if op.kind in ("conv", "depthwise") else 32


def bytes_to_stage(op: Operation, operand: FeatureMap) -> int:
    return _staged_shape(op, operand).elements * staged_bits(op) // 8 + _SLACK


def stage(op: Operation, operand: FeatureMap, addresses: Addresses, buffer: np.ndarray, padding: int = 0) -> Staged:
    bits, start = staged_bits(op), buffer.ctypes.data
    require(bytes_to_stage(op, operand) <= len(buffer))
    if operand.storage == "scalar":
        return _stage_scalar(op, operand, start)
    require(operand.in_memory and operand.shape.elements)
    source_bits, is_signed = 8 * operand.dtype.itemsize, operand.dtype.kind == "i"
    half = 1 << (source_bits - 1)
    offset = (0 if is_signed else half) - operand.zero_point
    low, high = offset - half, offset + half - 1
    require(-(1 << (bits - 1)) <= low and high < 1 << (bits - 1))

    layout, factor = _layout(op, operand, start), op.kernel.upscale_factor
    calls = _fills(op.kernel, layout, padding)  # first, because a fill may run on into the values
    copies = range(factor if op.kernel.upscale == "nearest" else 1)  # of each value, along each axis
    for tile, down, across in product(operand.tiles, copies, copies):
        top, left = factor * tile.top + down, factor * tile.left + across
        record = Stage(
            min(tile.height, ceil_div(layout.height - top, factor)),
            min(tile.width, ceil_div(layout.width - left, factor)),
            *divmod(operand.shape.depth, BRICK),
            source=addresses.to_read(operand.extent(tile)) + tile.base,
            source_row=operand.stride_y,
            source_column=operand.stride_x,
            source_brick=operand.stride_brick,
            target=layout.inside + top * layout.row + left * layout.column,
            target_row=factor * layout.row,
            target_column=factor * layout.column,
            flip=0 if is_signed else half,
            offset=offset,
        )
        calls.append(Call(f"stage_{source_bits}_as_{bits}", record))
    return Staged(calls, start, layout.row, layout.column, max(-low, high, abs(padding)))


def _stage_scalar(op: Operation, operand: FeatureMap, start: int) -> Staged:
    value = int(np.array(operand.scalar).astype(operand.dtype)) - operand.zero_point
    require(op.kind == "elementwise" and -(1 << 31) <= value < 1 << 31)
    return Staged([Call("fill", Fill(start, FILL_BYTES, 1, 0, value))], start, 0, 0, abs(value))


def _staged_shape(op: Operation, operand: FeatureMap) -> Shape:
    return operand.shape if op.kind == "elementwise" else Shape(*padded_shape(op))


def _layout(op: Operation, operand: FeatureMap, start: int) -> _Layout:
    padded, y, x = _staged_shape(op, operand), op.kernel.y, op.kernel.x
    column = padded.depth * staged_bits(op) // 8
    row = padded.width * column
    inside = start + y.pad_before * row + x.pad_before * column
    height, width = padded.height - y.pad_before - y.pad_after, padded.width - x.pad_before - x.pad_after
    return _Layout(start, inside, start + padded.height * row, row, column, height, width)


def _fills(kernel: Kernel, layout: _Layout, padding: int) -> list[Call]:
    start, inside, end, row, column, height, width = layout
    if kernel.upscale == "zeros":
        require(padding == 0)
        return [Call("fill", Fill(start, end - start, 1, 0, 0))]
    if not kernel.is_padded:
        return []
    row_end = inside + width * column
    last_end = row_end + (height - 1) * row
    return [
        Call("fill", Fill(start, inside - start, 1, 0, padding)),
        Call("fill", Fill(row_end, row - width * column, height - 1, row, padding)),  # between the rows
        Call("fill", Fill(last_end, end - last_end, 1, 0, padding)),
    ]
