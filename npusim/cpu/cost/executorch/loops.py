"""The loops that many of ExecuTorch's kernels share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from npusim.cpu.cost.operator import Operand
from npusim.cpu.cost.work import Law, Trips

_WORD_BYTES, _BLOCK_BYTES = 4, 64


class Split(NamedTuple):
    """The positions along the axes before one axis, along that axis, and along those after it."""

    outer: int
    length: int
    inner: int


class Copies(NamedTuple):
    """Calls of memcpy, all of one size."""

    calls: float
    nbytes: int


def split_at(operand: Operand, axis: int) -> Split:
    shape = operand.shape or (1,)
    axis %= len(shape)
    return Split(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


def carries(shape: Sequence[int]) -> int:
    """How often an axis starts again, as a coordinate is counted up through every position of the shape."""
    return sum(math.prod(shape[:axis]) for axis in range(len(shape)))


def memcpy_trips(*batches: Copies) -> dict[str, float]:
    """memcpy takes whole blocks first, then words, and then single bytes."""
    trips = dict.fromkeys(("copy", "block", "word", "odd_byte"), 0.0)
    for calls, nbytes in batches:
        blocks, rest = divmod(nbytes, _BLOCK_BYTES)
        words, odd_bytes = divmod(rest, _WORD_BYTES)
        trips["copy"] += calls
        trips["block"] += calls * blocks
        trips["word"] += calls * words
        trips["odd_byte"] += calls * odd_bytes
    return trips


def by_coordinates(elements: int, rank: int) -> Trips:
    """A loop that works out each element's offset, an axis at a time."""
    return {"element": elements, "element_axis": elements * rank}


def width_of(operand: Operand) -> str:
    """The variant of a kernel that only moves elements, whatever their type."""
    return f"{8 * operand.item_bytes}-bit"


def picked(source: Operand, result: Operand) -> tuple[Operand, ...]:
    """What a kernel touches if it reads only the elements that it writes."""
    return result._replace(is_constant=source.is_constant), result


def aten(law: Law, names: str) -> dict[str, Law]:
    """One law for several kernels. A name with no overload has the usual one."""
    return {f"aten::{name}" if "." in name else f"aten::{name}.out": law for name in names.split()}
