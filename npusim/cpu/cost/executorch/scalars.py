"""Kernels that work on single numbers or on a tensor's description, and so take the same time for any tensor."""

from npudriver.executorch import VIEW
from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import aten
from npusim.cpu.cost.operator import Operator
from npusim.cpu.cost.work import Law, Work

_ON_NUMBERS = "add ceil eq floordiv ge gt le lt mod mul neg round sub sym_float sym_max sym_min sym_not truediv trunc"


def no_elements(_operator: Operator, _: InstructionSet) -> Work:
    return Work("", {}, touched=())


LAWS: dict[str, Law] = {
    **{f"executorch_prim::{name}.Scalar": no_elements for name in _ON_NUMBERS.split()},
    **aten(no_elements, "empty sym_size.int"),
    "aten::_local_scalar_dense": no_elements,
    "aten::sym_numel": no_elements,
    "dim_order_ops::_empty_dim_order.out": no_elements,
    "executorch_prim::floordiv.int": no_elements,
    "executorch_prim::mod.int": no_elements,
    f"{VIEW}.default": no_elements,
}
