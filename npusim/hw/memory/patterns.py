"""The addresses that a DMA channel visits for one box of a feature map."""

from typing import NamedTuple

from npusim.ops.types import BRICK, FeatureMap
from npusim.support.arithmetic import ceil_div


class Pattern(NamedTuple):
    """A run of `length` bytes at each address of three nested loops, each with a count and a stride in bytes."""

    region: int
    address: int
    length: int
    inner: int = 1
    inner_stride: int = 0
    middle: int = 1
    middle_stride: int = 0
    outer: int = 1
    outer_stride: int = 0

    @property
    def size(self) -> int:
        return self.length * self.inner * self.middle * self.outer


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
        """Its height, width and depth."""
        return self.bottom - self.top, self.right - self.left, self.back - self.front

    def broadcast_to(self, operand: FeatureMap) -> "Box":
        """The part of an operand that this box of the result needs. An axis of size 1 serves every position."""
        shape = operand.shape
        if 1 not in shape:
            return self
        rows = (0, 1) if shape.height == 1 else (self.top, self.bottom)
        columns = (0, 1) if shape.width == 1 else (self.left, self.right)
        channels = (0, 1) if shape.depth == 1 else (self.front, self.back)
        return Box(*rows, *columns, *channels)


def spans(start: int, end: int, length: int) -> list[tuple[int, int]]:
    """Cuts a half-open range into ranges of that length. The last may be shorter."""
    return [(first, min(first + length, end)) for first in range(start, end, length)]


def box_patterns(feature_map: FeatureMap, box: Box, by_brick: bool, joins_bricks: bool = False) -> list[Pattern]:
    """A pattern or two for each tile that the box touches. What lies outside the tiles is padding, and is not read.

    With `by_brick`, the channel handles 16 channels at a time even in the NHWC layout.
    With `joins_bricks`, a burst can run on from one row of bricks into the next where they touch.
    """
    patterns: list[Pattern] = []
    top, bottom, left, right, front, back = box
    first_brick, into_brick = divmod(front, BRICK)
    for base, tile_top, tile_left, tile_height, tile_width in feature_map.tiles:
        # The part of the box that is in this tile, counted from the tile's corner. This runs for every transfer,
        # and calls of `min` and `max` are slow.
        first_row = top - tile_top if top > tile_top else 0
        end_row = bottom - tile_top if bottom < tile_top + tile_height else tile_height
        first_column = left - tile_left if left > tile_left else 0
        end_column = right - tile_left if right < tile_left + tile_width else tile_width
        rows = end_row - first_row
        columns = end_column - first_column
        if rows <= 0 or columns <= 0:
            continue

        first_pixel = base + first_row * feature_map.stride_y + first_column * feature_map.stride_x
        address = first_pixel + first_brick * feature_map.stride_brick
        if feature_map.bricked:
            bricks = ceil_div(back, BRICK) - first_brick
            patterns.append(_in_bricks(feature_map, address, rows, columns, bricks, joins_bricks))
        else:
            address += into_brick * feature_map.dtype.itemsize
            patterns += _in_pixels(feature_map, address, rows, columns, back - front, by_brick)
    return patterns


def _in_bricks(feature_map: FeatureMap, address: int, rows: int, columns: int, bricks: int, joins: bool) -> Pattern:
    """The NHCWB16 layout. A run is one brick of each pixel of a row; the loops go over bricks, and then rows."""
    run_bytes = columns * BRICK * feature_map.dtype.itemsize
    if joins and feature_map.stride_brick == run_bytes:
        return Pattern(feature_map.region, address, bricks * run_bytes, rows, feature_map.stride_y)
    return Pattern(feature_map.region, address, run_bytes, bricks, feature_map.stride_brick, rows, feature_map.stride_y)


def _in_pixels(
    feature_map: FeatureMap, address: int, rows: int, columns: int, depth: int, by_brick: bool
) -> list[Pattern]:
    """The NHWC layout. A run is channels of one pixel; the loops go over columns, rows, and then runs in depth."""
    region = feature_map.region
    stride_x = feature_map.stride_x
    stride_y = feature_map.stride_y
    element_bytes = feature_map.dtype.itemsize
    run_depth = min(depth, BRICK) if by_brick else depth
    run_bytes = run_depth * element_bytes
    if run_depth == depth and run_bytes == stride_x:  # the pixels of a row touch, so they share bursts
        return [Pattern(region, address, columns * run_bytes, rows, stride_y)]

    whole_runs, depth_left = divmod(depth, run_depth)
    patterns = [Pattern(region, address, run_bytes, columns, stride_x, rows, stride_y, whole_runs, run_bytes)]
    if depth_left:
        address += whole_runs * run_bytes
        patterns.append(Pattern(region, address, depth_left * element_bytes, columns, stride_x, rows, stride_y))
    return patterns
