"""The NPU's own RAM: which earlier work has to finish before something new has room in it."""

from collections import OrderedDict
from collections.abc import Hashable

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.ops.types import Banks, Shape

Mark = tuple[int, int]  # a count of MAC jobs and a count of output pieces
_PAIR = 2
# From Vela. The rows, columns and bytes of a pixel in one word of the U85's input buffer, for a shallow, a middling
# and a deep slice. A flat microblock takes words of one row where there are four pixels to a word.
_U85_WORDS = {
    128: ((1, 2, 16), (1, 1, 32), (1, 1, 32)),
    256: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    512: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    1024: ((2, 4, 16), (2, 2, 32), (1, 2, 64)),
    2048: ((4, 4, 16), (2, 4, 32), (2, 2, 64)),
}


def input_word(npu: Npu, microblock: Shape, pixel_bytes: int) -> Shape:
    if not npu.is_u85:
        return Shape(1, 1, 1)
    word = Shape(*_U85_WORDS[npu.macs][(pixel_bytes > 16) + (pixel_bytes > 32)])
    return Shape(1, 4, word.depth) if microblock[:2] == (1, 4) and word[:2] == (2, 2) else word


class Buffer:
    """Entries leave in the order of their last use. Each has the mark at which its last user is done.

    A capacity or a number of slots of 0 is no limit. An entry that is too large passes through alone.
    """

    def __init__(self, capacity: int, slots: int) -> None:
        self.capacity, self.slots = capacity, slots
        self._entries: OrderedDict[Hashable, tuple[int, Mark]] = OrderedDict()
        self._used = 0
        self.needed: Mark = (0, 0)  # by everything allocated so far

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def allocate(self, key: Hashable, size: int) -> None:
        while self._entries and (0 < self.capacity < self._used + size or 0 < self.slots <= len(self._entries)):
            self._evict()
        self._entries[key] = (size, self.needed)
        self._used += size

    def use_until(self, key: Hashable, mark: Mark) -> None:
        if entry := self._entries.get(key):
            self._entries[key] = (entry[0], mark)
            self._entries.move_to_end(key)

    def wait_for(self, mark: Mark) -> None:
        (jobs, pieces), (more_jobs, more_pieces) = self.needed, mark
        self.needed = (more_jobs if more_jobs > jobs else jobs, more_pieces if more_pieces > pieces else pieces)

    def drain(self) -> None:
        while self._entries:
            self._evict()

    def _evict(self) -> None:
        size, mark = self._entries.popitem(last=False)[1]
        self._used -= size
        self.wait_for(mark)


class Ram:
    """The U85 has a RAM for each buffer. The others cut a pair of each from the banks that the stream names."""

    def __init__(self, parameters: Parameters) -> None:
        self.inputs = Buffer(parameters.input_bytes, parameters.input_slots)
        self.accumulators = Buffer(parameters.accumulator_bytes, 0 if parameters.accumulator_bytes else _PAIR)
        self._banks: Banks | None = None

    def divide(self, banks: Banks | None, pieces: int) -> None:
        """New buffers overlap the old ones, whose contents must leave first. `pieces` counts all earlier output."""
        old, self._banks = self._banks, banks
        if banks is None:  # each operation lays out the U85's input buffer in its own way
            self.inputs.drain()
        if old is None or banks is None:
            return
        if banks.input_end != old.input_end:
            self.inputs.drain()
        if banks.accumulator_start != old.accumulator_start:
            self.accumulators.drain()
        if banks.input_end > old.accumulator_start:
            self.inputs.wait_for((0, pieces))
