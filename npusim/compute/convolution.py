"""Convolution and depthwise convolution, in floating point that is proven to be exact."""

import numpy as np

from npusim.compute.windows import padded_input, windows
from npusim.ops.types import Operation

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 1 << 24, 1 << 53
_PATCH_ELEMENTS = 1 << 20  # unrolled at a time, which keeps them in cache and memory flat


class Filter:
    """A kernel of taps x inputs x outputs, ready for inputs of at most `input_magnitude`."""

    def __init__(self, weights: np.ndarray, input_magnitude: int) -> None:
        matrix = weights.reshape(-1, weights.shape[2])
        self.sums = matrix.sum(axis=0, dtype=np.int64)
        bound = int(np.abs(matrix).sum(axis=0, dtype=np.int64).max()) * input_magnitude
        self.matrix = np.ascontiguousarray(matrix, _exact_type(bound))


def _exact_type(bound: int) -> type[np.number]:
    """The fastest type that holds every partial sum. None exceeds the bound, whatever the order of the additions."""
    if bound < _EXACT_IN_FLOAT32:
        return np.float32
    if bound < _EXACT_IN_FLOAT64:
        return np.float64
    return np.int64


def input_magnitude(op: Operation) -> int:
    limits = np.iinfo(op.ifm.dtype)
    return max(-limits.min, limits.max, abs(op.ifm.zero_point))


def convolve(op: Operation, ifm: np.ndarray, weights: Filter) -> np.ndarray:
    """The sums of raw input times weight. The caller subtracts zero point times `weights.sums`."""
    matrix = weights.matrix
    padded = padded_input(op, ifm, matrix.dtype, op.ifm.zero_point, op.ifm.zero_point)
    patches = windows(op, padded)
    if op.kind == "depthwise":
        return np.einsum("hwyxc,yxc->hwc", patches, matrix.reshape(patches.shape[2:]))
    sums = np.empty(op.shape, matrix.dtype)
    rows = max(1, _PATCH_ELEMENTS // (op.shape.width * len(matrix)))
    for top in range(0, op.shape.height, rows):
        unrolled = patches[top : top + rows].reshape(-1, len(matrix))
        np.matmul(unrolled, matrix, out=sums[top : top + rows].reshape(-1, op.shape.depth))
    return sums
