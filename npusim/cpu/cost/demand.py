"""What an operator asks of a core, whatever its speed: instructions, and bytes from beyond the cache."""

from collections.abc import Sequence
from typing import NamedTuple

from npudriver.executorch import JUMP, MOVE
from npudriver.program import CpuNode, Tensor
from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.kernels import COPY, REFERENCE, Kernel, executorch_kernels_of, kernels_of
from npusim.cpu.cost.laws import convolution, dense, elementwise, movement, reduction
from npusim.cpu.cost.operator import Operator, read_operator
from npusim.cpu.cost.work import Rereading, Work

LAWS = convolution.LAWS | dense.LAWS | elementwise.LAWS | movement.LAWS | reduction.LAWS

# Neither kind needs its options. The graphs that some of them call are timed by their own operators.
COPY_OUTPUTS = frozenset({"EXPAND_DIMS", "IF", "READ_VARIABLE", "RESHAPE", "SHAPE", "SQUEEZE", "WHILE"})
COPY_INPUTS = frozenset({"ASSIGN_VARIABLE", "CALL_ONCE", "VAR_HANDLE"})

# They read only the elements that they write, however large their input.
_PICKING = frozenset({"EMBEDDING_LOOKUP", "GATHER", "GATHER_ND", "SLICE", "STRIDED_SLICE"})


class Demand(NamedTuple):
    kernel: str  # "optimised" or "reference"
    instructions: float
    constant_bytes: int  # these two are what misses the cache
    arena_bytes: int
    divisions: int = 0


def demand_of(
    node: CpuNode, tensors: Sequence[Tensor], instruction_set: InstructionSet, cache_bytes: int
) -> Demand | None:
    """None if there is no law or no kernel, or if the operator cannot be read."""
    from npudriver.formats.flatbuffer import DAMAGE

    if node.foreign:
        return _of_executorch(node, tensors, instruction_set, cache_bytes)
    if node.is_custom:
        return None
    if node.operator in COPY_OUTPUTS | COPY_INPUTS:
        copied = node.outputs if node.operator in COPY_OUTPUTS else node.inputs
        return _copy(sum(tensors[index].nbytes for index in copied), instruction_set)
    if node.operator not in LAWS:
        return None
    try:
        operator = read_operator(node.operator, node.model)
        work = LAWS[node.operator](operator, instruction_set)
    except (*DAMAGE, ZeroDivisionError):  # the operands or the options are not those that the law expects
        return None
    kernel = kernels_of(instruction_set).get(f"{node.operator} {work.variant}")
    return _of_work(operator, work, kernel, cache_bytes) if kernel else None


def has_law(node: CpuNode) -> bool:
    """For some types of its operands, if not for those that it has."""
    if not node.foreign:
        return node.operator in LAWS
    from npusim.cpu.cost.executorch import calls

    return node.full_operator in calls.LAWS


def demand_of_memcpy(size: int, instruction_set: InstructionSet) -> Demand:
    """As ExecuTorch's Ethos-U backend calls it, for one of a delegate's inputs or outputs."""
    from npusim.cpu.cost.executorch.loops import Copies, memcpy_trips

    kernel = executorch_kernels_of(instruction_set)[COPY]
    read_and_written = 2 * size
    return Demand(kernel.kind, kernel.instructions(memcpy_trips(Copies(1, size))), 0, read_and_written)


def _of_executorch(
    node: CpuNode, tensors: Sequence[Tensor], instruction_set: InstructionSet, cache_bytes: int
) -> Demand | None:
    from npudriver.formats.flatbuffer import DAMAGE
    from npusim.cpu.cost.executorch import calls

    if node.operator in (JUMP, MOVE):  # the interpreter's own work, which every operator is charged for
        return Demand(REFERENCE, 0, 0, 0)
    if node.call is None or not has_law(node):
        return None
    try:
        operator = calls.operator_of(node, node.call, tensors)
        work = calls.work_of(operator, instruction_set)
        kernel = executorch_kernels_of(instruction_set).get(f"{operator.name} {work.variant}".rstrip())
        return _of_work(operator, work, kernel, cache_bytes) if kernel else None
    except (*DAMAGE, ZeroDivisionError):  # the arguments are not those that the law expects
        return None


def _of_work(operator: Operator, work: Work, kernel: Kernel, cache_bytes: int) -> Demand:
    constant_bytes, arena_bytes = (
        _read_once(operator, work, constant) + _read_again(work.rereading, constant, cache_bytes)
        for constant in (True, False)
    )
    divisions = work.divisions + kernel.divisions(work.trips)
    return Demand(kernel.kind, kernel.instructions(work.trips), constant_bytes, arena_bytes, divisions)


def _copy(size: int, instruction_set: InstructionSet) -> Demand:
    kernel = kernels_of(instruction_set)[COPY]
    read_and_written = 2 * size
    return Demand(kernel.kind, kernel.instructions({"byte": size}), 0, read_and_written)


def _read_once(operator: Operator, work: Work, constant: bool) -> int:
    """The bytes of the constants, or of the other operands. Nothing is in the cache when an operator starts."""
    touched = operator.inputs + operator.outputs if work.touched is None else work.touched
    sizes = (operand.nbytes for operand in touched if operand.is_constant == constant)
    if operator.name in _PICKING:
        return sum(min(size, operator.output.nbytes) for size in sizes)
    return sum(sizes)


def _read_again(rereading: Rereading | None, constant: bool, cache_bytes: int) -> int:
    if rereading is None or rereading.operand.is_constant != constant or rereading.span_bytes <= cache_bytes:
        return 0
    # Where a cache evicts lines at random, about this share of them outlasts a pass.
    kept = (cache_bytes / rereading.span_bytes) ** 2
    return round(rereading.operand.nbytes * max(rereading.passes - 1, 0) * (1 - kept))
