"""The operators of a source model that lie between the tensors whose values are known and one more tensor."""

from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from npudriver.arena import initial_value
from npudriver.program import CpuNode
from npusim.compiler.source_tensors import MOVES, SourceModel
from npusim.cpu.operators import Cpu

Values = Mapping[int, np.ndarray]  # by source tensor
# Computes an operator's one output in the interpreter's place, from its inputs and the interpreter's own result.
StandIn = Callable[[list[np.ndarray], np.ndarray], np.ndarray]


class SourcePart:
    def __init__(self, source: SourceModel, target: int, known: Container[int], choices: Sequence[str]) -> None:
        self._source, self.target, self._choices = source, target, choices
        self._cpu = Cpu(source.tensors, choices)
        needed, nodes = {target}, []
        for node in reversed(source.nodes):
            if any(tensor in needed and (tensor == target or tensor not in known) for tensor in node.outputs):
                nodes.append(node)
                needed.update(node.inputs)
        self.nodes = nodes[::-1]
        self.inputs = sorted(tensor for tensor in needed - {target} if tensor in known)

    def evaluate(self, known: Values, stand_ins: Mapping[CpuNode, StandIn] | None = None) -> np.ndarray:
        return self._run(self.nodes, known, stand_ins or {})[self.target]

    def used_elements(self, tensor: int, known: Values) -> np.ndarray:
        """A mask of the elements of one input that no slice drops before the first arithmetic.

        The elements' numbers are sent through the slices a byte at a time, so the mask may be too large, never too
        small.
        """
        moves, moved = [], set(self.inputs)
        for node in self.nodes:
            if node.operator in MOVES and moved.issuperset(node.inputs):
                moves.append(node)
                moved.update(node.outputs)
        ends = moved & {self.target, *(read for node in self.nodes if node not in moves for read in node.inputs)}
        like = known[tensor]
        numbers = np.arange(1, like.size + 1)
        arrived: dict[int, np.ndarray | int] = dict.fromkeys(ends, 0)
        for shift in range(0, like.size.bit_length(), 8):
            digits = {index: np.zeros_like(known[index]) for index in self.inputs}
            digits[tensor] = (numbers >> shift & 0xFF).astype(like.dtype).reshape(like.shape)
            values = self._run(moves, digits, {})
            arrived = {end: arrived[end] | (values[end].astype(np.int64) & 0xFF) << shift for end in ends}
        return np.isin(numbers, np.concatenate([np.ravel(each) for each in arrived.values()]))

    def _run(self, nodes: Sequence[CpuNode], known: Values, stand_ins: Mapping[CpuNode, StandIn]) -> Values:
        # With state, only fresh interpreters keep an evaluation from depending on the one before it.
        cpu = Cpu(self._source.tensors, self._choices) if self._source.has_state else self._cpu
        values = {tensor: known[tensor] for tensor in self.inputs}
        for node in nodes:
            inputs = [values[n] if n in values else initial_value(self._source.tensors[n]) for n in node.inputs]
            results = cpu.run(node, inputs)
            if node in stand_ins:
                results = [stand_ins[node](inputs, results[0])]
            values = dict(zip(node.outputs, results, strict=True)) | values
        return values
