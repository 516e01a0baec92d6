"""Arrays for a model's inputs: checked, or made up."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npudriver import limits
from npudriver.dim_order import from_stored
from npudriver.errors import Error
from npudriver.program import Program, Tensor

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


def without_fixed(program: Program, given: Sequence[Any]) -> Sequence[Any]:
    """An ExecuTorch method's arguments that are no tensors were fixed at export. They may be given, or left out."""
    method = program.graphs[0].method
    fixed = method.fixed_inputs if method else {}
    if not (fixed and isinstance(given, list | tuple) and len(given) == len(program.inputs) + len(fixed)):
        return given
    for position, value in fixed.items():
        if not np.array_equal(given[position], np.array(value)):
            raise Error(f"argument {position} was fixed as {value!r} at export, so it cannot be {given[position]!r}")
    return [value for position, value in enumerate(given) if position not in fixed]


def inputs_for(program: Program, given: Sequence[Any]) -> list[Tensor]:
    """The program's inputs. One with a dynamic shape takes the shape of its array, if that is within its bound."""
    arrays = given if isinstance(given, list | tuple) else [given]
    tensors = program.inputs
    for position, (index, array) in enumerate(zip(program.graphs[0].inputs, arrays, strict=False)):
        bound, shape = tensors[position].shape, tuple(getattr(array, "shape", ()))
        is_dynamic = index in program.storage and program.storage[index].is_dynamic
        if is_dynamic and len(shape) == len(bound) and all(np.less_equal(shape, bound)):
            tensors[position] = replace(tensors[position], shape=shape)
    return tensors


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape


def fits(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    return _is_like(shape, tensor.shape) or _is_like(shape, tensor.stored_shape)


def _is_like(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return _without_leading_ones(shape) == _without_leading_ones(other)


def in_shape(tensor: Tensor, array: np.ndarray, rows: int | None) -> np.ndarray:
    """An array with its axes in the order of memory is taken too, unless that has the tensor's own shape."""
    if _is_like(array.shape[1:] if rows else array.shape, tensor.shape):
        return array.reshape((rows, *tensor.shape) if rows else tensor.shape)
    if rows:
        return np.stack([from_stored(row, tensor.shape, tensor.dim_order) for row in array])
    return from_stored(array, tensor.shape, tensor.dim_order)


def checked_input(tensor: Tensor, value: Any, doubts: Doubts, rows: int | None = None) -> np.ndarray:
    """Another type is taken only if no value changes by it. With `rows`, there are so many along a leading axis."""
    if type(value) is np.ndarray and value.shape == tensor.shape and value.dtype == tensor.dtype and not rows:
        return value
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)  # as for PyTorch's tensors
    except ValueError:
        raise Error(f"input '{tensor.name}' is not a rectangular array") from None
    except (TypeError, RuntimeError) as error:
        raise Error(f"input '{tensor.name}' must be {tensor.dtype}, and cannot be made an array: {error}") from None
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
        with np.errstate(all="ignore"):  # an overflow is refused below, and a signalling NaN becomes a quiet one
            converted = array.astype(tensor.dtype)
        if not _keeps_values(array, converted):
            cause = f"input '{tensor.name}' is {tensor.dtype}, which cannot hold {array.min()} to {array.max()}"
            raise Error(cause + conversion_hint(array.dtype, tensor))
        if array.dtype.kind in "iu" and array.dtype.itemsize <= 2:  # such data is quantised, and for another type
            doubt = f"input '{tensor.name}' is {tensor.dtype} and was given {array.dtype}, whose values were kept"
            doubts.add(doubt + conversion_hint(array.dtype, tensor))
        array = converted
    return in_shape(tensor, array, rows)


def _keeps_values(given: np.ndarray, converted: np.ndarray) -> bool:
    """A float may be rounded, but not to infinity."""
    if converted.dtype.kind == "f":
        return np.array_equal(np.isinf(converted), np.isinf(given))
    return np.array_equal(converted, given)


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
