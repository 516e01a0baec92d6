"""What the laws know of an operator: the shapes and types of its operands, and its options."""

import math
from typing import Any, NamedTuple

import numpy as np

_MOST_VALUES = 16  # enough for axes, strides and paddings, and too few for weights


class Operand(NamedTuple):
    shape: tuple[int, ...]
    type: str  # such as "int8"
    item_bytes: int
    is_constant: bool = False
    values: tuple[int, ...] = ()  # of a short constant of indices
    is_reordered: bool = False  # its axes lie in memory in another order, as those of a channels-last tensor do

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.item_bytes

    @property
    def depth(self) -> int:
        """The size of the last axis, along which the elements lie side by side."""
        return self.shape[-1] if self.shape else 1

    @property
    def pixels(self) -> int:
        """The positions along all the other axes."""
        return math.prod(self.shape[:-1])


ABSENT = Operand((0,), "absent", 0)  # an optional input that is left out


class Operator(NamedTuple):
    name: str
    inputs: tuple[Operand, ...]  # constants too, in the schema's order
    outputs: tuple[Operand, ...]
    options: Any = None  # TFLite's ...OptionsT, or the arguments of an ExecuTorch call

    @property
    def input(self) -> Operand:
        return self.inputs[0]

    @property
    def output(self) -> Operand:
        return self.outputs[0]


def read_operator(name: str, model: bytes) -> Operator:
    """The one operator of a .tflite model. Its weights are not read."""
    from ai_edge_litert import schema_py_generated as schema

    root = schema.Model.GetRootAs(model)
    graph = root.Subgraphs(0)
    operator = graph.Operators(0)
    type_names = {code: word.lower() for word, code in vars(schema.TensorType).items() if word.isupper()}

    def operand(index: int) -> Operand:
        if index < 0:
            return ABSENT
        tensor = graph.Tensors(index)
        return _operand(tensor, type_names[tensor.Type()], root.Buffers(tensor.Buffer()))

    inputs = tuple(operand(operator.Inputs(position)) for position in range(operator.InputsLength()))
    outputs = tuple(operand(operator.Outputs(position)) for position in range(operator.OutputsLength()))
    options = schema.BuiltinOptionsCreator(operator.BuiltinOptionsType(), operator.BuiltinOptions())
    return Operator(name, inputs, outputs, options)


def _operand(tensor: Any, type_name: str, buffer: Any) -> Operand:
    shape = tuple(tensor.ShapeAsNumpy().tolist()) if tensor.ShapeLength() else ()
    item_bytes = np.dtype(type_name).itemsize if type_name in np.sctypeDict else 1
    is_constant = buffer.DataLength() > 0
    holds_indices = is_constant and type_name in ("int32", "int64") and math.prod(shape) <= _MOST_VALUES
    values = tuple(buffer.DataAsNumpy().view(type_name).tolist()) if holds_indices else ()
    return Operand(shape, type_name, item_bytes, is_constant, values)
