"""Arrays for a model's inputs: checked, or made up."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from npudriver import limits
from npudriver.errors import Error
from npudriver.program import Tensor

_log = logging.getLogger(__name__)


class Doubts(list[str]):
    """Where data may not mean what its owner thinks. Each is logged as a warning, once."""

    def add(self, doubt: str) -> None:
        if doubt not in self:
            self.append(doubt)
            _log.warning("%s", doubt)


def checked_inputs(tensors: Sequence[Tensor], given: Sequence[Any], doubts: Doubts | None = None) -> list[np.ndarray]:
    if not isinstance(given, list | tuple):
        if len(tensors) != 1:
            raise Error(f"give the {len(tensors)} inputs as a list of arrays")
        given = [given]
    if len(given) != len(tensors):
        names = ", ".join(f"'{tensor.name}'" for tensor in tensors) or "none"
        raise Error(f"{len(given)} inputs were given and the model has {len(tensors)}: {names}")
    doubts = Doubts() if doubts is None else doubts
    return [checked_input(tensor, value, doubts) for tensor, value in zip(tensors, given, strict=True)]


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape


def fits(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    return _without_leading_ones(shape) == _without_leading_ones(tensor.shape)


def checked_input(tensor: Tensor, value: Any, doubts: Doubts, rows: int | None = None) -> np.ndarray:
    """Another type is taken only if no value changes by it. With `rows`, there are so many along a leading axis."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise Error(f"input '{tensor.name}' is not a rectangular array") from None
    if not fits(tensor, array.shape[1:] if rows else array.shape):
        raise Error(f"input '{tensor.name}' must have the shape {tensor.shape}, not {array.shape}")
    if array.dtype != tensor.dtype:
        if array.dtype.kind not in ("biuf" if tensor.dtype.kind == "f" else "biu"):
            hint = (
                " Quantise it with scale {} and zero point {}.".format(*vars(q).values())
                if (q := tensor.quantization)
                else ""
            )
            raise Error(f"input '{tensor.name}' must be {tensor.dtype}, not {array.dtype}.{hint}")
        if tensor.dtype.kind != "f" and (array.astype(tensor.dtype) != array).any():
            cause = f"input '{tensor.name}' is {tensor.dtype}, which cannot hold {array.min()} to {array.max()}"
            raise Error(cause + conversion_hint(array.dtype, tensor))
        if array.dtype.kind in "iu" and array.dtype.itemsize <= 2:  # such data is quantised, and for another type
            doubt = f"input '{tensor.name}' is {tensor.dtype} and was given {array.dtype}, whose values were kept"
            doubts.add(doubt + conversion_hint(array.dtype, tensor))
    return array.astype(tensor.dtype, copy=False).reshape((rows, *tensor.shape) if rows else tensor.shape)


def conversion_hint(given: np.dtype, tensor: Tensor) -> str:
    """The two 8-bit types hold the same pixel, or the same real value, 128 apart."""
    remedy = {("uint8", "int8"): "subtract", ("int8", "uint8"): "add"}.get((given.name, tensor.dtype.name))
    return f"; to turn {given} pixels into {tensor.dtype}, {remedy} 128" if remedy else ""


def random_inputs(tensors: Sequence[Tensor], seed: int) -> list[np.ndarray]:
    """Integers of 8 and 16 bits span their range. Wider ones are often indices, so they are 0 or 1."""
    generator, arrays = np.random.default_rng(seed), []
    for tensor in tensors:
        limits.require_within(tensor.nbytes, limits.REGION_BYTES, f"the size of input '{tensor.name}' in bytes")
        if tensor.dtype.kind == "f":
            arrays.append(generator.uniform(-1, 1, tensor.shape).astype(tensor.dtype))
        elif tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2:
            kind = np.iinfo(tensor.dtype)
            arrays.append(generator.integers(kind.min, kind.max, tensor.shape, tensor.dtype, endpoint=True))
        else:
            arrays.append(generator.integers(0, 2, tensor.shape).astype(tensor.dtype))
    return arrays
