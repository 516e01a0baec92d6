"""The addresses that a DMA channel visits for boxes of feature maps, and for parts of streams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npusim.hw.tables import Column, Numbers, Shapes, flags, members, picked, table_of, totals
from npusim.ops.types import BRICK, FeatureMap, Shape, Span, Tile
from npusim.support.arithmetic import ceil_div, round_up


class Pattern(NamedTuple):
    """A run of `length` bytes at each address of three nested loops, each with a count and a stride in bytes."""

    region: Numbers
    address: Numbers
    length: Numbers
    inner: Numbers = 1
    inner_stride: Numbers = 0
    middle: Numbers = 1
    middle_stride: Numbers = 0
    outer: Numbers = 1
    outer_stride: Numbers = 0


class Patterns(NamedTuple):
    """Those with the same owner follow each other, and make one transfer."""

    owner: Column
    table: Pattern

    def bytes_of_owners(self, owners: int) -> Column:
        table = self.table
        return totals(self.owner, table.length * table.inner * table.middle * table.outer, owners)

    def owned_by(self, new_owners: Column) -> "Patterns":
        """`new_owners` has a row for each present owner."""
        return Patterns(new_owners[self.owner], self.table)


class Box(NamedTuple):
    """Half-open ranges of rows, columns and channels."""

    top: Numbers
    bottom: Numbers
    left: Numbers
    right: Numbers
    front: Numbers
    back: Numbers

    @property
    def shape(self) -> Shapes:
        return Shapes(self.bottom - self.top, self.right - self.left, self.back - self.front)

    def broadcast_to(self, shape: Shape | Shapes) -> "Box":
        """The part of an operand of that shape that this box of the result needs."""
        return Box(
            *_broadcast(self.top, self.bottom, shape.height),
            *_broadcast(self.left, self.right, shape.width),
            *_broadcast(self.front, self.back, shape.depth),
        )


def _broadcast(start: Numbers, end: Numbers, size: Numbers) -> tuple[Numbers, Numbers]:
    """An axis of size 1 serves every position."""
    is_spread = size != 1
    return start * is_spread, (end - 1) * is_spread + 1


def either(condition: Column, chosen: Box, otherwise: Box) -> Box:
    return Box(*(np.where(condition, *edges) for edges in zip(chosen, otherwise, strict=True)))


def stream_patterns(
    streams: Sequence[Sequence[Span]], which: Column, first: Column, last: Column, burst_bytes: int
) -> Patterns:
    """For each row, the part of each of `streams[which]` from the fraction `first` to the fraction `last`.

    Cuts fall between bursts, so they cost no extra ones.
    """
    owner, stream_number = members(streams, which)
    every_stream = table_of(Span, (span for group in streams for span in group))
    stream = picked(every_stream, stream_number)

    def cut_at(fraction: Column) -> Column:
        return round_up(stream.start + (fraction * stream.length).astype(np.int64), burst_bytes)

    low = np.where(first[owner] > 0, cut_at(first[owner]), stream.start)
    high = np.minimum(cut_at(last[owner]), stream.end)
    kept = np.flatnonzero(high > low)
    return Patterns(owner[kept], Pattern(np.take(stream.region, kept), low[kept], (high - low)[kept]))


class _Layout(NamedTuple):
    """Of a feature map."""

    region: Numbers
    element_bytes: Numbers
    stride_y: Numbers
    stride_x: Numbers
    stride_brick: Numbers


class _InTile(NamedTuple):
    """The part of a box that lies in one tile."""

    box: Column
    feature_map: Column
    address: Column  # of its first pixel
    rows: Column
    columns: Column
    front: Column
    back: Column


def box_patterns(
    feature_maps: Sequence[FeatureMap], which: Column, boxes: Box, by_brick: bool, joins_bricks: Numbers = False
) -> Patterns:
    """For each box of `feature_maps[which]`, a pattern or two for each tile that it touches.

    With `by_brick`, the channel handles 16 channels at a time even in the NHWC layout.
    With `joins_bricks`, a burst can run on from one row of bricks into the next where they touch.
    """
    layouts = table_of(_Layout, map(_layout_of, feature_maps))
    in_tiles = _in_tiles(feature_maps, layouts, which, boxes)
    layout = picked(layouts, in_tiles.feature_map)
    joins = np.broadcast_to(joins_bricks, len(which))[in_tiles.box]
    table = _in_bricks(layout, in_tiles, joins)

    # Few feature maps are not in bricks, so their patterns are put in afterwards.
    rows = np.flatnonzero(flags(not each.bricked for each in feature_maps)[in_tiles.feature_map])
    whole_runs, rest = _in_pixels(picked(layout, rows), picked(in_tiles, rows), by_brick)
    for own, in_pixels in zip(table, whole_runs, strict=True):
        own[rows] = in_pixels
    has_rest = rest.length > 0
    if not has_rest.any():
        return Patterns(in_tiles.box, table)
    places = rows[has_rest] + 1
    table = Pattern(*(np.insert(own, places, more[has_rest]) for own, more in zip(table, rest, strict=True)))
    return Patterns(np.insert(in_tiles.box, places, in_tiles.box[places - 1]), table)


def _layout_of(each: FeatureMap) -> _Layout:
    return _Layout(each.region, each.dtype.itemsize, each.stride_y, each.stride_x, each.stride_brick)


def _in_tiles(feature_maps: Sequence[FeatureMap], layouts: _Layout, which: Column, boxes: Box) -> _InTile:
    """What lies outside the tiles is padding, and is not read."""
    owner, tile_number = members((each.tiles for each in feature_maps), which)
    feature_map = which[owner]
    every_tile = table_of(Tile, (tile for each in feature_maps for tile in each.tiles))
    tile = picked(every_tile, tile_number)
    box = picked(boxes, owner)

    first_row = np.maximum(box.top - tile.top, 0)
    first_column = np.maximum(box.left - tile.left, 0)
    rows = np.minimum(box.bottom - tile.top, tile.height) - first_row
    columns = np.minimum(box.right - tile.left, tile.width) - first_column
    address = tile.base + first_row * layouts.stride_y[feature_map] + first_column * layouts.stride_x[feature_map]
    in_tiles = _InTile(owner, feature_map, address, rows, columns, box.front, box.back)
    return picked(in_tiles, np.flatnonzero((rows > 0) & (columns > 0)))


def _in_bricks(layout: _Layout, part: _InTile, joins: Column) -> Pattern:
    """The NHCWB16 layout. A run is one brick of each pixel of a row; the loops go over bricks, and then rows."""
    first_brick = part.front // BRICK
    bricks = ceil_div(part.back, BRICK) - first_brick
    run_bytes = part.columns * BRICK * layout.element_bytes
    is_joined = joins & (layout.stride_brick == run_bytes)
    return Pattern(
        layout.region,
        address=part.address + first_brick * layout.stride_brick,
        length=np.where(is_joined, bricks * run_bytes, run_bytes),
        inner=np.where(is_joined, 1, bricks),
        inner_stride=layout.stride_brick,
        middle=part.rows,
        middle_stride=layout.stride_y,
        outer=np.ones_like(bricks),
        outer_stride=np.zeros_like(bricks),
    )


def _in_pixels(layout: _Layout, part: _InTile, by_brick: bool) -> tuple[Pattern, Pattern]:
    """The NHWC layout. A run is channels of one pixel; the loops go over columns, rows, and then runs in depth.

    The second pattern has the channels that do not fill a run, and so it may have no length.
    """
    depth = part.back - part.front
    run_depth = np.minimum(depth, BRICK) if by_brick else depth
    run_bytes = run_depth * layout.element_bytes
    runs, depth_left = np.divmod(depth, run_depth)
    pixels_touch = (run_depth == depth) & (run_bytes == layout.stride_x)  # then those of a row share bursts
    whole_runs = Pattern(
        layout.region,
        address=part.address + part.front * layout.element_bytes,
        length=np.where(pixels_touch, part.columns * run_bytes, run_bytes),
        inner=np.where(pixels_touch, 1, part.columns),
        inner_stride=layout.stride_x,
        middle=part.rows,
        middle_stride=layout.stride_y,
        outer=runs,
        outer_stride=run_bytes,
    )
    rest = whole_runs._replace(
        address=whole_runs.address + runs * run_bytes,
        length=depth_left * layout.element_bytes,
        outer=np.ones_like(runs),
    )
    return whole_runs, rest
