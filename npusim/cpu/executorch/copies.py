"""Copies and views. Each function takes its kernel's arguments, the last of which is what the kernel writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def convert(values: np.ndarray, *rest: Any) -> np.ndarray:
    """A new order of dimensions needs no work here, because each tensor's storage has its own."""
    return values.astype(rest[-1].dtype)


def copy(target: np.ndarray, source: np.ndarray, *_: Any) -> np.ndarray:
    return np.broadcast_to(source, target.shape).astype(target.dtype)


def view(values: np.ndarray, sizes: Sequence[int], *_: Any) -> np.ndarray:
    return values.reshape(sizes)


def squeeze(values: np.ndarray, axes: int | Sequence[int], *_: Any) -> np.ndarray:
    """An axis that is longer than 1 stays."""
    listed = [axes] if isinstance(axes, int) else axes
    return values.squeeze(tuple(axis for axis in listed if values.ndim and values.shape[axis] == 1))


def unsqueeze(values: np.ndarray, axis: int, *_: Any) -> np.ndarray:
    return np.expand_dims(values, axis)


def permute(values: np.ndarray, axes: Sequence[int], *_: Any) -> np.ndarray:
    return values.transpose(axes)


def transpose(values: np.ndarray, first: int, second: int, *_: Any) -> np.ndarray:
    return values.swapaxes(first, second) if values.ndim else values


def transpose_matrix(values: np.ndarray, *_: Any) -> np.ndarray:
    return values.T


def expand(values: np.ndarray, sizes: Sequence[int], *_: Any) -> np.ndarray:
    """A size of -1 keeps the axis as it is."""
    return np.broadcast_to(values, [values.shape[at] if sizes[at] == -1 else sizes[at] for at in range(-len(sizes), 0)])


def slice_of(values: np.ndarray, axis: int, start: int | None, end: int | None, step: int, *_: Any) -> np.ndarray:
    return values.take(np.arange(values.shape[axis])[start:end:step], axis)


def narrow(values: np.ndarray, axis: int, start: int, length: int, *_: Any) -> np.ndarray:
    return values.take(np.arange(values.shape[axis])[start:][:length], axis)


def select(values: np.ndarray, axis: int, index: int, *_: Any) -> np.ndarray:
    return values.take(index, axis)


def split(values: np.ndarray, size: int, axis: int, *_: Any) -> list[np.ndarray]:
    return np.split(values, range(size, values.shape[axis], size), axis)


def split_by_sizes(values: np.ndarray, sizes: Sequence[int], axis: int, *_: Any) -> list[np.ndarray]:
    return np.split(values, np.cumsum(sizes)[:-1], axis)


def unbind(values: np.ndarray, axis: int, *_: Any) -> list[np.ndarray]:
    return list(np.moveaxis(values, axis, 0))


def join(parts: Sequence[np.ndarray], axis: int, *rest: Any) -> np.ndarray:
    """PyTorch passes over an empty tensor of one dimension."""
    kept = [part for part in parts if part.shape != (0,)] or parts
    return np.concatenate(kept, axis, dtype=rest[-1].dtype, casting="unsafe")


def append_row(rows: np.ndarray, row: np.ndarray, index: int) -> np.ndarray:
    """How `map` and `scan` gather their results."""
    return np.concatenate([rows[:index], np.expand_dims(row, 0)])
