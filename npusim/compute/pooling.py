"""Pooling and reduction."""

import numpy as np

from npusim.compute.rounding import rescale
from npusim.compute.windows import padded_input, windows
from npusim.ops.types import Operation

_TAPS = (2, 3)
_ARGMAX_INDEX_SHIFT = 16


def pool(op: Operation, ifm: np.ndarray) -> np.ndarray:
    """The accumulators. Those of an average hold its sums."""
    # Padding must never win, and must fit the accumulator: a window of nothing else may be kept for the next operation.
    least = -1 << (op.accumulator_bits - 1)
    padding = {"max": least, "argmax_x": least, "argmax_y": least, "min": -least - 1}.get(op.mode, 0)
    taps = windows(op, padded_input(op, ifm.astype(np.int64) - op.ifm.zero_point, np.int64, padding, 0))
    if op.mode == "max":
        return taps.max(axis=_TAPS)
    if op.mode == "min":
        return taps.min(axis=_TAPS)
    if op.mode.startswith("argmax"):
        along = taps.max(axis=2 if op.mode == "argmax_x" else 3)
        return (along.argmax(axis=2) << _ARGMAX_INDEX_SHIFT) + along.max(axis=2) % (1 << _ARGMAX_INDEX_SHIFT)
    sums = taps.sum(axis=_TAPS)
    return sums.sum(axis=2, keepdims=True) if op.mode == "reduce_sum" else sums


def average(op: Operation, sums: np.ndarray, by_reciprocal: bool) -> np.ndarray:
    """Divides by the number of taps that lie inside the IFM. The U85 multiplies by its reciprocal instead."""
    inside = np.ones((op.ifm.shape.height, op.ifm.shape.width, 1), np.int64)
    counts = np.maximum(windows(op, padded_input(op, inside, np.int64, 0, 1)).sum(axis=_TAPS), 1)
    if not by_reciprocal:
        half = 0 if op.scale.rounding == "truncate" else counts // 2
        return np.sign(sums) * ((np.abs(sums) + half) // counts)
    return rescale(sums, *reciprocal(counts), op.scale.rounding, op.scale.double_round)


def reciprocal(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As a multiplier and a shift."""
    bits = np.ceil(np.log2(counts)).astype(np.int64)
    return (((1 << 30) + 1) << bits) // counts, 30 + bits
