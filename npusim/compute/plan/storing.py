"""Where an operation's results go in its OFM, which may be tiled, transposed or reversed."""

from itertools import combinations
from typing import NamedTuple

from npusim.compute.kernels.catalogue import Call
from npusim.compute.kernels.moving import Scatter, Store
from npusim.compute.plan.addresses import Addresses, Axis, never_overlap, require
from npusim.ops.types import BRICK, UPRIGHT, FeatureMap, Operation, Tile
from npusim.support.arithmetic import ceil_div

_DEPTH = 2  # the axis


class Destination(NamedTuple):
    """All is along the axes of the result, before any transposition. A tile's base is an address."""

    tiles: list[Tile]
    row: int  # bytes from one to the next
    column: int
    store: Call


def destination(op: Operation, addresses: Addresses) -> Destination:
    ofm, size = op.ofm, op.ofm.dtype.itemsize
    require(ofm.in_memory and _has_bytes_of_its_own(ofm))
    tiles = [tile._replace(base=addresses.to_write(ofm.extent(tile)) + tile.base) for tile in ofm.tiles]
    store = Call(f"store_{8 * size}", Store(ofm.stride_brick))
    if op.axes == UPRIGHT and op.reversed_axis is None:
        return Destination(tiles, ofm.stride_y, ofm.stride_x, store)

    moves_channels = op.axes[_DEPTH] != _DEPTH or op.reversed_axis == _DEPTH
    require(len(tiles) == 1 and not (moves_channels and ofm.bricked))
    stored_strides = (ofm.stride_y, ofm.stride_x, size)
    strides, start = [stored_strides[op.axes.index(axis)] for axis in UPRIGHT], tiles[0].base
    if op.reversed_axis is not None:
        start += (op.shape[op.reversed_axis] - 1) * strides[op.reversed_axis]
        strides[op.reversed_axis] *= -1
    row, column, channel = strides
    if moves_channels:
        store = Call(f"scatter_{8 * size}", Scatter(channel))
    return Destination([Tile(start, 0, 0, op.shape.height, op.shape.width)], row, column, store)


def _has_bytes_of_its_own(ofm: FeatureMap) -> bool:
    """Whether no two elements share an address. If they do, the order of writing them matters."""
    depth, size = ofm.shape.depth, ofm.dtype.itemsize
    run = min(depth, BRICK) if ofm.bricked else depth
    bricks = Axis(ceil_div(depth, run), ofm.stride_brick)
    return not any(first.overlaps(second) for first, second in combinations(ofm.extents, 2)) and all(
        never_overlap(run * size, (bricks, Axis(tile.width, ofm.stride_x), Axis(tile.height, ofm.stride_y)))
        for tile in ofm.tiles
    )
