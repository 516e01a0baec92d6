"""Scaling with rounding: (value * multiplier + r) >> shift, where r depends on the mode and the product's sign."""

from functools import cache

import numpy as np

from npusim.ops.types import Rounding, Scale

Integers = np.ndarray | int
SAFE_PRODUCT = 1 << 62  # with any rounding term added, a smaller one still fits in 64 bits
_SHIFTS = 64


def rounding_terms(rounding: Rounding, shift: Integers, double_round: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """r for products that are not negative, and r for those that are."""
    above, below = _terms_by_shift(rounding, double_round)
    return above[shift], below[shift]


@cache
def _terms_by_shift(rounding: Rounding, double_round: int) -> tuple[np.ndarray, np.ndarray]:
    shift = np.arange(_SHIFTS)
    half = np.array([1 << each >> 1 for each in range(_SHIFTS)])
    second = np.where(shift > 31 - double_round, (1 << 30) >> double_round, 0)
    one = np.minimum(shift, 1)
    zero = np.zeros_like(half)
    return {
        "double": (half + second, half - second),
        "natural": (half, half),
        "truncate": (zero, half - one + half),
        "double_asymmetric": (half + second, half + second),
        "symmetric": (half, half - one),
        "floor": (zero, zero),
    }[rounding]


def magnitude(values: Integers) -> int:
    values = np.asarray(values)
    return abs(int(values.item())) if values.size == 1 else max(int(values.max()), -int(values.min()))


def rescale(
    values: np.ndarray, multiplier: Integers, shift: Integers, rounding: Rounding, double_round: int = 0
) -> np.ndarray:
    """Exact for any 64-bit operands. A result beyond 64 bits saturates."""
    above, below = rounding_terms(rounding, shift, double_round)
    if magnitude(values) * magnitude(multiplier) < SAFE_PRODUCT - (1 << 31):
        product = values * multiplier
        is_negative = product >> 63  # as a mask, which is quicker than `np.where`
        return (product + above + (is_negative & (below - above))) >> shift
    product = values.astype(object) * np.asarray(multiplier).astype(object)
    exact = (product + np.where(product < 0, below, above).astype(object)) >> np.asarray(shift).astype(object)
    return np.clip(exact, -SAFE_PRODUCT, SAFE_PRODUCT).astype(np.int64)


def apply_scale(values: np.ndarray, scale: Scale) -> np.ndarray:
    if scale.shift:
        return rescale(values, *scale)
    return values if scale.multiplier == 1 else values * scale.multiplier


def wrap(values: np.ndarray, bits: int) -> np.ndarray:
    """As a signed register of that width would hold them."""
    return values << (64 - bits) >> (64 - bits)
