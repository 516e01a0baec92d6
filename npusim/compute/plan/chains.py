"""Gives the U85's chaining buffers a place in memory, so that kernels and `Executor` can share them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from npusim.ops.types import BRICK, INTERNAL, FeatureMap, Operation, Tile, Work

FIRST_CHAIN_REGION = INTERNAL + 1


class Unchained(NamedTuple):
    works: list[Work]
    region_bytes: dict[int, int]  # of the regions that take the buffers' place


def unchained(works: Sequence[Work]) -> Unchained | None:
    """None if an operation does not read a buffer just as it was written."""
    result = Unchained([], {})
    held: dict[int, FeatureMap] = {}
    for work in works:
        if isinstance(work, Operation):
            if not all(_holds(held, operand) for operand in work.inputs if operand.storage == "chain"):
                return None
            if work.ofm.storage == "chain":
                held[work.ofm.region] = work.ofm
                region, size = FIRST_CHAIN_REGION + work.ofm.region, work.ofm.shape.elements * work.ofm.dtype.itemsize
                result.region_bytes[region] = max(result.region_bytes.get(region, 0), size)
            else:
                held.clear()
            if any(each.storage == "chain" for each in (*work.inputs, work.ofm)):
                work = replace(
                    work, ifm=_placed(work.ifm), ifm2=work.ifm2 and _placed(work.ifm2), ofm=_placed(work.ofm)
                )
        result.works.append(work)
    return result


def _holds(held: dict[int, FeatureMap], operand: FeatureMap) -> bool:
    written = held.get(operand.region)
    return written is not None and (written.shape, written.dtype.itemsize) == (operand.shape, operand.dtype.itemsize)


def _placed(feature_map: FeatureMap) -> FeatureMap:
    if feature_map.storage != "chain":
        return feature_map
    (height, width, depth), size = feature_map.shape, feature_map.dtype.itemsize
    return FeatureMap(
        feature_map.shape,
        feature_map.dtype,
        feature_map.zero_point,
        region=FIRST_CHAIN_REGION + feature_map.region,
        tiles=(Tile(0, 0, 0, height, width),),
        stride_y=width * depth * size,
        stride_x=depth * size,
        stride_brick=BRICK * size,
    )
