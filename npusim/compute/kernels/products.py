"""Convolutions, as dot products of pairs of 16-bit numbers.

Sixteen bits hold an 8-bit input less its zero point, a 16-bit input, and a weight of 9 bits, so one kernel serves all.
"""

from functools import partial
from typing import NamedTuple

from npusim.compute.kernels.calls import FIRST_INPUTS, WORD_BYTES, Batch, Kernel, Word
from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Value, Variable

TERM_BYTES = 4 * BRICK  # a pair of weights for each channel of a brick


class _Instruction(NamedTuple):
    feature: str
    name: str
    lanes: int


# Those that multiply pairs and add them, the best first. With VNNI, LLVM joins one with the addition that follows it.
_INSTRUCTIONS = (
    _Instruction("avx512bw", "llvm.x86.avx512.pmaddw.d.512", 16),
    _Instruction("avx2", "llvm.x86.avx2.pmadd.wd", 8),
    _Instruction("sse2", "llvm.x86.sse2.pmadd.wd", 4),
)


class Products(NamedTuple):
    """A sum has terms, each of two neighbouring inputs times two weights. A depthwise term has only one of each."""

    terms: Word
    places: Word  # for each term, the bytes from a pixel's window to its inputs
    weights: Word  # by brick and term
    weights_brick: Word


def _products(code: Code, it: Products, batch: Batch, *, is_depthwise: bool, is_single: bool) -> None:
    """From the staged input to the narrow values. Several pixels share each load of weights."""
    together = 1 if is_single else _pixels_in_registers(code)
    weights = it.weights + batch.brick * it.weights_brick
    own_channels = batch.brick * (2 * BRICK) if is_depthwise else 0
    for first in code.range(batch.pixels, together):
        pixels = [(first + index).at_most(batch.pixels - 1) for index in range(together)]  # the last may be repeated
        windows = [batch.address(code, FIRST_INPUTS, pixel) + own_channels for pixel in pixels]
        sums = [Variable(code.number(0, 32, BRICK)) for _ in pixels]
        for term in code.range(it.terms):
            place = code.load(it.places + term * WORD_BYTES)
            pairs = code.load(weights + term * TERM_BYTES, 32, BRICK)
            for window, total in zip(windows, sums, strict=True):
                if is_depthwise:
                    inputs = code.load(window + place, 16, BRICK).resized(32, signed=False)
                else:
                    inputs = code.load(window + place, 32).spread(BRICK)
                total.value += _dot_of_pairs(code, inputs, pairs)
        for index, total in enumerate(sums):
            code.store(batch.narrow(first + index), total.value)


def _pixels_in_registers(code: Code) -> int:
    """Each divides BATCH."""
    return 8 if code.processor.has("avx512bw") else 4


def _dot_of_pairs(code: Code, a: Value, b: Value) -> Value:
    """Each lane holds two 16-bit numbers."""
    instruction = next((each for each in _INSTRUCTIONS if code.processor.has(each.feature)), None)
    if instruction is None:
        return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)
    parts = []
    for first in range(0, BRICK, instruction.lanes):
        x, y = (each.picked(range(first, first + instruction.lanes)) for each in (a, b))
        parts.append(code.intrinsic(instruction.name, x, x.reinterpreted(16), y.reinterpreted(16)))
    while len(parts) > 1:
        parts = [low.picked(range(2 * low.lanes), then=high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


KERNELS = {
    "conv": Kernel(Products, partial(_products, is_depthwise=False, is_single=False)),
    "conv_of_one_pixel": Kernel(Products, partial(_products, is_depthwise=False, is_single=True)),
    "depthwise": Kernel(Products, partial(_products, is_depthwise=True, is_single=False)),
}
