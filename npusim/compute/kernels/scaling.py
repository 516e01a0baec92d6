"""Stages that scale and round, and the rest of the output stage."""

from functools import partial
from typing import NamedTuple

from npusim.compute.kernels.calls import WORD_BYTES, Batch, Kernel, Word
from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Value


class Rescale(NamedTuple):
    """The same for every channel."""

    values: Word  # which of the wide ones
    multiplier: Word
    shift: Word
    above: Word  # the rounding term of a product that is not negative
    below: Word


def _rescale(code: Code, it: Rescale, batch: Batch) -> None:
    for pixel in code.range(batch.pixels):
        product = code.load(batch.wide(pixel, it.values), 64, BRICK) * it.multiplier
        rounded = _rounded(product, product.like(it.above), product.like(it.below), it.shift)
        code.store(batch.wide(pixel, it.values), rounded)


def _rounded(product: Value, above: Value, below: Value, shift: Value) -> Value:
    return (product + (product < 0).choose(below, above)) >> shift


class ChannelTable(NamedTuple):
    """Each row has a word for every channel, up to the end of the last brick."""

    multiplier: Word
    scaled_bias: Word  # times the multiplier
    shift: Word
    above: Word
    below: Word


class Finish(NamedTuple):
    channels: Word  # a `ChannelTable`
    channels_row: Word
    zero_point: Word
    low: Word
    high: Word


def _finish(code: Code, it: Finish, batch: Batch, *, is_narrow: bool) -> None:
    """Leaves narrow values. `is_narrow` is much quicker, for sums, multipliers and results that all fit in 32 bits."""
    own = it.channels + batch.brick * (BRICK * WORD_BYTES)
    rows = range(len(ChannelTable._fields))
    table = ChannelTable(*(code.load(own + row * it.channels_row, 64, BRICK) for row in rows))
    for pixel in code.range(batch.pixels):
        if is_narrow:
            product = code.load(batch.narrow(pixel), 32, BRICK).resized(64) * table.multiplier.resized(32)
        else:
            product = code.load(batch.wide(pixel), 64, BRICK) * table.multiplier
        scaled = _rounded(product + table.scaled_bias, table.above, table.below, table.shift)
        result = scaled.resized(32 if is_narrow else 64) + it.zero_point
        code.store(batch.narrow(pixel), result.at_least(it.low).at_most(it.high).resized(32))


class LookUp(NamedTuple):
    table: Word  # of 256 entries
    first_input: Word


def _look_up(bits: int, code: Code, it: LookUp, batch: Batch) -> None:
    """Replaces each narrow value with its entry."""
    for pixel in code.range(batch.pixels):
        for lane in code.range(batch.lanes):
            place = batch.narrow(pixel) + lane * 4
            index = (code.load(place, 32).resized(64) - it.first_input) & 255
            code.store(place, code.load(it.table + index * (bits // 8), bits).resized(32))


KERNELS = {
    "rescale": Kernel(Rescale, _rescale),
    "finish_narrow": Kernel(Finish, partial(_finish, is_narrow=True)),
    "finish_wide": Kernel(Finish, partial(_finish, is_narrow=False)),
    **{f"look_up_{bits}": Kernel(LookUp, partial(_look_up, bits)) for bits in (8, 16, 32)},
}
