"""Whole-number arithmetic that Python has no name for. It takes numbers, or arrays of them."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np

Whole = TypeVar("Whole", int, "np.ndarray")


def ceil_div(value: Whole, divisor: Whole | int) -> Whole:
    return -(-value // divisor)


def round_up(value: Whole, multiple: Whole | int) -> Whole:
    return -(-value // multiple) * multiple
