"""The IFM as a kernel sees it: upscaled, padded, and cut into windows."""

import numpy as np

from npudriver import limits
from npusim.ops.types import Operation


def padded_shape(op: Operation) -> tuple[int, int, int]:
    return op.kernel.y.padded_input(op.shape.height), op.kernel.x.padded_input(op.shape.width), op.ifm.shape.depth


def check_size(op: Operation) -> None:
    """Bounds the arrays that lie between the IFM and the result."""
    height, width, depth = padded_shape(op)
    limits.require_within(height * width * depth, 2 * limits.TENSOR_ELEMENTS, "the number of padded IFM elements")
    unrolled = op.shape.width * op.kernel.taps * depth if op.kind == "conv" else 0  # one row of patches
    if op.mode.startswith("argmax"):
        unrolled = op.shape.elements * max(op.kernel.y.taps, op.kernel.x.taps)
    limits.require_within(unrolled, 2 * limits.TENSOR_ELEMENTS, "the number of IFM elements to unroll at once")


def padded_input(op: Operation, ifm: np.ndarray, dtype: np.dtype | type, padding: float, inserted: float) -> np.ndarray:
    """`padding` surrounds the values, and `inserted` goes between them when upscaling with zeros."""
    kernel, shape = op.kernel, padded_shape(op)
    if kernel.upscale == "nearest":
        ifm = ifm.repeat(2, axis=0).repeat(2, axis=1)
    elif kernel.upscale == "zeros":
        spread = np.full((2 * ifm.shape[0], 2 * ifm.shape[1], ifm.shape[2]), inserted, dtype)
        spread[::2, ::2] = ifm
        ifm = spread
    if ifm.shape == shape and not kernel.is_padded:
        return ifm.astype(dtype, copy=False)
    padded = np.empty(shape, dtype)
    top, left = kernel.y.pad_before, kernel.x.pad_before
    bottom, right = max(top, shape[0] - kernel.y.pad_after), max(left, shape[1] - kernel.x.pad_after)
    padded[:top] = padded[bottom:] = padded[:, :left] = padded[:, right:] = padding
    padded[top:bottom, left:right] = ifm[: bottom - top, : right - left]
    return padded


def windows(op: Operation, padded: np.ndarray) -> np.ndarray:
    """A view with the axes output row, output column, kernel row, kernel column, channel."""
    y, x = op.kernel.y, op.kernel.x
    row, column, channel = padded.strides
    shape = (op.shape.height, op.shape.width, y.taps, x.taps, padded.shape[2])
    strides = (row * y.stride, column * x.stride, row * y.dilation, column * x.dilation, channel)
    return np.ndarray(shape, padded.dtype, padded, 0, strides)
