"""A tensor's axes may lie in memory in another order than that of its shape, as with PyTorch's channels_last.

An order lists the axes from the outermost in memory to the innermost. An empty one is the usual order.
"""

from collections.abc import Sequence

import numpy as np


def unless_usual(order: Sequence[int]) -> tuple[int, ...]:
    """Raises ValueError if it is no order."""
    if sorted(order) != list(range(len(order))):
        raise ValueError(f"{list(order)} is not an order of axes")
    return () if list(order) == sorted(order) else tuple(order)


def stored_shape(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    return tuple(shape[axis] for axis in order) or tuple(shape)


def as_stored(values: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """A view with the axes in the order of memory."""
    return values.transpose(order) if order else values


def from_stored(stored: np.ndarray, shape: Sequence[int], order: Sequence[int]) -> np.ndarray:
    """A view in `shape` of elements that are in the order of memory."""
    stored = stored.reshape(stored_shape(shape, order))
    return stored.transpose(np.argsort(order).tolist()) if order else stored
