"""Runs a delegate, and finds the tensors of its TOSA model that each layer may have written."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from npudriver.formats.tosa import TosaModel
from npudriver.program import Label
from npusim.results.layer_outputs import LayerOutput
from npusim.simulator import Simulator

# Vela may have an operation do the work of these too, when they follow it.
_FUSABLE = ("RESCALE", "CLAMP", "TABLE", "CAST", "IDENTITY", "RESHAPE", "TRANSPOSE", "REVERSE")


class Written(NamedTuple):
    """What a layer wrote, and the tensors that it may stand for. The one that has the most fused into it is last."""

    label: Label
    values: np.ndarray
    candidates: list[str]


class Run(NamedTuple):
    layers: dict[int, Written]  # by the index of the operator
    outputs: list[np.ndarray]


class Dataflow:
    """Tensors are known by their names, and operators by their index."""

    def __init__(self, model: TosaModel) -> None:
        self._model = model
        self._readers: dict[str, list[int]] = defaultdict(list)
        for index, operator in enumerate(model.operators):
            for name in operator.inputs[:1] if operator.kind in _FUSABLE else ():
                self._readers[name].append(index)

    def run(self, simulator: Simulator, inputs: Sequence[np.ndarray]) -> Run:
        """The simulator's program is one stream, whose labels are the model's operators."""
        stream = next(simulator.program.npu_nodes)
        labels = {label.name: label for label in stream.labels.values() if not label.part}
        executed = {label.source_index for label in labels.values()}
        written: list[LayerOutput] = []
        simulator.reset()
        outputs = simulator.infer(inputs, on_layer=written.append)
        layers = {}
        for each in written:
            label = labels.get(each.name)
            if label and label.source_index is not None:
                results = self._results_of(label.source_index, executed)
                if candidates := [name for name in results if self._holds(name, each.values)]:
                    layers[label.source_index] = Written(label, each.values, candidates)
        return Run(layers, outputs)

    def _results_of(self, index: int, executed: Collection[int | None]) -> list[str]:
        """Its own, and those of the operators behind it that have no work of their own."""
        results = self._model.operators[index].outputs[:1]
        for name in results:  # which grows
            followers = (self._model.operators[reader] for reader in self._readers[name] if reader not in executed)
            results += [output for follower in followers for output in follower.outputs if output not in results]
        return results

    def _holds(self, name: str, values: np.ndarray) -> bool:
        tensor = self._model.tensors[name]
        return (math.prod(tensor.shape), tensor.dtype.itemsize) == (values.size, values.itemsize)
