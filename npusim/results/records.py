"""The parts of a result. Times are NPU cycles from the start of the run, with its streams end to end."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npusim.hw.diagram import CAUSES

CPU, DMA, CONTROL = "cpu", "dma", "control"  # the kinds of `Op` that are not kernel operations


class Access(NamedTuple):
    """From the lowest to the highest byte touched. `memory` indexes `Result.memories`; None is the NPU's own RAM."""

    memory: int | None
    start: int
    length: int


class Op(NamedTuple):
    """An operation, a DMA transfer, or a CPU operator. It may overlap its neighbours in time."""

    name: str
    """The name of its layer, with the part if it has one, as in 'head (weights)'."""
    kind: str
    """'conv', 'depthwise', 'pool', 'elementwise', 'resize', 'dma' or 'cpu'; 'control' for a stream without work."""
    start: int
    """Its first cycle, counted from the start of the run with the streams laid end to end."""
    end: int
    """The cycle at which it finished."""
    layer: int
    """The index of its layer in `Result.layers`."""
    causes: Mapping[str, int]
    """Its share of the critical path, in cycles by cause."""
    mode: str = ""
    """Which pool, elementwise operation or resize it is, such as 'add'. On the CPU, 'optimised' or 'reference'."""
    stream: str = ""
    """The name of its command stream."""
    offset: int | None = None
    """The byte offset of its command in that stream."""
    macs: int = 0
    """The multiplications by a weight that it needs."""
    input_shapes: tuple[tuple[int, ...], ...] = ()
    """The height, width and depth of each input."""
    output_shape: tuple[int, ...] = ()
    """The height, width and depth of its output."""
    block: tuple[int, ...] = ()
    """The height, width and depth of the blocks in which the output is computed."""
    reads: tuple[Access, ...] = ()
    """The ranges that it reads. Each has `start`, `length` and `memory`, an index in `Result.memories` or None for the
    NPU's own RAM.
    """
    writes: tuple[Access, ...] = ()
    """The ranges that it writes, in the same form."""
    consumer: int | None = None
    """For a transfer, the index in `Result.ops` of the first operation that reads its data."""
    feature_maps: Mapping[str, str] = {}  # the names that a person gave to 'ifm', 'ifm2' and 'ofm'
    cpu_seconds: float | None = None
    """What a CPU operator takes. It is None for the NPU's work, and for an operator that has no law."""
    host_seconds: float = 0.0
    """The driver's time for a run of a stream. It stands with that run's first operation."""

    @property
    def timed(self) -> bool:
        """Whether it takes NPU cycles. It is False for a CPU operator, whose time is `cpu_seconds`."""
        return self.kind != CPU


class Surroundings(NamedTuple):
    """What the graph keeps in memory around a stream or a CPU operator, which the operations' own ranges do not say."""

    other_bytes: int = 0  # of the tensors that exist meanwhile, apart from the stream's own inputs and outputs
    inputs: tuple[Access, ...] = ()
    outputs: tuple[Access, ...] = ()


class Source(NamedTuple):
    """What a layer stands for in the source model, as far as that is known."""

    name: str
    operator: str
    source_index: int | None


class Layer(NamedTuple):
    """One operator of the source model, with all the operations and transfers that it became."""

    name: str
    """Its name in the model, or else one made of its number, kind and shape."""
    operator: str
    """What it does, such as 'CONV_2D'."""
    source_index: int | None
    """The operator's position in the source model, or None if that is not known."""
    timed: bool
    """Whether it takes NPU cycles. It is False if it runs on the CPU."""
    start: int
    """The cycle at which its first operation or transfer starts."""
    end: int
    """The cycle at which its last one ends."""
    cycles: int
    """Its share of the critical path. Layers overlap, so this is not `end - start`."""
    causes: Mapping[str, int]
    """The same cycles, by cause."""
    macs: int
    """The multiplications by a weight that it needs."""
    ops: tuple[int, ...]
    """The indices of its operations and transfers in `Result.ops`."""
    cpu_seconds: float | None = None
    """What it takes on the CPU. It is None if it runs on the NPU, or has no law."""

    @property
    def bound(self) -> str | None:
        """The cause of most of its cycles, or None if it has none."""
        return max(self.causes, key=self.causes.__getitem__, default=None)


class Stretch(NamedTuple):
    """A part of a firmware's run: one inference, or the CPU's work between two."""

    name: str
    start: int  # in the NPU's cycles
    end: int
    streams: int  # that it ran; none unless it is an inference
    instructions: int  # of the CPU, while the NPU was stopped. They are not cycles.
    functions: Mapping[str, int]  # those instructions by function, as far as samples tell


class MemoryUse(NamedTuple):
    """A buffer that the host provides."""

    role: str
    """'constants', 'arena' or 'fast'."""
    port: str
    """The kind of port through which the NPU reaches it: 'sram' or 'ext'."""
    size: int
    """Its size in bytes."""


class PortTraffic(NamedTuple):
    """What crossed one kind of port. Whole beats are counted, including bytes that a transfer does not need."""

    read_bytes: int
    """The bytes that the NPU read."""
    written_bytes: int
    """The bytes that the NPU wrote."""


def bytes_behind(port: str, memories: Iterable[MemoryUse]) -> int:
    return sum(int(memory.size) for memory in memories if memory.port == port)


def total_causes(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The sum of cycles by cause, in a fixed order and without zeros."""
    total = dict.fromkeys(CAUSES, 0)
    for part in parts:
        for cause, cycles in part.items():
            total[cause] = total.get(cause, 0) + cycles
    return {cause: int(cycles) for cause, cycles in total.items() if cycles}
