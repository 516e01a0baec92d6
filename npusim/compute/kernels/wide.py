"""Stages on 64-bit values: pooling, and elementwise operations."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from npusim.compute.kernels.calls import WORD_BYTES, Batch, Kernel, Word
from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Value, Variable

Combine = Callable[[Value, Value], Value]


class Gather(NamedTuple):
    """From an input that is staged in 32 bits."""

    inputs: Word  # which of the batch's addresses
    result: Word  # which of its wide values
    taps: Word
    places: Word  # for each tap, the bytes from a pixel's window to its input


def _gather(combine: Combine, code: Code, it: Gather, batch: Batch) -> None:
    """Each channel over its own window. With one tap, that just fetches an operand."""
    for pixel in code.range(batch.pixels):
        window = batch.address(code, it.inputs, pixel) + batch.brick * (4 * BRICK)
        so_far = Variable(code.load(window + code.load(it.places), 32, BRICK).resized(64))
        for before in code.range(it.taps - 1):
            place = code.load(it.places + (before + 1) * WORD_BYTES)
            so_far.value = combine(so_far.value, code.load(window + place, 32, BRICK).resized(64))
        code.store(batch.wide(pixel, it.result), so_far.value)


def _gather_for_all(code: Code, it: Gather, batch: Batch) -> None:
    """Every channel gets the one sum of the taps. With one tap, that broadcasts an operand of depth 1."""
    for pixel in code.range(batch.pixels):
        window = batch.address(code, it.inputs, pixel)
        total = Variable(code.number(0))
        for tap in code.range(it.taps):
            total.value += code.load(window + code.load(it.places + tap * WORD_BYTES), 32)
        code.store(batch.wide(pixel, it.result), total.value.spread(BRICK))


class Widen(NamedTuple):
    adds: Word  # 1 adds the narrow values to the wide ones, and 0 replaces those


def _widen(code: Code, it: Widen, batch: Batch) -> None:
    for pixel in code.range(batch.pixels):
        earlier = code.load(batch.wide(pixel), 64, BRICK) & (it.adds * -1)
        code.store(batch.wide(pixel), earlier + code.load(batch.narrow(pixel), 32, BRICK))


class Wrap(NamedTuple):
    dropped_bits: Word


def _wrap(code: Code, it: Wrap, batch: Batch) -> None:
    for pixel in code.range(batch.pixels):
        code.store(batch.wide(pixel), code.load(batch.wide(pixel), 64, BRICK) << it.dropped_bits >> it.dropped_bits)


class Operands(NamedTuple):
    """Which of the wide values each is. The result replaces the first wide ones."""

    a: Word
    b: Word


def _elementwise(combine: Combine, code: Code, it: Operands, batch: Batch) -> None:
    for pixel in code.range(batch.pixels):
        a, b = (code.load(batch.wide(pixel, which), 64, BRICK) for which in it)
        code.store(batch.wide(pixel), combine(a, b))


def _count_leading_zeros(code: Code, it: Operands, batch: Batch) -> None:
    def count(a: Value, _: Value) -> Value:
        word = a.resized(32)
        return code.intrinsic(f"llvm.ctlz.v{BRICK}i32", word, word, code.number(0, bits=1)).resized(64)

    _elementwise(count, code, it, batch)


class ShiftRight(NamedTuple):
    a: Word
    b: Word
    terms: Word  # for each shift up to 31, the rounding term of a value that is not negative and of one that is


def _shift_right(code: Code, it: ShiftRight, batch: Batch) -> None:
    """One value at a time, because each has its own entry in the table."""
    for pixel in code.range(batch.pixels):
        for lane in code.range(batch.lanes):
            value = code.load(batch.wide(pixel, it.a) + lane * WORD_BYTES)
            shift = code.load(batch.wide(pixel, it.b) + lane * WORD_BYTES) & 31
            entry = it.terms + shift * (2 * WORD_BYTES)
            term = code.load((value < 0).choose(entry + WORD_BYTES, entry))
            code.store(batch.wide(pixel) + lane * WORD_BYTES, (value + term) >> shift)


_POOLS: dict[str, Combine] = {"sum": Value.__add__, "max": Value.at_least, "min": Value.at_most}
_ELEMENTWISE: dict[str, Combine] = {
    "add": Value.__add__,
    "sub": Value.__sub__,
    "mul": Value.__mul__,
    "max": Value.at_least,
    "min": Value.at_most,
    "shl": lambda a, b: a << (b & 31),
    "abs": lambda a, _: a.at_least(a * -1),
}

KERNELS = {
    **{f"gather_{mode}": Kernel(Gather, partial(_gather, combine)) for mode, combine in _POOLS.items()},
    "gather_for_all": Kernel(Gather, _gather_for_all),
    "widen": Kernel(Widen, _widen),
    "wrap": Kernel(Wrap, _wrap),
    **{f"each_{mode}": Kernel(Operands, partial(_elementwise, combine)) for mode, combine in _ELEMENTWISE.items()},
    "each_clz": Kernel(Operands, _count_leading_zeros),
    "each_shr": Kernel(ShiftRight, _shift_right),
}
