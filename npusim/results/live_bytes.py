"""How many bytes of a memory are in use at each operation. `inspect` and the SRAM plot both count with this."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from npudriver.program import CpuNode, NpuNode, Placement, Program
from npusim.ops.lifetimes import alive_tensors
from npusim.ops.types import Span
from npusim.results.records import Access, Surroundings

_MEMORY_SPACING = 1 << 42  # lays all memories out on one line of addresses

_ByNode = Mapping[NpuNode | CpuNode, Surroundings]
_known: WeakKeyDictionary[Program, _ByNode] = WeakKeyDictionary()  # a sweep asks at every point


class Touches(NamedTuple):
    """What one operation reads and writes."""

    reads: Sequence[Access]
    writes: Sequence[Access]


def accesses(spans: Iterable[Span], stream: NpuNode) -> tuple[Access, ...]:
    def access(span: Span) -> Access:
        memory, offset = stream.regions.get(span.region, (None, 0))
        return Access(memory, offset + span.start, span.length)

    return tuple(map(access, spans))


def surroundings_of(program: Program) -> _ByNode:
    if program not in _known:
        _known[program] = {
            node: _surroundings(program, node, alive)
            for graph in program.graphs
            for node, alive in alive_tensors(program, graph)
        }
    return _known[program]


def _surroundings(program: Program, node: NpuNode | CpuNode, alive: Mapping[int, int]) -> Surroundings:
    if isinstance(node, CpuNode):
        return Surroundings(sum(alive.values()))

    def placed(operands: Iterable[Placement]) -> tuple[Access, ...]:
        return accesses((Span(at.region, at.offset, program.tensors[at.tensor].nbytes) for at in operands), node)

    own = own_tensors(program, node)
    waiting = sum(nbytes for tensor, nbytes in alive.items() if tensor not in own)
    return Surroundings(waiting, placed(node.inputs), placed(node.outputs))


def own_tensors(program: Program, stream: NpuNode) -> set[int]:
    """Those in the arena whose use the stream's own accesses show."""
    arena = {number for number, region in stream.regions.items() if program.memories[region.memory].role == "arena"}
    return {at.tensor for at in (*stream.inputs, *stream.outputs) if at.region in arena}


def live_bytes(work: Sequence[Touches], around: Surroundings, roles: Sequence[str], role: str) -> list[int]:
    """For each operation of one node, in the memories of that role. `roles` has the role of each memory."""
    memories = {index for index, each in enumerate(roles) if each == role}
    other_bytes = around.other_bytes if role == "arena" else 0
    return [other_bytes + live for live in _live_in_stream(work, around, memories)]


def arena_bytes_by_writer(
    work: Sequence[Touches], around: Surroundings, roles: Sequence[str], position: int
) -> Counter[int | None]:
    """What is in use at one operation, by the position of the one that wrote it. None is for the stream's inputs."""
    pieces = _Pieces(work, around, {index for index, role in enumerate(roles) if role == "arena"})
    now, writers = position + 1, np.zeros(len(pieces.sizes), np.int64)
    found: Counter[int | None] = Counter()
    for touch, part, since in pieces.holds():
        if touch.is_write and touch.time <= now:
            writers[part] = touch.time
        if touch.time >= now:
            held = since <= now
            for time, size in zip(writers[part][held].tolist(), pieces.sizes[part][held].tolist(), strict=True):
                found[time - 1 if time else None] += size
    return found


class _Touch(NamedTuple):
    time: int
    is_write: bool
    start: int
    end: int


class _Hold(NamedTuple):
    """The pieces that a touch keeps in use, each from some time until that of the touch."""

    touch: _Touch
    part: slice
    since: np.ndarray


class _Pieces:
    """The memories, cut wherever a touch starts or ends. Time 0 is that of the stream's inputs."""

    def __init__(self, work: Sequence[Touches], around: Surroundings, memories: Collection[int]) -> None:
        moments = [Touches((), around.inputs), *work, Touches(around.outputs, ())]
        self._touches = list(_touches(moments, memories))
        self._places_inputs = bool(around.inputs)
        edges = sorted({edge for touch in self._touches for edge in (touch.start, touch.end)})
        self._position = {edge: number for number, edge in enumerate(edges)}
        self.sizes = np.diff(np.array(edges, np.int64))

    def holds(self) -> Iterator[_Hold]:
        # For each piece: when it was last touched, and whether that was a write.
        touched, unread = np.full(len(self.sizes), -1), np.zeros(len(self.sizes), bool)
        for touch in self._touches:
            time, is_write, start, end = touch
            part = slice(self._position[start], self._position[end])
            # A write leaves an unread value alive, since slices of one tensor interleave.
            # A stream that does not place its inputs has them from the start.
            kept = unread[part] if is_write else (touched[part] >= 0) | (not self._places_inputs)
            yield _Hold(touch, part, np.where(kept | (touched[part] == time), touched[part] + 1, time))
            touched[part], unread[part] = time, is_write


def _live_in_stream(work: Sequence[Touches], around: Surroundings, memories: Collection[int]) -> list[int]:
    """For each operation, the bytes that it touches or that hold a value for a later one."""
    pieces = _Pieces(work, around, memories)
    change = np.zeros(len(work) + 3, np.int64)  # with the inputs, the outputs and the time after them
    for touch, part, since in pieces.holds():
        np.add.at(change, since, pieces.sizes[part])
        change[touch.time + 1] -= touch.end - touch.start
    return np.cumsum(change)[1 : len(work) + 1].tolist()


def _touches(moments: Iterable[Touches], memories: Collection[int]) -> Iterator[_Touch]:
    for time, moment in enumerate(moments):
        for is_write, side in ((False, moment.reads), (True, moment.writes)):
            for memory, offset, length in side:
                if memory is not None and memory in memories:
                    start = memory * _MEMORY_SPACING + offset
                    yield _Touch(time, is_write, start, start + length)
