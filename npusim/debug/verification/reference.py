"""Runs a source model one operator at a time, each on the simulator's own inputs to it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from npudriver.arena import initial_value
from npudriver.errors import Error
from npudriver.program import CpuNode, Tensor
from npusim.compiler.source_tensors import MOVES
from npusim.cpu.interpreter import LITERT
from npusim.cpu.operators import Cpu

_EXACT = MOVES | {"ARG_MAX", "CAST", "MAXIMUM", "MINIMUM", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR"}
_EXACT |= {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}
# Their rounding feeds back into their state, so no number of levels bounds it.
_RECURRENT = {"UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"}


def _allowed_levels(operator: str, interpreter: str) -> int:
    """By how much the interpreter's own rounding may move a layer's output."""
    return int(interpreter == LITERT and operator not in _EXACT)


class Expected(NamedTuple):
    """The reference's values, and how far the NPU's may lie from them."""

    values: np.ndarray
    interpreter: str
    slack: np.ndarray | int = 0
    bounded: bool = True  # False if no slack is known to be enough


class Reference(Cpu):
    """Stands in for the CPU of a runner that is given the whole source model.

    A tensor that Vela fused away is known only as well as the interpreter rounds, and that doubt is carried on.
    """

    def __init__(
        self, tensors: Sequence[Tensor], choices: Sequence[str], judge: Callable[[int, Expected], None]
    ) -> None:
        super().__init__(tensors, choices)
        self._judge = judge
        self.simulated: Mapping[int, np.ndarray] = {}
        self.doubts: dict[int, Expected] = {}
        self.refusals: dict[CpuNode, str] = {}
        self._state_in_doubt = False

    def run(self, node: CpuNode, inputs: list[np.ndarray]) -> list[np.ndarray]:
        try:
            results = super().run(node, inputs)
        except Error as error:
            self.refusals[node] = str(error.__context__ or error)
            return list(map(self._unchecked, node.outputs))
        interpreter = self._interpreter(node).name if node.model else "the source model"
        doubts = [self.doubts[index] for index in node.inputs if index in self.doubts]
        self._state_in_doubt |= bool(doubts) and node.operator == "ASSIGN_VARIABLE"
        drifts = interpreter == LITERT and node.operator in _RECURRENT
        drifts |= self._state_in_doubt and node.operator == "READ_VARIABLE"
        pointwise = node.operator in MOVES or all(x.size == y.size for x in inputs[:1] for y in results)
        pointwise &= not any(word in node.operator for word in ("CONV", "CONNECTED", "MATMUL", "SOFTMAX", *_RECURRENT))
        bounded = not drifts and all(doubt.bounded and pointwise for doubt in doubts)
        spreads = self._spreads(node, inputs, results) if doubts and bounded and node.model else [0] * len(results)
        for position, (index, spread) in enumerate(zip(node.outputs, spreads, strict=True)):
            values = results[position]
            own = _allowed_levels(node.operator, interpreter) if values.dtype.kind in "iu" else 0
            expected = Expected(values, interpreter, spread + own, bounded)
            self.doubts.pop(index, None)
            if index in self.simulated:
                self._judge(index, expected)
                results[position] = self.simulated[index]
            elif np.any(expected.slack) or not bounded:
                self.doubts[index] = expected
        return results

    def _unchecked(self, index: int) -> np.ndarray:
        """The output of an operator that no interpreter here runs."""
        if index in self.simulated:
            return self.simulated[index]
        self.doubts[index] = Expected(initial_value(self._tensors[index]), "", bounded=False)
        return self.doubts[index].values

    def _spreads(self, node: CpuNode, inputs: list[np.ndarray], results: list[np.ndarray]) -> list:
        """How far the results move when each input in turn goes to either end of its doubt."""
        spreads = [np.zeros(result.shape) for result in results]
        for position, index in enumerate(node.inputs):
            if index in self.doubts:
                ends = [list(inputs), list(inputs)]
                for sign, operands in zip((-1, 1), ends, strict=True):
                    operands[position] = _moved(inputs[position], sign * self.doubts[index].slack)
                low, high = (self._interpreter(node).run(operands) for operands in ends)
                for n, result in enumerate(results):
                    spreads[n] += np.maximum(distance(low[n], result), distance(high[n], result))
        return spreads


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NaN equals NaN, and is infinitely far from all else."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(first - second), nan=np.inf)
    return np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0, apart)


def _moved(values: np.ndarray, by: np.ndarray | int) -> np.ndarray:
    moved = values.astype(np.float64) + by
    if values.dtype.kind in "iu":
        moved = moved.clip(np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
    return moved.astype(values.dtype)
