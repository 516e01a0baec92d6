"""The parts of a result. Times are NPU cycles from the start of the run, with its streams end to end."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npusim.hw.timeline import CAUSES

CPU, DMA, CONTROL = "cpu", "dma", "control"  # the kinds of `Op` that are not kernel operations


class Access(NamedTuple):
    """From the lowest to the highest byte touched. `memory` indexes `Result.memories`; None is the NPU's own RAM."""

    memory: int | None
    start: int
    length: int


class Op(NamedTuple):
    """A kernel operation, a DMA transfer, or a CPU operator, which is not timed. Neighbours overlap in time."""

    name: str
    kind: str
    start: int
    end: int
    layer: int  # indexes `Result.layers`
    causes: Mapping[str, int]  # its share of the critical path
    mode: str = ""  # of a pool, an elementwise operation or a resize
    stream: str = ""
    offset: int | None = None  # of its command in the stream
    macs: int = 0
    input_shapes: tuple[tuple[int, ...], ...] = ()
    output_shape: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    reads: tuple[Access, ...] = ()
    writes: tuple[Access, ...] = ()
    consumer: int | None = None  # of a transfer; indexes `Result.ops`
    feature_maps: Mapping[str, str] = {}  # the names that a person gave to 'ifm', 'ifm2' and 'ofm'

    @property
    def timed(self) -> bool:
        return self.kind != CPU


class Source(NamedTuple):
    """What a layer stands for in the source model, as far as that is known."""

    name: str
    operator: str
    source_index: int | None


class Layer(NamedTuple):
    """A source operator, with its stripes and transfers joined. `cycles` is its share of the critical path."""

    name: str
    operator: str
    source_index: int | None
    timed: bool
    start: int
    end: int
    cycles: int
    causes: Mapping[str, int]
    macs: int
    ops: tuple[int, ...]  # indexes `Result.ops`

    @property
    def bound(self) -> str | None:
        """The cause of most of its cycles."""
        return max(self.causes, key=self.causes.__getitem__, default=None)


class MemoryUse(NamedTuple):
    role: str
    port: str
    size: int


class PortTraffic(NamedTuple):
    """Whole beats, so it includes the bytes that a transfer does not need."""

    read_bytes: int
    written_bytes: int


def bytes_behind(port: str, memories: Iterable[MemoryUse]) -> int:
    return sum(int(memory.size) for memory in memories if memory.port == port)


def total_causes(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The sum of cycles by cause, in a fixed order and without zeros."""
    total: Counter[str] = Counter(dict.fromkeys(CAUSES, 0))
    for part in parts:
        total.update(part)
    return {cause: int(cycles) for cause, cycles in total.items() if cycles}
