"""Products of matrices. Each output is one sum, in a plain loop."""

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import aten
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import Law, Rereading, Work


def _product(left: Operand, right: Operand, result: Operand) -> Work:
    """Each row on the left goes through the whole matrix on the right."""
    rows, matrix_bytes = left.shape[-2], left.depth * right.depth * right.item_bytes
    trips = {"row": result.pixels, "output": result.size, "multiply": result.size * left.depth}
    return Work(left.type, trips, Rereading(right, rows, matrix_bytes))


def product(operator: Operator, _: InstructionSet) -> Work:
    left, right, *_rest = operator.options
    return _product(left, right, operator.output)


def product_and_sum(operator: Operator, _: InstructionSet) -> Work:
    """A bias of another shape than the result is added in a second pass."""
    bias, left, right, *_rest = operator.options
    result = operator.output
    work = _product(left, right, result)
    if bias.shape == result.shape:
        return work._replace(variant=f"one pass {left.type}")
    return work._replace(trips={**work.trips, "broadcast": 0 if bias.size == result.size else result.size})


LAWS: dict[str, Law] = {**aten(product, "bmm mm"), **aten(product_and_sum, "addmm")}
