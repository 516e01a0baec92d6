"""Calls of ExecuTorch's kernels, made without PyTorch, and what they ask of a core."""

import numpy as np

from npudriver.executorch import Call, Items, Ref
from npudriver.program import CpuNode, Tensor
from npusim.cpu.cost.demand import demand_of

CHANNELS_LAST = (0, 2, 3, 1)
INT8 = (0.03, 5, -128, 127, 1)  # the scale, the zero point, the bounds and ExecuTorch's number for the type


def tensor(*shape, dtype="float32", order=()):
    return Tensor("", shape, np.dtype(dtype), dim_order=order)


def constant(*shape):
    return Tensor("", shape, np.dtype("float32"), data=bytes(tensor(*shape).nbytes))


def call(kernel, *arguments, returns=1):
    """The node and its tensors. The last `returns` arguments are where the kernel puts its results."""
    tensors = []

    def converted(argument):
        if isinstance(argument, Tensor):
            tensors.append(argument)
            return Ref(len(tensors) - 1)
        if not isinstance(argument, list):
            return argument
        items = tuple(map(converted, argument))
        if not any(isinstance(item, Ref) for item in items):
            return Items("ints", items)
        return Items("optional_tensors" if None in items else "tensors", items)

    given = tuple(map(converted, arguments))
    returned = given[-1] if returns == 1 else Items("tensors", given[-returns:])
    operator, _, overload = (kernel if "::" in kernel else f"aten::{kernel}").partition(".")
    outputs = tuple(Call(0, arguments=(returned,)).tensors())
    inputs = tuple(index for index in range(len(tensors)) if index not in outputs)
    node = CpuNode(kernel, operator, inputs, outputs, foreign=True, call=Call(0, overload, (*given, returned)))
    return node, tensors


def demand(node_and_tensors, core):
    return demand_of(*node_and_tensors, core.instruction_set, core.cache_bytes)
