"""The simulated NPU, behind the driver's `Device` protocol. Values and time meet here."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npudriver.driver import Pointer
from npudriver.errors import Error, Fault
from npudriver.isa import registers
from npudriver.npus import Npu
from npusim.boards.parameters import parameters_of
from npusim.boards.system import System
from npusim.compute import dma
from npusim.compute.executor import Executor
from npusim.compute.memory import Memory
from npusim.compute.weights import WeightDecoder
from npusim.npu.register_file import RegisterFile
from npusim.ops.parser import has_branches, is_control, listing, walk
from npusim.ops.types import INTERNAL, Control, Dma, Operation, Step, WeightLoad, Work
from npusim.ops.workload import require_computable, require_timeable

if TYPE_CHECKING:
    from npusim.hw.schedule.schedule import Schedule
    from npusim.hw.timeline import Timeline

_PAGE = 4096
Callback = Callable[[Work, np.ndarray | None], None]


class _Stream:
    """One stream with one set of bases, and all that can be reused when it runs again."""

    def __init__(self, words: bytes, memory: Memory, npu: Npu, decoder: WeightDecoder) -> None:
        self.words, self.memory = words, memory
        self.steps: Sequence[Step] = listing(words, npu)
        self.branches = has_branches(self.steps)
        self.executor = Executor(npu, memory, decoder)
        self.schedule: Schedule | None = None
        self.scheduled_weights = b""  # a digest of those that the schedule was made for
        self._computable = False

    def steps_to_compute(self, npu: Npu) -> Iterator[Step]:
        if not self._computable:
            require_computable(self.steps)
            self._computable = True
        return self._followed(npu) if self.branches else iter(self.steps)

    def _followed(self, npu: Npu) -> Iterator[Step]:
        visits = 0
        for step in walk(self.words, npu, lambda: self.executor.condition):
            visits = require_computable([step], visits)
            yield step


class SimulatedNpu:
    """The attributes that a real NPU has no register for are set directly."""

    def __init__(self, npu: Npu, system: System) -> None:
        self.npu, self.system = npu, system  # the system may be changed between runs
        self.computes = self.times = True
        self.has_constants = True  # without them, timing assumes typical weights
        self.on_operation: Callback | None = None
        self.fault: Fault | None = None  # says more than STATUS can
        self.timeline: Timeline | None = None  # of the last run
        self._registers = RegisterFile(npu, self._start)
        self._buffers: dict[int, np.ndarray] = {}
        self._next_address = _PAGE
        self._internal = np.zeros(npu.internal_bytes, np.uint8)
        self._decoder = WeightDecoder(npu)
        self._streams: dict[tuple, _Stream] = {}

    def __getstate__(self) -> dict[str, Any]:
        """What is kept of the streams holds views of memory, which a copy would cut off from that memory."""
        return vars(self) | {"_streams": {}}

    def read(self, offset: int) -> int:
        return self._registers.read(offset)

    def write(self, offset: int, value: int) -> None:
        self._registers.write(offset, value)

    def map(self, buffer: np.ndarray) -> int:
        address = self._next_address
        self._buffers[address] = buffer
        self._next_address += (len(buffer) // _PAGE + 1) * _PAGE
        return address

    def wait_for_interrupt(self) -> None:
        if not self._registers.fields(registers.STATUS)["irq_raised"]:
            raise Error("the NPU is stopped, so no interrupt will come")

    def _from(self, address: int) -> np.ndarray | None:
        """The rest of the mapped buffer that holds `address`."""
        start = max((start for start in self._buffers if start <= address), default=None)
        return None if start is None else self._buffers[start][address - start :]

    def _start(self) -> None:
        self.fault = self.timeline = None
        try:
            stream = self._stream()
            steps = self._compute(stream) if self.computes or stream.branches else stream.steps
            if not steps or not is_control(steps[-1], "stop"):
                cause = "the stream ends without OP_STOP, so the NPU would never interrupt; is it truncated?"
                raise Fault(cause, "end_of_stream", len(stream.words))
            if self.times:
                self.timeline = self._time(stream, steps)
                self._registers.count(self.timeline.counters)
        except Fault as fault:
            self.fault = fault
            self._registers.fail(fault)
            return
        interrupts = 0
        for step in steps:
            if isinstance(step, Control) and step.action in ("stop", "irq"):
                interrupts |= step.value
        self._registers.stop(steps[-1].offset + 4, interrupts)

    def _stream(self) -> _Stream:
        mapped, size = self._from(self._registers.stream.address), self.read(registers.QSIZE.offset)
        if mapped is None or len(mapped) < size:
            raise Fault("QBASE and QSIZE point outside the mapped memory", "bus_abort", 0)
        bases = self._registers.bases
        words = mapped[:size].tobytes()
        key = (words, *bases.values())
        if key not in self._streams:
            regions = {n: view for n, base in bases.items() if (view := self._from(base.address)) is not None}
            stream = _Stream(words, Memory({**regions, INTERNAL: self._internal}), self.npu, self._decoder)
            for step in stream.steps:
                if not isinstance(step, Control):
                    self._check_accesses(step, stream.memory, bases)
            self._streams[key] = stream
        return self._streams[key]

    def _check_accesses(self, step: Work, memory: Memory, bases: Mapping[int, Pointer]) -> None:
        try:
            for span in step.reads:
                memory.check(span, "a read")
            for span in step.writes:
                memory.check(span, "a write")
                if span.region != INTERNAL and bases[span.region].port == "ext" and not self.npu.family.ext_writable:
                    cause = f"it writes to region {span.region}, behind the read-only ext port of {self.npu.name}"
                    raise Fault(cause, "bus_abort")
        except Fault as fault:
            raise fault.at(step.offset) from None

    def _compute(self, stream: _Stream) -> Sequence[Step]:
        executor, executed = stream.executor, []
        for step in stream.steps_to_compute(self.npu):
            executed.append(step)
            if not isinstance(step, Control):
                result = executor.execute(step)
                if self.on_operation:
                    self.on_operation(step, result)
        return executed

    def _time(self, stream: _Stream, steps: Sequence[Step]) -> "Timeline":
        from npusim.hw.core import simulate
        from npusim.hw.memory.bus import Routing
        from npusim.hw.schedule.schedule import Schedule

        parameters = parameters_of(self.npu, self.system.npu)
        schedule = None if stream.branches else stream.schedule
        if schedule is None or schedule.parameters != parameters:
            require_timeable(steps, self.npu, parameters.dma_piece)
            schedule = None
        weights = self._weights_digest(steps, stream.memory)
        if schedule is None or weights != stream.scheduled_weights:
            loads = self._weight_loads(steps, stream.memory, by_chunk=parameters.decoder_queue > 0)
            schedule = Schedule(steps, loads, self.npu, parameters, len(stream.words))
            stream.schedule, stream.scheduled_weights = schedule, weights
        routing = Routing(self._registers.stream, self._registers.bases, self._registers.limits)
        return simulate(schedule, self.system, routing)

    def _weights_digest(self, steps: Sequence[Step], memory: Memory) -> bytes:
        """How long weights take to decode depends on their values, which the host may change between runs."""
        digest = hashlib.sha256()
        for op, seen in self._weight_readers(steps, memory) if self.has_constants else ():
            for span in op.weights.streams if op.weights else ():
                digest.update(seen.view(span, "the weight stream").data)
        return digest.digest()

    def _weight_loads(self, steps: Sequence[Step], memory: Memory, by_chunk: bool) -> dict[int, WeightLoad]:
        """By stream offset."""
        loads = {}
        for op, seen in self._weight_readers(steps, memory):
            try:
                loads[op.offset] = self._decoder.load(op, seen if self.has_constants else None, by_chunk)
            except Fault as fault:
                raise fault.at(op.offset) from None
        return loads

    def _weight_readers(self, steps: Sequence[Step], memory: Memory) -> Iterator[tuple[Operation, Memory]]:
        """Each with the memory that it finds. Weights often come through DMA, so copies are replayed on the side."""
        copies = [step for step in steps if isinstance(step, Dma) and not step.index and self.has_constants]
        written = {step.target.region for step in copies}
        shadow = Memory({n: view.copy() if n in written else view for n, view in memory.regions.items()})
        for step in steps:
            if isinstance(step, Dma) and not step.index and self.has_constants:
                dma.copy(shadow, step)
            elif isinstance(step, Operation) and step.weights:
                yield step, shadow
