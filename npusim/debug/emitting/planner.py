"""Where TFLite Micro puts the tensors and the kernels' scratch buffers, at the head of the arena."""

from bisect import insort
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from npudriver import limits
from npusim.debug.emitting.model import UNPLACED, Model, Node, Tensor

_UNUSED = -1  # the time of a tensor that nothing writes
_OFFSET = attrgetter("offset")


@dataclass
class Buffer:
    size: int
    offset: int = UNPLACED
    first: int = _UNUSED
    last: int = _UNUSED

    @property
    def end(self) -> int:
        return self.offset + self.size

    def is_alive_with(self, other: "Buffer") -> bool:
        return self.first <= other.last and other.first <= self.last


class Lifetimes:
    """Gives buffers their times. The clock ticks at each operator, and at each entry to a subgraph."""

    def __init__(self, model: Model, tensors: Mapping[int, Buffer], scratch: Mapping[Node, Sequence[Buffer]]) -> None:
        """`tensors` are by their numbers."""
        self._model, self._tensors, self._scratch = model, tensors, scratch
        self._now = 0

    def mark(self, graph_index: int = 0, depth: int = 0) -> None:
        limits.require_within(depth, limits.CALL_DEPTH, "the depth of subgraphs within subgraphs")
        limits.require_within(self._now, limits.OPERATIONS, "the number of operators in all calls of subgraphs")
        graph = self._model.graphs[graph_index]
        self._create(self._buffers_of(graph.inputs))
        for node in graph.nodes:
            self._now += 1
            scratch = self._scratch[node]
            self._create([*self._buffers_of(node.outputs), *scratch])
            for called in node.called_graphs:
                self._now += 1
                self.mark(called, depth + 1)
            for buffer in (*self._buffers_of(node.inputs + node.outputs), *scratch):
                buffer.last = self._now
        self._create(self._buffers_of(graph.outputs))

    def _buffers_of(self, tensors: Iterable[Tensor]) -> list[Buffer]:
        return [self._tensors[tensor.number] for tensor in tensors if tensor.number in self._tensors]

    def _create(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            buffer.first = self._now if buffer.first == _UNUSED else buffer.first
            buffer.last = self._now


def planned_bytes(buffers: Sequence[Buffer]) -> int:
    """Vela's offsets stand. The other buffers take the lowest gap that will do, the largest and then the last first."""
    placed = sorted((buffer for buffer in buffers if buffer.offset != UNPLACED), key=_OFFSET)
    unplaced = [buffer for buffer in reversed(buffers) if buffer.offset == UNPLACED]
    for buffer in sorted(unplaced, key=lambda each: -each.size):
        insort(placed, replace(buffer, offset=_lowest_gap(buffer, placed)), key=_OFFSET)
    return max((buffer.end for buffer in placed), default=0)


def _lowest_gap(buffer: Buffer, placed: Iterable[Buffer]) -> int:
    candidate = 0
    for other in filter(buffer.is_alive_with, placed):
        if other.offset - candidate >= buffer.size:
            break
        candidate = max(candidate, other.end)
    return candidate
