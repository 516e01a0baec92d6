"""Which tensor of the source model each result of a compiled program is."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from npudriver.formats.tflite import TfliteModel
from npudriver.program import CpuNode, NpuNode, Program, Tensor
from npusim.compiler.source_graphs import ADDRESSING, CLAMPS, RESHAPES
from npusim.compiler.source_graphs import MOVES as MOVES
from npusim.ops.types import UPRIGHT, Operation


def zero_point_of(tensor: Tensor) -> int:
    return tensor.quantization.zero_point if tensor.quantization else 0


class SourceModel:
    """Tensors are known by their index in the source model."""

    def __init__(self, compiled: Program) -> None:
        self.program = TfliteModel(compiled.source).program(compiled.npu)
        self.graph, self.tensors = self.program.graphs[0], self.program.tensors
        self.nodes = [node for node in self.graph.nodes if isinstance(node, CpuNode)]
        self.makers = {tensor: node for node in self.nodes for tensor in node.outputs}
        self._readers: dict[int, list[int]] = defaultdict(list)
        for index, node in enumerate(self.nodes):
            for tensor in node.inputs:
                self._readers[tensor].append(index)
        self.kept = self._kept(compiled)  # for the compiled program's own tensors
        main = compiled.graphs[0].nodes
        labels = (label for node in main if isinstance(node, NpuNode) for label in node.labels.values())
        self._executed = {label.source_index for label in labels}
        self.on_cpu = {self.kept.get(tensor) for node in main if isinstance(node, CpuNode) for tensor in node.outputs}
        self._executed |= {index for index, node in enumerate(self.nodes) if self.on_cpu & set(node.outputs)}

    @cached_property
    def has_state(self) -> bool:
        return any(tensor.variable for tensor in self.tensors) or any(node.resource for node in self.nodes)

    def typed(self, index: int, values: np.ndarray) -> np.ndarray:
        """The same bytes, with the type and shape of a tensor."""
        tensor = self.tensors[index]
        return values.reshape(-1).view(tensor.dtype).reshape(tensor.shape)

    def _kept(self, compiled: Program) -> dict[int, int]:
        """By name; in a model whose names were stripped, by place among the outputs or by description."""

        def matches(key: Callable[[Tensor], Hashable]) -> dict[int, int]:
            counts = Counter(key(self.tensors[tensor]) for tensor in self.makers)
            known = {key(self.tensors[tensor]): tensor for tensor in self.makers}
            return {index: known[key(tensor)] for index, tensor in made.items() if counts[key(tensor)] == 1}

        graph = compiled.graphs[0]
        written = (
            node.outputs if isinstance(node, CpuNode) else [at.tensor for at in node.outputs] for node in graph.nodes
        )
        made = {index: compiled.tensors[index] for outputs in written for index in outputs}
        pairs = matches(lambda tensor: (tensor.shape, tensor.dtype, tensor.quantization))
        pairs |= dict(zip(graph.outputs, self.graph.outputs, strict=False))
        pairs |= matches(lambda tensor: tensor.name)
        return {
            ours: theirs
            for ours, theirs in pairs.items()
            if theirs in self.makers and compiled.tensors[ours].nbytes == self.tensors[theirs].nbytes
        }

    def result_of(self, index: int | None, last: Operation, size: int) -> int | None:
        """The tensor that the operations of a source operator write: its own, or that of one fused behind it."""
        if index is None or index not in range(len(self.nodes)) or len(self.nodes[index].outputs) != 1:
            return None
        result = tensor = self.nodes[index].outputs[0]
        operators, next_operator = {self.nodes[index].operator}, ""
        while len(readers := self._readers[tensor]) == 1 and tensor not in self.kept.values():
            follower = self.nodes[readers[0]]
            next_operator = follower.operator
            if follower.operator in ADDRESSING and self._may_be_fused_through(follower, last):
                return None
            if readers[0] in self._executed or follower.operator in ADDRESSING or len(follower.outputs) != 1:
                break
            [tensor] = follower.outputs
            if follower.operator not in RESHAPES:
                fused = self._is_fused(follower, last, result)
                if fused is None:
                    return None
                if not fused:
                    break
                result = tensor
                operators.add(follower.operator)
        # Vela transposes an operand of a matrix product itself, and merges that into the layer before.
        if next_operator == "BATCH_MATMUL" if "TRANSPOSE" in operators else last.axes != UPRIGHT:
            return None
        found = self.tensors[result]
        return result if (math.prod(found.shape), found.dtype) == (size, last.ofm.dtype) else None

    def _may_be_fused_through(self, move: CpuNode, op: Operation) -> bool:
        """Whether the table of `op` may be that of an operator behind a slice, which has no command of its own."""
        behind = (reader for tensor in move.outputs for reader in self._readers[tensor] if reader not in self._executed)
        return op.table is not None and any(self.nodes[reader].operator not in MOVES for reader in behind)

    def _is_fused(self, follower: CpuNode, op: Operation, before: int) -> bool | None:
        """Whether `op` also does the work of an operator that has no command. None if the stream does not tell."""
        if follower.operator in CLAMPS:
            return True
        if follower.operator == "TRANSPOSE":
            return op.axes != UPRIGHT or None
        if follower.operator == "REVERSE_V2":
            return op.reversed_axis is not None or None
        if follower.operator == "QUANTIZE":
            was, becomes = (self._is_written_as(tensor, op) for tensor in (before, follower.outputs[0]))
            return becomes if was != becomes else None
        return True if op.table and len(follower.inputs) == 1 else None

    def _is_written_as(self, index: int, op: Operation) -> bool:
        tensor = self.tensors[index]
        return (tensor.dtype, zero_point_of(tensor)) == (op.ofm.dtype, op.ofm.zero_point)
