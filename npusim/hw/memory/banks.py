"""The NPU's own RAM: which earlier work has to finish before something new has room in it.

This is worked out while a stream is scheduled. Earlier work is named by two counts from the start of the stream:
jobs of the MAC array, and pieces of the output unit.
"""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.ops.types import Banks, Shape

NO_LIMIT = 0
_PAIR = 2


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


@dataclass(slots=True)
class _Entry:
    size: int
    # It can leave once this much work is done.
    jobs: int = 0
    pieces: int = 0


class Buffer:
    """Entries leave in the order of their last use. One that is too large for the buffer passes through alone."""

    def __init__(self, capacity: int, slots: int) -> None:
        """It holds at most `capacity` bytes in at most `slots` entries. Either can be NO_LIMIT."""
        self.capacity = capacity
        self.slots = slots
        # The work that must be done before all that was allocated so far has room.
        self.after_jobs = 0
        self.after_pieces = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()  # the next to leave comes first
        self._used = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def allocate(self, key: Hashable, size: int) -> None:
        while self._entries:
            lacks_bytes = self.capacity != NO_LIMIT and self._used + size > self.capacity
            lacks_slot = self.slots != NO_LIMIT and len(self._entries) >= self.slots
            if not (lacks_bytes or lacks_slot):
                break
            self._evict()
        self._entries[key] = _Entry(size)
        self._used += size

    def use_until(self, key: Hashable, *, jobs: int = 0, pieces: int = 0) -> None:
        """The entry, if it is still there, has to stay until that much work is done."""
        if entry := self._entries.get(key):
            entry.jobs = jobs
            entry.pieces = pieces
            self._entries.move_to_end(key)

    def drain(self) -> None:
        while self._entries:
            self._evict()

    def _evict(self) -> None:
        _key, entry = self._entries.popitem(last=False)
        self._used -= entry.size
        if entry.jobs > self.after_jobs:
            self.after_jobs = entry.jobs
        if entry.pieces > self.after_pieces:
            self.after_pieces = entry.pieces


class Ram:
    """The input buffer (IB) and the accumulator buffer (AB).

    The U85 has a RAM for each. The U55 and U65 cut a pair of each from the banks of one RAM, as the stream says.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.inputs = Buffer(parameters.input_bytes, parameters.input_slots)
        if parameters.accumulator_bytes:
            self.accumulators = Buffer(parameters.accumulator_bytes, slots=NO_LIMIT)
        else:
            self.accumulators = Buffer(capacity=NO_LIMIT, slots=_PAIR)
        self._banks: Banks | None = None

    def divide(self, banks: Banks | None, earlier_pieces: int) -> None:
        """Lays the RAM out for the next operation. What a moved buffer holds must leave first."""
        old = self._banks
        self._banks = banks
        if banks is None:  # each operation lays out the U85's input buffer in its own way
            self.inputs.drain()
            return
        if old is None:
            return
        if banks.input_end != old.input_end:
            self.inputs.drain()
        if banks.accumulator_start != old.accumulator_start:
            self.accumulators.drain()
        if banks.input_end > old.accumulator_start:  # the input grows over accumulators that may still be in use
            self.inputs.after_pieces = max(self.inputs.after_pieces, earlier_pieces)
