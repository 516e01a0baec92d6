"""The NPU's own RAM: which earlier work has to finish before something new has room in it.

This is worked out while a stream is scheduled. Earlier work is named by two counts from the start of the stream:
jobs of the MAC array, and pieces of the output unit.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from npudriver.npus import Npu
from npusim.hw.tables import Column, Numbers, column, firsts, table_of
from npusim.ops.types import Banks, Shape

NO_LIMIT = 0
NEVER_BEFORE = -1
_BEYOND_ANY_SIZE = 1 << 62


class _Words(NamedTuple):
    """The rows, columns and bytes of a pixel in one word of the U85's input buffer, by the depth of the slice."""

    shallow: Shape
    middling: Shape
    deep: Shape


_SHALLOW_BYTES = 16  # of a pixel, at the most
_MIDDLING_BYTES = 32
_U85_WORDS = {  # by the number of MACs, from Vela
    128: _Words(Shape(1, 2, 16), Shape(1, 1, 32), Shape(1, 1, 32)),
    256: _Words(Shape(2, 2, 16), Shape(1, 2, 32), Shape(1, 1, 64)),
    512: _Words(Shape(2, 2, 16), Shape(1, 2, 32), Shape(1, 1, 64)),
    1024: _Words(Shape(2, 4, 16), Shape(2, 2, 32), Shape(1, 2, 64)),
    2048: _Words(Shape(4, 4, 16), Shape(2, 4, 32), Shape(2, 2, 64)),
}


def input_word(npu: Npu, microblock: Shape, pixel_bytes: int) -> Shape:
    """The least that the input buffer can hold: rows, columns, and bytes of each pixel."""
    if not npu.is_u85:
        return Shape(1, 1, 1)
    words = _U85_WORDS[npu.macs]
    if pixel_bytes <= _SHALLOW_BYTES:
        word = words.shallow
    elif pixel_bytes <= _MIDDLING_BYTES:
        word = words.middling
    else:
        word = words.deep
    is_flat = microblock.height == 1 and microblock.width == 4
    if is_flat and word.height == 2 and word.width == 2:  # the word's four pixels lie in a row, as the microblock's do
        return Shape(1, 4, word.depth)
    return word


class Uses(NamedTuple):
    """Each use of an entry of a buffer, in order."""

    size: Column  # bytes
    slots: Column  # the most entries that the buffer holds at the time
    earlier: Column  # the last use of the same entry, or NEVER_BEFORE
    kept_from: Column  # what was last used before this use has to leave, because the buffer moves
    together_from: Column  # the first of the uses that are given room together with this one


class Buffer:
    """Entries leave in the order of their last use. One that is too large for the buffer passes through alone."""

    def __init__(self, capacity: int, uses: Uses) -> None:
        """It holds at most `capacity` bytes, which can be NO_LIMIT."""
        self._uses = uses
        is_reused = (uses.earlier != NEVER_BEFORE).any()
        oldest = (_oldest_kept if is_reused else _oldest_kept_in_turn)(capacity or _BEYOND_ANY_SIZE, uses)
        self._oldest_before = oldest[:-1]
        self._oldest_after = oldest[1:]

    @property
    def is_missing(self) -> Column:
        """For each use, whether its entry has to be brought in."""
        return self._uses.earlier < self._oldest_before

    def room_after(self, held_until: Column) -> Column:
        """For each use, how much work must be done before it has room. Each holds its entry until so much is done."""
        before_use = np.maximum.accumulate(np.concatenate([[0], held_until]))
        # An entry that is pushed out by one that came with it was never used, and so holds nothing up.
        pushed_out = np.minimum(self._oldest_after, self._uses.together_from)
        pushes = self._oldest_after > self._oldest_before
        return np.maximum.accumulate(before_use[pushed_out] * pushes)


def _oldest_kept(capacity: int, uses: Uses) -> Column:
    """At the start and after each use, the first use whose entry has not had to leave."""
    held: list[int | None] = uses.size.tolist()  # an entry's size stands with its last use
    oldest = entries = used = 0
    results = [oldest]
    rows = zip(uses.size.tolist(), uses.slots.tolist(), uses.earlier.tolist(), uses.kept_from.tolist(), strict=True)
    for use, (size, slots, earlier, kept_from) in enumerate(rows):
        if earlier >= oldest:
            held[use], held[earlier] = held[earlier], None
        else:
            while entries and (entries >= slots or used + size > capacity or oldest < kept_from):
                if (leaving := held[oldest]) is not None:
                    entries -= 1
                    used -= leaving
                oldest += 1
            entries += 1
            used += size
        results.append(oldest)
    return column(results)


def _oldest_kept_in_turn(capacity: int, uses: Uses) -> Column:
    """The same without a loop, if no entry is used twice."""
    use = np.arange(len(uses.size))
    bytes_before = firsts(uses.size)
    for_bytes = np.searchsorted(bytes_before, bytes_before[1:] - capacity)
    for_a_slot = use + 1 - uses.slots
    oldest = np.minimum(np.maximum.reduce([for_bytes, for_a_slot, uses.kept_from]), use)
    return np.maximum.accumulate(np.concatenate([[0], oldest]))


class Moves(NamedTuple):
    """How each operation lays the RAM out anew. What a moved buffer holds must leave first.

    The U85 has a RAM for the input buffer (IB) and one for the accumulator buffer (AB). The U55 and U65 cut a pair of
    each from the banks of one RAM, as the stream says.
    """

    inputs: Numbers
    accumulators: Numbers
    inputs_over_accumulators: Numbers  # the input buffer grows over accumulators that may still be in use


def moves(banks: Sequence[Banks | None]) -> Moves:
    """`banks` are those of each operation."""
    return table_of(Moves, (_move(old, new) for old, new in pairwise([None, *banks])))


def _move(old: Banks | None, new: Banks | None) -> Moves:
    if old is None or new is None:  # each operation lays out the U85's input buffer in its own way
        return Moves(inputs=True, accumulators=False, inputs_over_accumulators=False)
    return Moves(
        inputs=new.input_end != old.input_end,
        accumulators=new.accumulator_start != old.accumulator_start,
        inputs_over_accumulators=new.input_end > old.accumulator_start,
    )


def kept_from(op: Column, is_moved: Column) -> Column:
    """For uses by those operations, the first use since the buffer last moved."""
    last_move = np.maximum.accumulate(np.arange(len(is_moved)) * is_moved)
    return np.searchsorted(op, last_move)[op]
