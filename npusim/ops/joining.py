"""Joins the stripes and depth slices of a layer into one tensor, by the addresses that they are written to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from npudriver.program import Label
from npusim.ops.types import BRICK, UPRIGHT, FeatureMap, Operation, Span


@dataclass(frozen=True)
class Pieces:
    """The operations that write a layer's result, and where each puts its part."""

    operations: Sequence[Operation]
    places: Sequence[FeatureMap]

    @property
    def size(self) -> int:
        return sum(place.shape.elements for place in self.places)

    @property
    def shape(self) -> tuple[int, ...]:
        """As the NPU sees it."""
        first = self.places[0]
        start, pixel = first.tiles[0].base, first.stride_y if first.bricked else first.stride_x
        slices = {at.tiles[0].base: at.shape.depth for at in self.places if 0 <= at.tiles[0].base - start < pixel}
        depth = sum(slices.values()) or first.shape.depth
        height, rest = divmod(self.size, first.shape.width * depth)
        return (self.size,) if rest else (1, height, first.shape.width, depth)

    def join(self, outputs: Mapping[int, np.ndarray]) -> np.ndarray:
        """The elements in the tensor's order, from each operation's output by stream offset."""
        return np.concatenate([outputs[op.offset].ravel() for op in self.operations])[self._order]

    @cached_property
    def element_numbers(self) -> dict[int, np.ndarray]:
        """The reverse of `join`: for each operation, by stream offset, where its results lie in the tensor."""
        ends = np.cumsum([op.ofm.shape.elements for op in self.operations])
        parts = np.split(np.argsort(self._order), ends[:-1])
        return {op.offset: part.reshape(op.ofm.shape) for op, part in zip(self.operations, parts, strict=True)}

    @cached_property
    def _order(self) -> np.ndarray:
        first = self.places[0]
        at = np.concatenate([element_addresses(place).ravel() for place in self.places])
        at -= at.min()
        if first.bricked and first.stride_y > 0 and first.stride_brick > 0:
            row, within = np.divmod(at, first.stride_y)
            brick, within = np.divmod(within, first.stride_brick)
            column, lane = np.divmod(within, BRICK * first.dtype.itemsize)
            keys = (row, column, brick, lane)
            at = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
        order = np.argsort(at, kind="stable")
        # A rolling buffer is written again and again: each lap holds the rows that follow the last one's.
        laps = np.arange(len(at)) - np.searchsorted(at[order], at[order])
        return order[np.argsort(laps, kind="stable")]


def side_by_side(parts: Sequence[Pieces], size: int) -> Pieces | None:
    """The parts as one tensor of `size` elements, if they were written straight into it."""
    whole = Pieces([op for part in parts for op in part.operations], [at for part in parts for at in part.places])
    layouts = {(at.region, at.dtype, at.bricked, at.stride_y, at.stride_x) for at in whole.places}
    if whole.size != size or len(layouts) != 1 or not all(op.ofm.in_memory for op in whole.operations):
        return None
    first, spans = whole.places[0], [span for at in whole.places for span in at.extents]
    reach = max(span.end for span in spans) - min(span.start for span in spans)
    is_dense = reach == size * first.dtype.itemsize or (first.bricked and reach <= first.shape.height * first.stride_y)
    return whole if is_dense else None


def element_addresses(place: FeatureMap) -> np.ndarray:
    addresses = np.zeros(place.shape, np.int64)
    brick, lane = np.divmod(np.arange(place.shape.depth), BRICK)
    channels = brick * place.stride_brick + lane * place.dtype.itemsize
    for tile in place.tiles:
        y, x, _ = np.ogrid[: tile.height, : tile.width, :1]
        pixels = tile.base + y * place.stride_y + x * place.stride_x
        addresses[tile.top : tile.top + tile.height, tile.left : tile.left + tile.width] = pixels + channels
    return addresses


def feeds(earlier: Operation, operand: FeatureMap) -> bool:
    """Whether the operand may hold some of what `earlier` wrote."""
    if operand.storage == "chain":
        return earlier.ofm.storage == "chain" and earlier.ofm.region == operand.region
    return any(read.overlaps(written) for read in operand.extents for written in earlier.writes)


def pieces_by_layer(operations: Sequence[Operation], labels: Mapping[int, Label]) -> dict[Label, Pieces]:
    """Leaves out each layer's own intermediate results, such as the sums of a softmax."""
    by_layer: dict[Label, list[int]] = {}
    for position, op in enumerate(operations):
        by_layer.setdefault(labels[op.offset], []).append(position)
    found = {}
    for label, own in by_layer.items():
        positions = list(compress(own, _are_results([operations[position] for position in own])))
        places = [place for position in positions if (place := _place(operations, position))]
        if len(places) == len(positions) and len({place.dtype for place in places}) == 1:
            found[label] = Pieces([operations[position] for position in positions], places)
    return found


def _are_results(layer: Sequence[Operation]) -> np.ndarray:
    """For each operation, whether it has an OFM that no later one takes further.

    A layer may have tens of thousands, so arrays first pick out the few whose OFM lies near an operand.
    """
    is_result = np.array([op.ofm.storage != "none" for op in layer])
    regions, starts, lengths = np.array([_reach(op.ofm) for op in layer]).T.copy()
    ends = starts + lengths
    for count, op in enumerate(layer):
        for operand in op.inputs:
            read = _reach(operand)
            unread = is_result[:count] & (regions[:count] == read.region)
            for near in np.flatnonzero(unread & (starts[:count] < read.end) & (read.start < ends[:count])):
                # Stripes that work in place read addresses that earlier stripes wrote, but not their values.
                if feeds(layer[near], operand) and not _same_work(layer[near], op):
                    is_result[near] = False
    return is_result


def _reach(feature_map: FeatureMap) -> Span:
    """From its lowest byte to its highest. A chaining buffer counts as the first byte of a region."""
    spans = feature_map.extents or [Span(feature_map.region, 0, 1)]
    start = min(span.start for span in spans)
    return Span(feature_map.region, start, max(span.end for span in spans) - start)


def _same_work(first: Operation, second: Operation) -> bool:
    def work(op: Operation) -> tuple:
        operands = [(found.dtype, found.zero_point, found.stride_y) for found in (*op.inputs, op.ofm)]
        return op.title, op.kernel.taps, op.scale, op.clamp, operands

    return work(first) == work(second) and not any(operand.extents == first.writes for operand in second.inputs)


def _place(operations: Sequence[Operation], position: int) -> FeatureMap | None:
    """A result that is chained to the next operation has no address, so it takes those of the chain's end."""
    op = operations[position]
    end = next((operations[n] for n in range(position, len(operations)) if operations[n].ofm.in_memory), None)
    if end and (end is op or (end.ofm.shape == op.ofm.shape and end.axes == UPRIGHT and end.reversed_axis is None)):
        return end.ofm
    return None
