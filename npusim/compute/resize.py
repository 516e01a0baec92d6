"""The U85's resize, up to the output stage."""

import numpy as np

from npusim.ops.types import Operation

_FRACTION_BITS = 16


def resize(op: Operation, ifm: np.ndarray) -> np.ndarray:
    assert op.resize is not None
    values = ifm.astype(np.int64) - op.ifm.zero_point
    for axis, (numerator, denominator, offset) in enumerate(op.resize):
        before, fraction = np.divmod(np.arange(op.shape[axis]) * denominator + offset, numerator)
        if op.mode == "nearest":
            before += 2 * fraction >= numerator
        sampled = values.take(before, axis, mode="clip")
        if op.mode == "bilinear":
            weight = fraction.reshape((-1, 1, 1) if axis == 0 else (-1, 1))
            sampled = sampled * (numerator - weight) + values.take(before + 1, axis, mode="clip") * weight
        values = sampled
    return values << _FRACTION_BITS
