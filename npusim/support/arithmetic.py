"""Whole-number arithmetic that Python has no name for."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np

Whole = TypeVar("Whole", int, "np.ndarray")  # a number, or an array of them


def ceil_div(value: Whole, divisor: Whole | int) -> Whole:
    return -(-value // divisor)


def round_up(value: Whole, multiple: Whole | int) -> Whole:
    return -(-value // multiple) * multiple


def spans(start: int, end: int, length: int) -> list[tuple[int, int]]:
    """Cuts a half-open range into ranges of that length. The last may be shorter."""
    return [(first, min(first + length, end)) for first in range(start, end, length)]
