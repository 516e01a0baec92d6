"""Tries the CPU's operators on TFLite Micro, which may have a kernel and yet refuse a model's types or options."""

import numpy as np

from npudriver.errors import Error
from npudriver.program import CpuNode, Program, Tensor
from npusim.cpu.interpreter import Interpreter, installed
from npusim.cpu.kernels import TFLITE_MICRO
from npusim.debug.emitting.kernels import KERNELS
from npusim.support.text import shorten

_NAME_COLUMNS = 60


def can_try() -> bool:
    return TFLITE_MICRO in installed()


def nodes_to_try(program: Program) -> list[CpuNode]:
    nodes = (node for graph in program.graphs for node in graph.nodes if isinstance(node, CpuNode))
    return [node for node in nodes if node.model and node.operator in KERNELS]


def refusals_of(program: Program) -> list[str]:
    """A sentence for the first operator of each kind that cannot run."""
    refusals: dict[str, str] = {}
    for node in nodes_to_try(program):
        if node.operator not in refusals and (refusal := _refusal_of(node, program)):
            refusals[node.operator] = refusal
    return list(refusals.values())


def _refusal_of(node: CpuNode, program: Program) -> str:
    if node.is_custom and not all(program.tensors[index].shape for index in node.outputs):
        return (
            f"the outputs of {node.operator} have no shapes, so TFLite Micro leaves no room for them and they "
            "overwrite other tensors; give them their shapes, or end the model before them with --cut"
        )
    if not can_try():
        return ""
    fed = [program.tensors[index] for index in node.inputs + node.variables]
    failure = ""
    for make_input in (_even, _peaked):  # a failure with both is not the fault of the values
        try:
            Interpreter(node.model, (TFLITE_MICRO,)).run(list(map(make_input, fed)))
            return ""
        except Error as error:
            failure = str(error)
    return f"{node.operator} '{shorten(node.name, _NAME_COLUMNS)}' cannot run: {failure}"


def _even(tensor: Tensor) -> np.ndarray:
    """Real numbers are positive, so that they can be divisors or have roots. Plain integers suit an index."""
    value = np.iinfo(tensor.dtype).max if _is_quantised(tensor) else int(tensor.dtype.kind == "f")
    return np.full(tensor.shape, value, tensor.dtype)


def _peaked(tensor: Tensor) -> np.ndarray:
    """Each row has one large value, without which a long softmax overflows. Plain integers suit a divisor."""
    if not (_is_quantised(tensor) and tensor.shape):
        return np.ones(tensor.shape, tensor.dtype)
    values = np.full(tensor.shape, np.iinfo(tensor.dtype).min, tensor.dtype)
    values[..., :1] = np.iinfo(tensor.dtype).max
    return values


def _is_quantised(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.dtype.name in ("int8", "uint8", "int16")
