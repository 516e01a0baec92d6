"""Runs one inference again, with a journal of it, and with the changes that an experiment asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from npudriver.driver import Job
from npudriver.errors import Error
from npudriver.program import CpuNode, NpuNode, Placement, Program, tensors_of
from npudriver.runner import Runner
from npusim.compute.executor import Executor
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.cpu.operators import Cpu
from npusim.debug.verification.causes import journal
from npusim.debug.verification.causes.journal import Command, Computation, Event, HostCopy, HostWrite, Transfer
from npusim.ops.footprint import steps_of
from npusim.ops.parser import has_branches
from npusim.ops.types import INTERNAL, Control, Dma, Operation, Work
from npusim.ops.unfinished import finished_later

SPARE_REGION = INTERNAL + 1  # which no stream can name
_SPOILT_BITS = 0xA5


class Site(NamedTuple):
    stream: NpuNode
    offset: int


@dataclass(frozen=True)
class Changes:
    repairs: Mapping[Site, Work] = field(default_factory=dict)  # what runs in place of the stream's own commands
    spoilt: Mapping[int, np.ndarray] = field(default_factory=dict)  # bytes that one event, by its place, reads wrongly
    constants: bytes = b""  # the contents of the spare region


class Sighting(NamedTuple):
    """A tensor of the compiled program, as the host found it after so many events."""

    values: np.ndarray
    place: range
    events: int


@dataclass
class Run:
    journal: list[Event] = field(default_factory=list)
    results: dict[Site, np.ndarray] = field(default_factory=dict)  # of the operations
    scale_records: dict[Site, list[bytes]] = field(default_factory=dict)
    host_writes: dict[int, np.ndarray] = field(default_factory=dict)  # by source tensor
    # By the compiled program's tensor: an output when the inference ends, any other when it is first used.
    sightings: dict[int, Sighting] = field(default_factory=dict)


class Replay:
    """`source_tensors` tells which tensor of the source model each of the program's is."""

    def __init__(self, program: Program, source_tensors: Mapping[int, int]) -> None:
        self._finished_later = finished_later(program)
        self._program, self._source_tensors = program, source_tensors
        self._steps = {stream: steps_of(program, stream) for stream in program.npu_nodes}
        if any(map(has_branches, self._steps.values())) or len(program.graphs) > 1:
            raise Error("a program that branches or calls other graphs cannot be replayed")
        self._runner = Runner(program, "Shared_Sram", Cpu(program.tensors))
        self._stores = dict(enumerate(self._runner.buffers))
        self._stores[journal.INTERNAL_RAM] = np.zeros(program.npu.internal_bytes, np.uint8)
        self._decoder = WeightDecoder(program.npu)

    def run(self, inputs: Sequence[np.ndarray], changes: Changes | None = None) -> Run:
        run, changes, main = Run(), changes or Changes(), self._program.graphs[0]
        self._runner.reset()
        self._stores[journal.INTERNAL_RAM].fill(0)
        self._unrecorded: tuple[Sequence[int], Sequence[int]] = (main.inputs, ())
        self._runner.run(inputs, partial(self._observe, run, changes))
        self._record_host_writes(run)
        for tensor in main.outputs:
            run.sightings[tensor] = self._sighting(run, tensor)
        return run

    def _memory(self, stream: NpuNode, spare: bytes) -> Memory:
        regions = {number: self._stores[memory][offset:] for number, (memory, offset) in stream.regions.items()}
        regions[INTERNAL] = self._stores[journal.INTERNAL_RAM]
        regions[SPARE_REGION] = np.frombuffer(spare, np.uint8)
        return Memory(regions)

    def _observe(self, run: Run, changes: Changes, node: NpuNode | CpuNode, job: Job | None) -> None:
        """No driver gets the job: each step is executed here, where an experiment can change it."""
        self._record_host_writes(run)
        for tensor in tensors_of(node.inputs):
            run.sightings.setdefault(tensor, self._sighting(run, tensor))
        if isinstance(node, CpuNode):
            self._unrecorded = (node.outputs, node.inputs)  # the runner calls the operator next
            return
        for placement in node.inputs:
            self._record_copy(run, self._home(placement.tensor), self._place(node, placement))
        self._execute(run, changes, node)
        for placement in node.outputs:
            self._record_copy(run, self._place(node, placement), self._home(placement.tensor))

    def _execute(self, run: Run, changes: Changes, stream: NpuNode) -> None:
        memory = self._memory(stream, changes.constants)
        executor = Executor(self._program.npu, memory, self._decoder)
        for step in self._steps[stream]:
            if isinstance(step, Control):
                continue
            site = Site(stream, step.offset)
            work = changes.repairs.get(site, step)
            event: Command = Transfer(stream, work) if isinstance(work, Dma) else Computation(stream, work)
            if isinstance(work, Operation) and work.channel_scales:
                spans = work.channel_scales.streams
                run.scale_records[site] = [memory.view(span, "the scale stream").tobytes() for span in spans]
            spoilt = changes.spoilt.get(len(run.journal), journal.NO_BYTES)
            self._flip(spoilt)
            if (result := executor.execute(work)) is not None:
                run.results[site] = result
            if len(spoilt):
                self._flip(np.setdiff1d(spoilt, event.written()))
            run.journal.append(event)
            for tensor, moment in self._finished_later.items():
                if moment == site:
                    run.sightings[tensor] = self._sighting(run, tensor)

    def _flip(self, addresses: np.ndarray) -> None:
        stores, offsets = np.divmod(addresses, journal.STORE_BYTES)
        for store in self._stores.keys() & set(stores.tolist()):
            self._stores[store][offsets[stores == store]] ^= _SPOILT_BITS

    def _record_host_writes(self, run: Run) -> None:
        (written, operands), self._unrecorded = self._unrecorded, ((), ())
        read = tuple(self._home(tensor) for tensor in operands if not self._program.tensors[tensor].data)
        for tensor in written:
            source_tensor = self._source_tensors.get(tensor)
            size = self._program.tensors[tensor].dtype.itemsize
            run.journal.append(HostWrite(self._home(tensor), size, source_tensor, read))
            if source_tensor is not None:
                run.host_writes[source_tensor] = self._runner.value(tensor)

    def _record_copy(self, run: Run, source: range, target: range) -> None:
        if source != target:
            run.journal.append(HostCopy(source, target))

    def _sighting(self, run: Run, tensor: int) -> Sighting:
        return Sighting(self._runner.value(tensor), self._home(tensor), len(run.journal))

    def _home(self, tensor: int) -> range:
        store, offset = self._program.plan.get(tensor, (journal.FIRST_UNPLANNED_TENSOR + tensor, 0))
        return self._range(tensor, journal.address(store, offset))

    def _place(self, stream: NpuNode, placement: Placement) -> range:
        return self._range(placement.tensor, journal.address(*stream.regions[placement.region]) + placement.offset)

    def _range(self, tensor: int, start: int) -> range:
        return range(start, start + self._program.tensors[tensor].nbytes)
