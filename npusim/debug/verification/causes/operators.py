"""What the source model says about one of its operators."""

from typing import Any

import numpy as np

from npudriver.formats.tflite import TfliteModel
from npudriver.program import CpuNode, Tensor
from npusim.ops.types import Shape


class Operator:
    def __init__(self, node: CpuNode) -> None:
        alone = TfliteModel(node.model)
        self._graph = alone.model.subgraphs[0]
        [self._record] = self._graph.operators
        self.node, self.kind = node, node.operator
        self.options: Any = self._record.builtinOptions
        self.operands: list[Tensor] = [alone.tensors[index] for index in self._record.inputs if index >= 0]
        self.result: Tensor = alone.tensors[self._record.outputs[0]]

    def __str__(self) -> str:
        return f"{self.kind} '{self.node.name}'"

    @property
    def is_quantised(self) -> bool:
        return bool(self.operands[0].quantization and self.result.quantization)

    def channel_scales(self, position: int) -> np.ndarray:
        """Of one operand. It has a single entry where all its channels share one."""
        return np.asarray(self._graph.tensors[self._record.inputs[position]].quantization.scale, np.float64)


def scale_of(tensor: Tensor) -> float:
    return tensor.quantization.scale if tensor.quantization else 1.0


def as_feature_map(tensor: Tensor) -> Shape:
    """Its last three axes."""
    return Shape(*(1, 1, 1, *tensor.shape)[-3:])
