"""A call of an ExecuTorch kernel as the laws see it, and the law of each kernel."""

from collections.abc import Sequence
from typing import Any

from npudriver.executorch import Argument, Call, Items, Ref
from npudriver.program import CpuNode, Tensor
from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch import copies, elementwise, indexing, products, quantising, reduction, scalars, windows
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import Work

LAWS = {
    name: law
    for module in (copies, elementwise, indexing, products, quantising, reduction, scalars, windows)
    for name, law in module.LAWS.items()
}


def operator_of(node: CpuNode, call: Call, tensors: Sequence[Tensor]) -> Operator:
    """A number that is known only as the program runs becomes an operand, so a law that needs its value fails."""

    def plain(argument: Argument) -> Any:
        if isinstance(argument, Items):
            return [plain(item) for item in argument.items]
        return _operand(tensors[argument.tensor]) if isinstance(argument, Ref) else argument

    inputs, outputs = (tuple(_operand(tensors[index]) for index in some) for some in (node.inputs, node.outputs))
    return Operator(node.full_operator, inputs, outputs, tuple(map(plain, call.arguments)))


def work_of(operator: Operator, instruction_set: InstructionSet) -> Work:
    """Before its own loops, a kernel checks its operands' shapes, an axis at a time."""
    work = LAWS[operator.name](operator, instruction_set)
    if not all(trips >= 0 for trips in work.trips.values()):
        raise ValueError(operator.options)
    axes = sum(len(operand.shape) for operand in operator.inputs + operator.outputs)
    return work._replace(trips={**work.trips, "axis": axes})


def _operand(tensor: Tensor) -> Operand:
    is_constant, is_reordered = tensor.data is not None, bool(tensor.dim_order)
    return Operand(tensor.shape, tensor.dtype.name, tensor.dtype.itemsize, is_constant, is_reordered=is_reordered)
