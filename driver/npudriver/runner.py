"""Runs a program's graphs: starts each stream, and calls the CPU between them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

import numpy as np

from npudriver import limits
from npudriver.allocation import Allocator
from npudriver.arena import Arena
from npudriver.control_flow import CALL_ONCE, IF, WHILE, assumed_path, check_calls, needed_after
from npudriver.driver import Job, Pointer
from npudriver.errors import Error
from npudriver.executorch import JUMP, MOVE, VIEW, Call, Items, Ref
from npudriver.layouts import LAYOUTS
from npudriver.methods import jumps
from npudriver.program import CpuNode, Graph, NpuNode, Program

OnNode = Callable[[NpuNode | CpuNode, Job | None], object]

_log = logging.getLogger(__name__)


class Operators(Protocol):
    """Whatever runs the operators that Vela leaves to the CPU."""

    def run(self, node: CpuNode, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The operator's outputs, followed by its variables. An ExecuTorch kernel is given all its call's tensors."""

    def reset(self) -> None:
        """Forgets all state."""


class Runner:
    """Owns the program's memory, and gives it bus addresses. `allocations` is what the NPU must be able to reach.

    `on_node` is called for each node. An NPU node comes with a job, which `on_node` must give to a driver.
    The nodes that CALL_ONCE runs belong to no inference, so they go to `initialiser` if there is one.
    """

    def __init__(self, program: Program, memory_mode: str, cpu: Operators) -> None:
        self.program = program
        self._ports = LAYOUTS[memory_mode]
        check_calls(program)
        self._arena = Arena(program)
        self.buffers = self._arena.buffers
        allocator = Allocator()
        self._addresses = [
            allocator.place(memory.role, buffer) for memory, buffer in zip(program.memories, self.buffers, strict=True)
        ]
        self._streams = {
            node: allocator.place(node.name, np.frombuffer(node.payload.stream, np.uint8)) for node in program.npu_nodes
        }
        self.allocations = allocator.allocations
        self._jobs: dict[NpuNode, Job] = {}
        self._cpu = cpu
        self._initialised: set[int] = set()
        self.warnings: list[str] = []  # of where a device may give other values

    @cached_property
    def has_state(self) -> bool:
        """Whether a run may depend on the one before. A bare stream does not say what its memory holds."""
        program = self.program
        nodes = (node for graph in program.graphs for node in graph.nodes if isinstance(node, CpuNode))
        on_cpu = any(node.resource or node.operator == CALL_ONCE or node.is_custom for node in nodes if not node.call)
        in_memory = bool(self._arena.state) or any(tensor.variable for tensor in program.tensors)
        planned = any(kept.is_state for kept in program.storage.values())
        return on_cpu or in_memory or planned or not program.outputs

    def reset(self) -> None:
        """Forgets all state."""
        self._arena.reset()
        self._cpu.reset()
        self._initialised.clear()

    def run(self, inputs: Sequence[np.ndarray], on_node: OnNode, initialiser: OnNode | None = None) -> list[np.ndarray]:
        if any(node.payload.separate_io for node, _ in self._arena.state):
            raise Error(
                "with separate I/O regions Vela reads a variable from one region and writes it to another, "
                "which leaves only timing; compile without --separate-io-regions"
            )
        self._iterations, self._initialiser = 0, initialiser or on_node
        main = self.program.graphs[0]
        for index, values in zip(main.inputs, inputs, strict=True):
            self._arena.write(index, values)
        self._run_graph(main, on_node)
        return [self.value(index).copy() for index in main.outputs]

    def start_streams(self, on_node: OnNode) -> None:
        """Starts the streams of one inference on whatever is in memory, and runs no CPU operator."""
        for node in assumed_path(self.program):
            on_node(node, self.job(node) if isinstance(node, NpuNode) else None)

    def value(self, index: int) -> np.ndarray:
        """What a tensor holds at this moment. The arena is reused, so that may be a later tensor's bytes."""
        return self._arena.read(index)

    def _run_graph(self, graph: Graph, on_node: OnNode) -> None:
        for node in jumps.follow(graph, self._is_taken):
            if isinstance(node, NpuNode):
                self._arena.copy_in(node)
                on_node(node, self.job(node))
                self._arena.copy_out(node)
                continue
            on_node(node, None)
            if node.graphs:
                with self._keeping(needed_after(graph, node), node):
                    self._run_caller(node, on_node)
            elif node.call:
                self._run_instruction(node, node.call)
            else:
                self._run_operator(node, node.inputs + node.variables)

    def _is_taken(self, jump: CpuNode) -> bool:
        return not jump.inputs or not self._holds(jump.inputs[0], jump)

    def _run_instruction(self, node: CpuNode, call: Call) -> None:
        if node.operator == MOVE:
            self._arena.planned.move(node.inputs[0], node.outputs[0])
        elif node.operator == VIEW:
            self._run_view(node, call)
        elif node.operator != JUMP:
            self._run_operator(node, tuple(call.tensors()))

    def _run_view(self, node: CpuNode, call: Call) -> None:
        match call.arguments:
            case Ref(base), Items("ints", sizes), Ref(view):
                known = [self.value(size.tensor).item() if isinstance(size, Ref) else size for size in sizes]
                self._arena.planned.share(base, view, known)
            case _:
                raise Error(f"operator '{node.name}' ({node.operator}) does not have a view's arguments")

    def _run_operator(self, node: CpuNode, operands: Sequence[int]) -> None:
        results = self._cpu.run(node, [self.value(index) for index in operands])
        written = node.outputs + node.variables
        if len(results) != len(written):
            raise Error(f"operator '{node.name}' has {len(written)} outputs and gave {len(results)}")
        for index, values in zip(written, results, strict=True):
            self._arena.write(index, values)

    def _run_caller(self, node: CpuNode, on_node: OnNode) -> None:
        graphs = [self.program.graphs[index] for index in node.graphs]
        if node.operator == IF:
            branch = graphs[0] if self._holds(node.inputs[0], node) else graphs[1]
            self._call(branch, node.inputs[1:], node, on_node)
            self._hand_over(branch.outputs, node.outputs, node)
        elif node.operator == WHILE:
            condition, body = graphs
            self._hand_over(node.inputs, node.outputs, node)  # the outputs carry the values from turn to turn
            while self._goes_on(condition, node, on_node):
                self._iterations += 1
                limits.require_within(self._iterations, limits.LOOP_ITERATIONS, f"the count of loops at '{node.name}'")
                self._call(body, node.outputs, node, on_node)
                self._hand_over(body.outputs, node.outputs, node)
        elif node.graphs[0] not in self._initialised:
            self._run_graph(graphs[0], self._initialiser)
            self._initialised.add(node.graphs[0])

    def _call(self, graph: Graph, arguments: Sequence[int], caller: CpuNode, on_node: OnNode) -> None:
        self._hand_over(arguments, graph.inputs, caller)
        self._run_graph(graph, on_node)

    def _goes_on(self, condition: Graph, loop: CpuNode, on_node: OnNode) -> bool:
        with self._keeping(loop.outputs, loop):
            self._call(condition, loop.outputs, loop, on_node)
            return self._holds(condition.outputs[0], loop)

    def _holds(self, index: int, caller: CpuNode) -> bool:
        condition = self.value(index)
        if condition.dtype.kind not in "biuf":
            raise Error(f"the condition of operator '{caller.name}' ({caller.operator}) is not a number")
        return bool(condition.all())

    def _hand_over(self, sources: Sequence[int], targets: Sequence[int], caller: CpuNode) -> None:
        """A device copies the tensors one by one, so one copy may spoil the source of the next."""
        values = list(map(self.value, sources))
        for source, target, value in zip(sources, targets, values, strict=True):
            self._was_spoilt(source, value, caller)
            self._arena.write(target, value)

    @contextmanager
    def _keeping(self, tensors: Iterable[int], caller: CpuNode) -> Iterator[None]:
        """Vela plans a subgraph with little regard to its caller's tensors.

        What a device then gives depends on its release of TFLite Micro, so those tensors are put back, with a warning.
        """
        kept = {index: self.value(index) for index in tensors if index in self.program.plan}
        yield
        for index, value in kept.items():
            if self._was_spoilt(index, value, caller):
                self._arena.write(index, value)

    def _was_spoilt(self, index: int, value: np.ndarray, caller: CpuNode) -> bool:
        """Warns once of each tensor that has lost its value."""
        if self.value(index).tobytes() == value.tobytes():
            return False
        warning = (
            f"Vela's arena plan lets {caller.operator} '{caller.name}' overwrite '{self.program.tensors[index].name}' "
            "while it is needed; it is kept here, and a device may give wrong values"
        )
        if warning not in self.warnings:
            self.warnings.append(warning)
            _log.warning("%s", warning)
        return True

    def job(self, node: NpuNode) -> Job:
        if node not in self._jobs:
            self._jobs[node] = self._new_job(node)
        return self._jobs[node]

    def _new_job(self, node: NpuNode) -> Job:
        for number, (memory, offset) in node.regions.items():
            if not 0 <= offset <= (size := len(self.buffers[memory])):
                raise Error(f"region {number} starts at offset {offset:,} of a memory of {size:,} bytes")
        stream = Pointer(self._streams[node], self._ports["constants"])
        bases = {
            number: Pointer(self._addresses[memory] + offset, self._ports[self.program.memories[memory].role])
            for number, (memory, offset) in node.regions.items()
        }
        return Job(node.payload, stream, bases)
