"""Which elements of its operands an operation can carry into some of its results, by its geometry alone.

The answers err on the large side: a weight of zero, say, does not cut a path.
"""

import numpy as np

from npusim.ops.types import Kernel, Operation, ResizeAxis, Shape, Window


def as_computed(op: Operation, stored: np.ndarray) -> np.ndarray:
    """Undoes the transposition and the reversal with which the OFM is stored."""
    computed = stored.transpose(np.argsort(op.axes))
    return computed if op.reversed_axis is None else np.flip(computed, op.reversed_axis)


def ifm_elements(op: Operation, wanted: np.ndarray) -> np.ndarray:
    """`wanted` is a mask over the result, and the answer one over the IFM."""
    shape = op.ifm.shape
    if op.kind == "elementwise":
        return _before_broadcast(wanted, shape)
    if op.mode == "none":
        return np.zeros(shape, bool)
    if op.resize:
        for axis, sampling in enumerate(op.resize):
            wanted = _before_resize(wanted, axis, sampling, shape[axis])
        return wanted
    for axis, window in enumerate((op.kernel.y, op.kernel.x)):
        wanted = _before_window(wanted, axis, op.kernel, window, shape[axis])
    return np.broadcast_to(wanted.any(axis=2, keepdims=True), shape) if op.sums_over_depth else wanted


def ifm2_elements(op: Operation, wanted: np.ndarray) -> np.ndarray:
    assert op.ifm2
    if op.title == "matmul":  # each column of IFM2 holds the weights of one channel of the result
        return np.broadcast_to(np.any(wanted, axis=(0, 1)).reshape(1, -1, 1), op.ifm2.shape)
    return _before_broadcast(wanted, op.ifm2.shape)


def _before_broadcast(wanted: np.ndarray, shape: Shape) -> np.ndarray:
    broadcast = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.asarray(wanted.any(axis=broadcast, keepdims=True))


def _before_window(wanted: np.ndarray, axis: int, kernel: Kernel, window: Window, size: int) -> np.ndarray:
    outputs = np.arange(wanted.shape[axis])[:, None]
    upscaled = outputs * window.stride + np.arange(window.taps) * window.dilation - window.pad_before
    unpadded = window.padded_input(len(outputs)) - window.pad_before - window.pad_after
    is_read = (upscaled >= 0) & (upscaled < unpadded)
    if kernel.upscale == "zeros":
        is_read &= upscaled % 2 == 0
    return _gathered(wanted, axis, upscaled // kernel.upscale_factor, is_read, size)


def _before_resize(wanted: np.ndarray, axis: int, sampling: ResizeAxis, size: int) -> np.ndarray:
    outputs = np.arange(wanted.shape[axis])[:, None]
    before = (outputs * sampling.denominator + sampling.offset) // sampling.numerator
    neighbours = np.clip(before + np.arange(2), 0, size - 1)
    return _gathered(wanted, axis, neighbours, np.ones(neighbours.shape, bool), size)


def _gathered(wanted: np.ndarray, axis: int, inputs: np.ndarray, is_read: np.ndarray, size: int) -> np.ndarray:
    """`inputs` has a row for each output along the axis, with the positions that its taps fall on."""
    lines = np.moveaxis(wanted, axis, 0)
    needed = np.zeros((size, *lines.shape[1:]), bool)
    for output in np.flatnonzero(lines.any(axis=(1, 2))):
        needed[inputs[output, is_read[output]]] |= lines[output]
    return np.moveaxis(needed, 0, axis)
