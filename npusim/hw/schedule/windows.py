"""The part of the IFM that a band of a block needs for a pass, and the room that this takes in the input buffer."""

from typing import NamedTuple

import numpy as np

from npusim.hw.memory.banks import input_word
from npusim.hw.memory.patterns import Box
from npusim.hw.schedule.blocks import Blocks
from npusim.hw.schedule.operations import Operations
from npusim.hw.schedule.passes import Passes
from npusim.hw.tables import Column, Shapes, column, for_distinct, picked, table_of
from npusim.ops.types import Window
from npusim.support.arithmetic import round_up


class Input(NamedTuple):
    box: Box  # what lies outside the IFM is padding
    stored_bytes: Column


def input_of(ops: Operations, blocks: Blocks, passes: Passes, of_pass: Column, band: Column) -> Input:
    """For those bands in those passes. Each band reads on from where the one above it stopped, in whole words."""
    op, block, depth = passes.op[of_pass], passes.block[of_pass], passes.depth[of_pass]
    result, taps = picked(blocks.box, block), picked(passes.taps, of_pass)
    y = picked(table_of(Window, (each.kernel.y for each in ops.first)), op)
    x = picked(table_of(Window, (each.kernel.x for each in ops.first)), op)
    upscale = column(each.kernel.upscale_factor for each in ops.first)[op]
    pixel_bytes = depth * column(each.ifm.dtype.itemsize for each in ops.first)[op]
    word = _words(ops, op, pixel_bytes)

    def reached(window: Window, output: Column, tap: Column) -> Column:
        return window.position(output, tap) // upscale

    first = reached(y, result.top, taps.top)
    end = reached(y, result.bottom - 1, taps.bottom - 1) + 1
    _, band_bottom = blocks.band_rows(block, band)
    needed = reached(y, band_bottom - 1, taps.bottom - 1) + 1
    bottom = np.minimum(first + round_up(needed - first, word.height), end)
    top = np.where(band > 0, np.roll(bottom, 1), first)
    if ops.npu.is_u85:  # it has kept the rows that it read for the sub-kernels above
        top = np.where(taps.top > 0, reached(y, result.bottom - 1, taps.top - 1) + 1, top)

    left = reached(x, result.left, taps.left)
    right = reached(x, result.right - 1, taps.right - 1) + 1
    front = passes.front[of_pass]

    ifm = picked(ops.ifm_shape, op)
    pixels = _stored(top, bottom, ifm.height, word.height) * _stored(left, right, ifm.width, word.width)
    return Input(Box(top, bottom, left, right, front, front + depth), pixels * round_up(pixel_bytes, word.depth))


def _words(ops: Operations, op: Column, pixel_bytes: Column) -> Shapes:
    words, which = for_distinct(lambda op, size: input_word(ops.npu, ops.first[op].microblock, size), op, pixel_bytes)
    return picked(table_of(Shapes, words), which)


def _stored(first: Column, end: Column, ifm_size: Column, word_size: Column) -> Column:
    """The room that some rows or columns take in the buffer, which holds whole words and no padding."""
    inside = np.minimum(end, ifm_size) - np.maximum(first, 0)
    return round_up(np.maximum(inside, 0), word_size)
