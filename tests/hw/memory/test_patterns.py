"""The patterns of a box, against the address of each of its elements."""

import random
from itertools import product

import numpy as np
import pytest

from npusim.hw.memory.patterns import Box, box_patterns, stream_patterns
from npusim.hw.tables import table_of
from npusim.ops.types import BRICK, FeatureMap, Shape, Span, Tile

SHAPE = Shape(6, 5, 40)
WHOLE = (Tile(0, 0, 0, 6, 5),)
QUARTERS = (Tile(0, 0, 0, 2, 3), Tile(10_000, 0, 3, 4, 2), Tile(20_000, 2, 0, 4, 3), Tile(30_000, 4, 3, 2, 2))


def feature_map(bricked, dtype, tiles):
    size = np.dtype(dtype).itemsize
    if bricked:
        strides = {"stride_x": BRICK * size, "stride_brick": SHAPE.width * BRICK * size}
    else:
        strides = {"stride_x": SHAPE.depth * size, "stride_brick": BRICK * size}
    return FeatureMap(SHAPE, np.dtype(dtype), 0, bricked=bricked, tiles=tiles, stride_y=1000, **strides)


def random_box(rng):
    """It may reach into the padding."""
    rows, columns = (sorted(rng.sample(range(-1, size + 2), 2)) for size in SHAPE[:2])
    return Box(*rows, *columns, *sorted(rng.sample([0, 8, 16, 32, 40], 2)))


def bytes_of_elements(operand, box):
    """Bricks are moved whole."""
    size, found = operand.dtype.itemsize, []
    bricks = range(box.front // BRICK, (box.back - 1) // BRICK + 1)
    channels = range(bricks.start * BRICK, bricks.stop * BRICK) if operand.bricked else range(box.front, box.back)
    for tile, y, x in product(operand.tiles, range(box.top, box.bottom), range(box.left, box.right)):
        if 0 <= y - tile.top < tile.height and 0 <= x - tile.left < tile.width:
            pixel = tile.base + (y - tile.top) * operand.stride_y + (x - tile.left) * operand.stride_x
            for channel in channels:
                address = pixel + channel // BRICK * operand.stride_brick + channel % BRICK * size
                found += range(address, address + size)
    return sorted(found)


def bytes_visited(patterns, owner):
    found = []
    table = np.stack(np.broadcast_arrays(*patterns.table), axis=1)
    for _, first, length, *loops in table[patterns.owner == owner].tolist():
        for counters in product(*map(range, loops[::2])):
            address = first + sum(counter * stride for counter, stride in zip(counters, loops[1::2], strict=True))
            found += range(address, address + length)
    return sorted(found)


@pytest.mark.parametrize("by_brick", [False, True])
@pytest.mark.parametrize("joins_bricks", [False, True])
def test_each_byte_of_a_box_is_visited_once(by_brick, joins_bricks):
    rng = random.Random(0)
    operands = [feature_map(*each) for each in product((False, True), ("int8", "int16"), (WHOLE, QUARTERS))]
    which = np.array([rng.randrange(len(operands)) for _ in range(150)])
    boxes = [random_box(rng) for _ in which]
    patterns = box_patterns(operands, which, table_of(Box, boxes), by_brick, joins_bricks)
    assert (np.diff(patterns.owner) >= 0).all()
    for owner, box in enumerate(boxes):
        assert bytes_visited(patterns, owner) == bytes_of_elements(operands[which[owner]], box)


def test_the_parts_of_streams_meet_between_bursts_and_leave_nothing_out():
    streams = [(), (Span(0, 16, 1000), Span(0, 2000, 40))]
    cuts = np.array([0, 0.25, 0.5, 1])
    patterns = stream_patterns(streams, np.array([1, 1, 1]), cuts[:-1], cuts[1:], burst_bytes=64)
    parts = zip(patterns.owner, patterns.table.address, patterns.table.length, strict=True)
    assert list(parts) == [(0, 16, 304), (0, 2000, 40), (1, 320, 256), (2, 576, 440)]
