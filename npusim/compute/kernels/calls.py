"""How kernels call each other: through lists of calls in memory, and with one workspace."""

from collections.abc import Callable
from typing import Any, NamedTuple

from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Value, Variable

Word = Any  # a field of a kernel's record: a number or an array in a plan, and a `Value` while the kernel is written
WORD_BYTES = 8
BATCH = 48  # pixels

# Offsets in the workspace. First come the addresses of the batch's pixels, and then a brick for each pixel.
FIRST_INPUTS = 0
SECOND_INPUTS = FIRST_INPUTS + BATCH * WORD_BYTES
OUTPUTS = SECOND_INPUTS + BATCH * WORD_BYTES
NARROW = OUTPUTS + BATCH * WORD_BYTES  # of 32-bit values
WIDE = NARROW + BATCH * BRICK * 4  # of 64-bit values
SECOND_WIDE = WIDE + BATCH * BRICK * 8
WORKSPACE_BYTES = SECOND_WIDE + BATCH * BRICK * 8

# A list is its number of calls, and then for each its kernel's address, its record's size in bytes, and its record.
CALL_HEADER_BYTES = 2 * WORD_BYTES


class Batch(NamedTuple):
    """What every kernel is given besides its record."""

    workspace: Value
    pixels: Value
    brick: Value
    lanes: Value  # of that brick, that hold channels

    def address(self, code: Code, which: Word, pixel: Value) -> Value:
        return code.load(self.workspace + which + pixel * WORD_BYTES)

    def narrow(self, pixel: Value) -> Value:
        return self.workspace + NARROW + pixel * (BRICK * 4)

    def wide(self, pixel: Value, which: Word = WIDE) -> Value:
        return self.workspace + which + pixel * (BRICK * 8)


class Kernel(NamedTuple):
    """What a kernel takes, and what writes its code."""

    record: Any  # a named tuple of words
    write: Callable[[Code, Any, Batch], None]


def make_calls(code: Code, calls: Value, batch: Batch, on_refusal: Value | None = None) -> None:
    """Goes through a list. With `on_refusal`, the function returns that as soon as a kernel returns other than 0."""
    call = Variable(calls + WORD_BYTES)
    for _ in code.range(code.load(calls)):
        record = call.value + CALL_HEADER_BYTES
        refusal = code.call(code.load(call.value), record, *batch)
        if on_refusal is not None:
            with code.when(refusal.differs_from(0)):
                code.give(on_refusal)
        call.value = record + code.load(call.value + WORD_BYTES)
