"""Finds a method's state. The file does not mark it: it is what the method reads before it has written it."""

from collections.abc import Iterator
from dataclasses import replace

from npudriver.executorch import Slot, works_in_place
from npudriver.program import CpuNode, Graph, Program, tensors_of

_NO_INITIAL_VALUE = "the state has no initial value in the file, so it starts as zeros; on a device it may not"


def with_state_marked(program: Program) -> Program:
    state = {index for graph in (*program.graphs, *program.cpu_methods) for index in _state_of(program, graph)}
    marked = {index: replace(program.storage[index], is_state=True) for index in state}
    return replace(program, storage={**program.storage, **marked})


def notes_on_state(program: Program) -> list[str]:
    """For the method that runs. A view of state has no initial value of its own."""
    if program.why_no_values or not any(kept.is_state for kept in program.storage.values()):
        return []
    given = {kept.slot for kept in program.storage.values() if kept.initial and kept.slot}
    unset = (program.storage[index].slot not in given for index in _state_of(program, program.graphs[0]))
    return [_NO_INITIAL_VALUE] if any(unset) else []


def _state_of(program: Program, graph: Graph) -> Iterator[int]:
    written = _Written(program)
    written.add(graph.inputs)
    for node in graph.nodes:
        read = tensors_of(node.inputs)
        if isinstance(node, CpuNode) and works_in_place(node.operator):
            read += node.outputs
        yield from filter(written.lacks, read)
        written.add(tuple(tensors_of(node.outputs)))
    yield from filter(written.lacks, graph.outputs)


class _Written:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._tensors: set[int] = set()
        self._sizes: dict[Slot, int] = {}

    def add(self, tensors: tuple[int, ...]) -> None:
        self._tensors.update(tensors)
        for index in tensors:
            if slot := self._program.storage[index].slot:
                self._sizes[slot] = max(self._sizes.get(slot, 0), self._program.tensors[index].nbytes)

    def lacks(self, index: int) -> bool:
        """A view is written when its base is."""
        tensor, kept = self._program.tensors[index], self._program.storage[index]
        if index in self._tensors or tensor.data or kept.is_scalar or not tensor.nbytes or kept.slot in self._sizes:
            return False
        return kept.slot is None or not any(
            other.buffer == kept.slot.buffer and 0 <= kept.slot.offset - other.offset < size
            for other, size in self._sizes.items()
        )
