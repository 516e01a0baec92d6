"""What a law says of an operator: which kernel runs it, how often each loop goes round, and what is read again."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.operator import Operand, Operator

Trips = Mapping[str, float]  # by the name of the loop

VECTOR_BYTES = 16  # of Helium and of Neon
_RUN_STEP = 8  # the elements that most unrolled and vector loops take at a time, at the least


class Rereading(NamedTuple):
    """An operand that the kernel goes through several times."""

    operand: Operand
    passes: int
    span_bytes: int  # the part that it goes through before it starts again


class Work(NamedTuple):
    variant: str  # what chooses among the operator's kernels, such as "pointwise int8"
    trips: Trips
    rereading: Rereading | None = None
    divisions: int = 0  # of floats, each of which is one instruction but takes many cycles
    touched: tuple[Operand, ...] | None = None  # what it reads and writes, if that is not the whole of each operand


Law = Callable[[Operator, InstructionSet], Work]


def in_runs(elements: int, run_length: int, step: int = _RUN_STEP) -> Trips:
    """An inner loop or a copy that starts again after each run, and takes a run's last few elements one by one."""
    runs = elements / run_length if run_length else 0
    return {"element": elements, "run": runs, "leftover": runs * (run_length % step)}


def types_of(data: Operand, weights: Operand) -> str:
    """The weights' type is named only where it is not the usual one."""
    usual = "int8" if data.type == "int16" else data.type
    return data.type if weights.type == usual else f"{data.type} by {weights.type}"
