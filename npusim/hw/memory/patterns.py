"""The addresses that a DMA channel visits for one box of a feature map."""

from typing import NamedTuple

from npusim.ops.types import BRICK, FeatureMap

# `length` bytes at each address of a three-deep loop. The bus cuts each such run into bursts.
# The fields are: region, address, length, then count and stride of the inner, the middle and the outer loop.
Pattern = tuple[int, int, int, int, int, int, int, int, int]


class Box(NamedTuple):
    """Half-open ranges of rows, columns and channels."""

    top: int
    bottom: int
    left: int
    right: int
    front: int
    back: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.bottom - self.top, self.right - self.left, self.back - self.front

    def broadcast_to(self, operand: FeatureMap) -> "Box":
        """The part of an operand that this box of the result needs."""
        if 1 not in operand.shape:
            return self
        ranges = ((0, 1) if size == 1 else self[2 * axis : 2 * axis + 2] for axis, size in enumerate(operand.shape))
        return Box(*(end for ends in ranges for end in ends))


def spans(start: int, end: int, step: int) -> list[tuple[int, int]]:
    return [(first, min(first + step, end)) for first in range(start, end, step)]


def strided(region: int, address: int, length: int, count: int = 1, stride: int = 0) -> Pattern:
    return (region, address, length, count, stride, 1, 0, 1, 0)


def size_of(pattern: Pattern) -> int:
    return pattern[2] * pattern[3] * pattern[5] * pattern[7]


def box_patterns(feature_map: FeatureMap, box: Box, by_brick: bool, joins_bricks: bool = False) -> list[Pattern]:
    """With `by_brick`, the channel handles 16 channels at a time even in the NHWC layout.

    With `joins_bricks`, a burst can run on from one row of bricks into the next where they touch.
    """
    patterns: list[Pattern] = []
    box_top, box_bottom, box_left, box_right, front, back = box
    size, region, depth = feature_map.dtype.itemsize, feature_map.region, back - front
    stride_y, stride_x, stride_brick = feature_map.stride_y, feature_map.stride_x, feature_map.stride_brick
    first_brick, lane = divmod(front, BRICK)
    for base, top, left, height, width in feature_map.tiles:
        # Calls of `min` and `max` are slow, and this runs for every transfer.
        y, x = box_top - top if box_top > top else 0, box_left - left if box_left > left else 0
        rows = (box_bottom - top if box_bottom < top + height else height) - y
        columns = (box_right - left if box_right < left + width else width) - x
        if rows <= 0 or columns <= 0:
            continue
        address = base + y * stride_y + x * stride_x + first_brick * stride_brick
        if feature_map.bricked:
            bricks, row_bytes = -(-(lane + depth) // BRICK), columns * BRICK * size
            if joins_bricks and stride_brick == row_bytes:
                patterns.append(strided(region, address, bricks * row_bytes, rows, stride_y))
            else:
                patterns.append((region, address, row_bytes, bricks, stride_brick, rows, stride_y, 1, 0))
            continue
        address += lane * size
        run = min(depth, BRICK) if by_brick else depth
        if stride_x == run * size and run == depth:  # the pixels of a row touch, so they share bursts
            patterns.append(strided(region, address, columns * stride_x, rows, stride_y))
            continue
        whole, rest = divmod(depth, run)
        patterns.append((region, address, run * size, columns, stride_x, rows, stride_y, whole, run * size))
        if rest:
            address += whole * run * size
            patterns.append((region, address, rest * size, columns, stride_x, rows, stride_y, 1, 0))
    return patterns
