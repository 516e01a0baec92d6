"""What can be used again when a stream runs again. It makes a run faster, and never makes it different."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from npudriver.driver import Pointer
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.compute.executor import Executor
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.npu.accesses import Footprint, check_accesses, footprint
from npusim.npu.address_space import AddressSpace
from npusim.npu.weight_loads import Streams, weight_loads, weight_streams
from npusim.ops.parser import has_branches, listing
from npusim.ops.types import INTERNAL, Step
from npusim.ops.workload import require_computable, require_timeable

if TYPE_CHECKING:
    from npusim.compute.plan.running import Plan
    from npusim.hw.schedule.schedule import Schedule

MOST_WEIGHTS = 1 << 28  # decoded ones, of which a host that keeps changing its weights leaves ever more


class _KeptSchedule(NamedTuple):
    """A schedule, with all that it depends on besides its stream and NPU."""

    parameters: Parameters
    weights: Streams | None  # None for typical ones
    schedule: "Schedule"


class BoundStream:
    """A stream that is parsed, and checked against the memory that its regions lie in."""

    def __init__(
        self, words: bytes, npu: Npu, bases: Mapping[int, Pointer], memory: Memory, decoder: WeightDecoder
    ) -> None:
        self.words = words
        self.npu = npu
        self.bases = bases
        self.steps = listing(words, npu)
        self.branches = has_branches(self.steps)
        check_accesses(self.steps, memory, bases, npu)
        self.memory = memory
        self._decoder = decoder
        self._kept: _KeptSchedule | None = None  # only the latest: they are large, and a sweep makes many

    @cached_property
    def plan(self) -> "Plan":
        """For a stream with no branches. At every use it compares its weights and scales with those in memory."""
        from npusim.compute.plan.running import Plan

        require_computable(self.steps)
        return Plan(self.steps, self.npu, self.memory, self._decoder)

    @cached_property
    def executor(self) -> Executor:
        """For a stream that branches. It compares them too."""
        require_computable(self.steps)
        return Executor(self.npu, self.memory, self._decoder)

    @cached_property
    def footprint(self) -> Footprint:
        return footprint(self.steps, self.bases)

    def schedule(self, steps: Sequence[Step], parameters: Parameters, typical_weights: bool) -> "Schedule":
        """`steps` are those that were executed, which differ from run to run only if the stream branches."""
        from npusim.hw.schedule.schedule import Schedule

        kept = self._kept
        if kept is None or kept.parameters != parameters:
            require_timeable(steps, self.npu, parameters.dma_piece)
            kept = None
        weights = None if typical_weights else weight_streams(steps, self.memory)
        if kept and kept.weights == weights:
            return kept.schedule
        loads = weight_loads(steps, weights, self._decoder, by_chunk=parameters.decoder_queue > 0)
        schedule = Schedule(steps, loads, self.npu, parameters, len(self.words))
        if not self.branches:
            self._kept = _KeptSchedule(parameters, weights, schedule)
        return schedule


class StreamCache:
    """Serves one run at a time, and starts afresh when it is full. A stream counts once for each set of bases."""

    def __init__(self, most_streams: int = 64) -> None:
        self._most_streams = most_streams
        self._streams: dict[tuple, BoundStream] = {}
        self._decoders: dict[Npu, WeightDecoder] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy starts empty: the entries hold views of memory, which copying would cut off from that memory."""
        return StreamCache, (self._most_streams,)

    def bound(
        self, words: bytes, npu: Npu, bases: Mapping[int, Pointer], space: AddressSpace, internal_ram: np.ndarray
    ) -> BoundStream:
        key = (words, npu, tuple(bases.items()), space, id(internal_ram))  # the entry keeps that RAM, and so its id
        lacks_room = key not in self._streams and len(self._streams) >= self._most_streams
        if lacks_room or sum(decoder.weights_kept for decoder in self._decoders.values()) > MOST_WEIGHTS:
            self._streams.clear()
            self._decoders.clear()
        stream = self._streams.get(key)
        if stream is None:
            regions = {INTERNAL: internal_ram}
            for region, base in bases.items():
                if (view := space.bytes_from(base.address)) is not None:
                    regions[region] = view
            decoder = self._decoders.setdefault(npu, WeightDecoder(npu))
            stream = self._streams[key] = BoundStream(words, npu, bases, Memory(regions), decoder)
        return stream
