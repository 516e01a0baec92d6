"""How much room a program needs on a board, and where its parts then lie."""

from collections import Counter
from collections.abc import Iterator, Mapping
from weakref import WeakKeyDictionary

from npudriver.methods.memory import planned_bytes
from npudriver.program import CpuNode, Program, Role, tensors_of
from npusim.boards.board import Board
from npusim.boards.placement import Placed, placed
from npusim.ops.lifetimes import alive_tensors

_known: WeakKeyDictionary[Program, Mapping[Role, int]] = WeakKeyDictionary()  # a sweep asks at every point


def placement_of(program: Program, board: Board | None) -> tuple[Placed, ...]:
    """It is empty without a board."""
    return placed(board, needs_of(program)) if board else ()


def needs_of(program: Program) -> Mapping[Role, int]:
    """In bytes. Code, and the interpreter's own records, are not counted."""
    if program not in _known:
        _known[program] = _counted(program)
    return _known[program]


def _counted(program: Program) -> dict[Role, int]:
    declared: Counter[Role] = Counter()
    for memory in program.memories:
        declared[memory.role] += memory.size or 0
    commands = sum(len(node.payload.stream) for node in program.npu_nodes)
    other_constants = sum(map(len, set(_constant_operands(program))))  # operators may share them
    alive = (sum(sizes.values()) for _, sizes in alive_tensors(program, program.graphs[0]))
    arena = declared["arena"] + planned_bytes(program)
    return {
        "constants": declared["constants"] + commands + other_constants,
        "arena": arena if program.plan or program.storage else max(arena, *alive, 0),
        "fast": declared["fast"],
    }


def _constant_operands(program: Program) -> Iterator[bytes]:
    """A CPU operator keeps its weights in its own model."""
    for graph in program.graphs:
        for node in graph.nodes:
            tensors = [program.tensors[index] for index in tensors_of(node.inputs)]
            if isinstance(node, CpuNode) and node.model:
                from npudriver.formats.tflite import TfliteModel

                tensors += TfliteModel(node.model).tensors
            yield from (tensor.data for tensor in tensors if tensor.data)
