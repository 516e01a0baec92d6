"""A simulated NPU with its driver and its memory: all that changes when a program runs."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np

from npudriver.driver import DEFAULT_LIMITS, AxiLimits, Driver, Job, Pointer, Reading
from npudriver.errors import Error, Fault
from npudriver.npus import Npu
from npudriver.program import CpuNode, NpuNode, Program, Role
from npudriver.runner import Runner
from npusim.boards.board import Board, BoardMemory
from npusim.boards.placement import Placed
from npusim.boards.system import System
from npusim.cpu.operators import Cpu
from npusim.deployment.deploying import Deployment
from npusim.hw.timeline import Timeline
from npusim.npu.address_space import AddressSpace, BusMemory
from npusim.npu.cache import StreamCache
from npusim.npu.peripheral import Peripheral
from npusim.npu.records import Launch, Outcome, Wanted
from npusim.npu.run_stream import run_stream
from npusim.ops.naming import named_fault
from npusim.results.recording import Recording
from npusim.results.watcher import OnLayer, OnOperation, Outline, Watcher, watcher_for


class Machine:
    """Like the hardware, it does one thing at a time. Use it only through `turn`."""

    def __init__(self, deployment: Deployment) -> None:
        self.cpu = Cpu(deployment.program.tensors, storage=deployment.program.storage)
        self.runner = Runner(deployment.program, deployment.memory_mode, self.cpu)
        self._space = AddressSpace(BusMemory(*allocation) for allocation in self.runner.allocations)
        self._internal_ram = np.zeros(deployment.program.npu.internal_bytes, np.uint8)  # outlasts streams and resets
        self._cache = StreamCache(most_streams=len(list(deployment.program.npu_nodes)))
        self._launches: dict[NpuNode, Launch] = {}  # what the driver has asked of the NPU, in a run with no time
        self._outline = Outline(deployment.program)
        self._deployment = deployment
        self._lock = threading.Lock()
        self._calling_back: int | None = None  # the thread whose turn it is, if that turn has callbacks

    def __getstate__(self) -> dict[str, Any]:
        """A lock can be neither copied nor pickled, so a copy gets one of its own."""
        return vars(self) | {"_lock": None, "_calling_back": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @contextmanager
    def turn(self, uses_state: bool, calls_back: bool = False) -> Iterator["Machine"]:
        """Waits until this machine is free, and keeps others off it.

        A callback may wait for this very call. So while a turn has callbacks, a spare does the work if it can.
        """
        if self._calling_back is not None and not uses_state:
            with self._spare.turn(uses_state, calls_back) as spare:
                spare._copy_memory(self, get_args(Role))
                yield spare
            return
        if self._calling_back == threading.get_ident():
            raise Error("a callback cannot reset its own simulator, or run it if the model has state; use a second one")
        with self._lock:
            self._calling_back = threading.get_ident() if calls_back else None
            try:
                yield self
            finally:
                self._calling_back = None

    def afresh(self) -> "Machine":
        """A new machine in the initial state, with the constants that this one has at present."""
        other = Machine(self._deployment)
        other._copy_memory(self, ("constants",))
        return other

    def twin(self) -> "Machine":
        """A new machine with a copy of all this one's memory."""
        other = Machine(self._deployment)
        other._copy_memory(self, get_args(Role))
        other._internal_ram[...] = self._internal_ram
        return other

    @cached_property
    def _spare(self) -> "Machine":
        return Machine(self._deployment)

    def _copy_memory(self, other: "Machine", roles: Sequence[Role]) -> None:
        for index, memory in enumerate(self._deployment.program.memories):
            if memory.role in roles:
                self.runner.buffers[index][...] = other.runner.buffers[index]

    def run(
        self,
        inputs: Sequence[np.ndarray] | None,
        recording: Recording | None,
        on_operation: OnOperation | None = None,
        on_layer: OnLayer | None = None,
        before_node: Callable[[NpuNode | CpuNode], object] | None = None,
    ) -> list[np.ndarray] | None:
        """Computes if there are inputs, and times if there is a recording."""
        watcher = watcher_for(self._outline, self.runner.value, on_operation, on_layer)
        wanted = Wanted(
            values=inputs is not None,
            timed_in=recording.system if recording else None,
            typical_weights=not self.runner.program.has_constants,
        )
        on_node = partial(self._run_node, wanted, recording, watcher, before_node)
        if inputs is None:
            self.runner.start_streams(on_node)
            return None
        initialiser = partial(self._run_node, Wanted(), None, None, None)
        outputs = self.runner.run(inputs, on_node, initialiser)
        if watcher:
            watcher.end()
        return outputs

    def _run_node(
        self,
        wanted: Wanted,
        recording: Recording | None,
        watcher: Watcher | None,
        before_node: Callable[[NpuNode | CpuNode], object] | None,
        node: NpuNode | CpuNode,
        job: Job | None,
    ) -> None:
        if before_node:
            before_node(node)
        if watcher:
            wanted = wanted._replace(on_work=watcher.begin(node, recording is not None))
        if isinstance(node, CpuNode):
            if recording:
                recording.add(node, None, None)
            return
        assert job
        if recording and recording.system.board:
            job, memories = _on_board(job, node, self.runner.program, recording.system.board, recording.placement)
            wanted = wanted._replace(memories=memories)
        reading, timeline = self._run_job(node, job, wanted)
        if recording:
            recording.add(node, reading, timeline)
        if watcher and timeline:
            watcher.timed(node, timeline)

    def _run_job(self, node: NpuNode, job: Job, wanted: Wanted) -> tuple[Reading | None, Timeline | None]:
        """The driver resets the NPU before each job, so each can have a peripheral that is built for it."""
        npu = self.runner.program.npu
        if wanted.timed_in is None and node in self._launches:
            self._run_again(node, wanted)
            return None, None
        outcome = Outcome()

        def run(launch: Launch) -> Outcome:
            nonlocal outcome
            outcome = run_stream(launch, self._space, npu, self._internal_ram, wanted, self._cache)
            if wanted.timed_in is None and not outcome.fault:
                self._launches[node] = launch
            return outcome

        device = Peripheral(npu, run)
        try:
            if wanted.timed_in is None:
                Driver(device).invoke(job)
                return None, None
            reading = Driver(device, _port_limits(npu, wanted.timed_in)).measure(job)
            return reading, outcome.timeline
        except Fault as fault:
            raise named_fault(outcome.fault or fault, node, npu) from None  # the outcome says more than STATUS can

    def _run_again(self, node: NpuNode, wanted: Wanted) -> None:
        """The driver would write just what it wrote before, and take longer over that than a small model does."""
        npu = self.runner.program.npu
        outcome = run_stream(self._launches[node], self._space, npu, self._internal_ram, wanted, self._cache)
        if outcome.fault:
            raise named_fault(outcome.fault, node, npu)


def _on_board(
    job: Job, node: NpuNode, program: Program, board: Board, placement: Sequence[Placed]
) -> tuple[Job, dict[Pointer, BoardMemory]]:
    """The job with the board's ports in place of the memory mode's, and the memory behind each of its pointers."""
    places = {each.role: each for each in placement}
    memories = {}

    def moved(pointer: Pointer, role: Role) -> Pointer:
        pointer = pointer._replace(port=places[role].port)
        memories[pointer] = board.memory(places[role].memory)
        return pointer

    roles = {number: program.memories[region.memory].role for number, region in node.regions.items()}
    bases = {number: moved(base, roles[number]) for number, base in job.bases.items()}
    return job._replace(stream=moved(job.stream, "constants"), bases=bases), memories


def _port_limits(npu: Npu, system: System) -> dict[str, AxiLimits]:
    """What the driver is to program: its usual limits, with the system's longest bursts."""
    usual = DEFAULT_LIMITS[npu.family.name]
    return {kind: limits._replace(burst_bytes=system.port(kind).max_burst) for kind, limits in usual.items()}
