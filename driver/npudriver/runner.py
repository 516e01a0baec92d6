"""Runs a program's graphs: moves tensors in and out of memory, starts each stream, and calls the CPU between them."""

from collections.abc import Callable, Sequence

import numpy as np

from npudriver import limits
from npudriver.control_flow import IF, WHILE, assumed_path, check_calls
from npudriver.cpu import Cpu, initial_value
from npudriver.driver import Driver, Pointer, Reading
from npudriver.errors import Error
from npudriver.memory_modes import MEMORY_MODES
from npudriver.program import CpuStep, Graph, NpuStep, Placement, Program

Invoke = Callable[[], Reading]
Observer = Callable[[NpuStep | CpuStep, Invoke | None], object]


def _just_run(step: NpuStep | CpuStep, invoke: Invoke | None) -> None:
    if invoke:
        invoke()


def _holds(step: CpuStep, condition: np.ndarray) -> bool:
    if condition.dtype.kind not in "biuf":
        raise Error(f"the condition of operator '{step.name}' ({step.operator}) is not a number")
    return bool(condition.all())


def _state_in_memory(program: Program) -> list[tuple[NpuStep, Placement]]:
    """What streams read and nothing gives them: variables, which Vela updates in place and does not always mark."""
    given = {index for graph in program.graphs for index in graph.inputs}
    for step in (step for graph in program.graphs for step in graph.steps):
        given.update(step.outputs if isinstance(step, CpuStep) else (placement.tensor for placement in step.outputs))
    return [
        (step, placement)
        for step in program.npu_steps
        for placement in step.inputs
        if placement.tensor not in given and not program.tensors[placement.tensor].data
    ]


class Runner:
    """`observer` is called for each step. For an NPU step it must call the function that it is given, once.

    The steps that CALL_ONCE runs belong to no inference, so they go to an observer of their own.
    """

    def __init__(self, program: Program, driver: Driver, memory_mode: str) -> None:
        self.program, self._driver = program, driver
        self._ports = MEMORY_MODES[memory_mode]
        for memory in program.memories:
            limits.require_within(memory.size or 0, limits.REGION_BYTES, f"the size of the {memory.role} in bytes")
        total = sum(memory.size or 0 for memory in program.memories)
        limits.require_within(total, limits.MEMORY_BYTES, "the size of all regions in bytes")
        check_calls(program)
        self.buffers = [np.zeros(memory.size or 0, np.uint8) for memory in program.memories]
        self._addresses = [driver.device.map(buffer) for buffer in self.buffers]
        self._streams = {
            step: driver.device.map(np.frombuffer(step.payload.stream, np.uint8)) for step in program.npu_steps
        }
        self._state = dict.fromkeys(_state_in_memory(program))
        self._start()

    def reset(self) -> None:
        """Forgets all state."""
        for buffer in self.buffers:
            buffer.fill(0)
        self._start()

    def run(
        self, inputs: Sequence[np.ndarray], observer: Observer = _just_run, initialiser: Observer = _just_run
    ) -> list[np.ndarray]:
        if any(step.payload.separate_io for step, _ in self._state):
            raise Error(
                "with separate I/O regions Vela reads a variable from one region and writes it to another, "
                "which leaves only timing; compile without --separate-io-regions"
            )
        self._iterations, self._initialiser = 0, initialiser
        return [output.copy() for output in self._call(self.program.graphs[0], inputs, observer)]

    def start_streams(self, observer: Observer = _just_run) -> None:
        """Starts the streams of one inference on whatever is in memory, and runs no CPU operator."""
        for step in assumed_path(self.program):
            observer(step, self._invocation(step) if isinstance(step, NpuStep) else None)

    def _start(self) -> None:
        for buffer, memory in zip(self.buffers, self.program.memories, strict=True):
            if memory.data:
                buffer[: len(memory.data)] = np.frombuffer(memory.data, np.uint8)
        for step, placement in self._state:
            self._view(step, placement)[...] = initial_value(self.program.tensors[placement.tensor])
        self.cpu = Cpu(self.program.tensors)
        self._values: dict[int, np.ndarray] = {}
        self._initialised: set[int] = set()

    def value(self, index: int) -> np.ndarray:
        if index not in self._values:
            self._values[index] = initial_value(self.program.tensors[index])
        return self._values[index]

    def _call(self, graph: Graph, inputs: Sequence[np.ndarray], observer: Observer) -> list[np.ndarray]:
        self._values.update(zip(graph.inputs, inputs, strict=True))
        for step in graph.steps:
            if isinstance(step, NpuStep):
                self._run_npu_step(step, observer)
                continue
            observer(step, None)
            operands = list(map(self.value, step.inputs))
            results = self._control(step, operands, observer) if step.graphs else self.cpu.run(step, operands)
            if len(results) != len(step.outputs):
                raise Error(f"operator '{step.name}' has {len(step.outputs)} outputs and gave {len(results)}")
            self._values.update(zip(step.outputs, results, strict=True))
        return list(map(self.value, graph.outputs))

    def _control(self, step: CpuStep, operands: list[np.ndarray], observer: Observer) -> list[np.ndarray]:
        graphs = [self.program.graphs[index] for index in step.graphs]
        if step.operator == IF:
            return self._call(graphs[0] if _holds(step, operands[0]) else graphs[1], operands[1:], observer)
        if step.operator == WHILE:
            condition, body = graphs
            while _holds(step, self._call(condition, operands, observer)[0]):
                self._iterations += 1
                limits.require_within(self._iterations, limits.LOOP_ITERATIONS, f"the count of loops at '{step.name}'")
                operands = self._call(body, operands, observer)
            return operands
        if step.graphs[0] not in self._initialised:
            self._call(graphs[0], [], self._initialiser)
            self._initialised.add(step.graphs[0])
        return []

    def _run_npu_step(self, step: NpuStep, observer: Observer) -> None:
        for placement in step.inputs:
            if (step, placement) not in self._state:
                view, value = self._view(step, placement), self.value(placement.tensor)
                name = self.program.tensors[placement.tensor].name
                if value.dtype != view.dtype and not {value.dtype.kind, view.dtype.kind} <= set("biu"):
                    raise Error(f"tensor '{name}' took the type {value.dtype}, and was compiled for {view.dtype}")
                if value.size != view.size:
                    raise Error(f"tensor '{name}' took the shape {value.shape}, and was compiled for {view.shape}")
                view[...] = value.reshape(view.shape)
        observer(step, self._invocation(step))
        for placement in step.outputs:
            self._values[placement.tensor] = self._view(step, placement).copy()

    def _invocation(self, step: NpuStep) -> Invoke:
        for number, (memory, offset) in step.regions.items():
            if not 0 <= offset <= (size := len(self.buffers[memory])):
                raise Error(f"region {number} starts at offset {offset:,} of a memory of {size:,} bytes")
        stream = Pointer(self._streams[step], self._ports["constants"])
        bases = {
            number: Pointer(self._addresses[memory] + offset, self._ports[self.program.memories[memory].role])
            for number, (memory, offset) in step.regions.items()
        }
        return lambda: self._driver.invoke(step.payload, stream, bases)

    def _view(self, step: NpuStep, placement: Placement) -> np.ndarray:
        tensor, region = self.program.tensors[placement.tensor], step.regions.get(placement.region)
        start = placement.offset + (region.offset if region else 0)
        if region is None or not 0 <= start <= len(self.buffers[region.memory]) - tensor.nbytes:
            raise Error(f"tensor '{tensor.name}' at offset {placement.offset} lies outside region {placement.region}")
        return np.ndarray(tensor.shape, tensor.dtype, self.buffers[region.memory], start)
