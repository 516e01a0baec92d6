"""Each layer's whole output, gathered from a run as it goes."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from npudriver.program import CpuNode, Label, NpuNode, Program, Quantization, Tensor
from npusim.compiler.source_tensors import SourceModel
from npusim.ops.footprint import steps_of
from npusim.ops.joining import Pieces, feeds, pieces_by_layer, side_by_side
from npusim.ops.parser import has_branches
from npusim.ops.types import Dma, Operation, Work
from npusim.ops.unfinished import finished_later, left_in_bricks
from npusim.results.operation_outputs import labels_of


class LayerOutput(NamedTuple):
    """One whole output of a layer, as the callback `on_layer` receives it."""

    name: str
    """The layer's name."""
    slot: int
    """Which of the layer's outputs this is, counted from 0."""
    values: np.ndarray
    """The stored values, as an array."""
    quantization: Quantization | None
    """Their `scale` and `zero_point`, or None if those are not known."""
    source_tensor: int | None = None
    """The tensor's index in the source model, or None if that is not known."""
    tensor: str = ""  # the name that a person gave to the feature map


class _Target(NamedTuple):
    name: str
    pieces: Pieces
    source_tensor: int | None
    ofm: str = ""


def _source_targets(source: SourceModel, layers: dict[Label, Pieces], copied: set[int | None]) -> list[_Target]:
    """In the source model's order. `copied` are the operators that have DMA transfers."""
    found = {}
    for label, pieces in layers.items():
        tensor = source.result_of(label.source_index, pieces.operations[-1], pieces.size)
        if tensor is not None:
            found[tensor] = pieces
    own = {label.source_index: pieces for label, pieces in layers.items()}
    for index, node in enumerate(source.nodes):
        if node.operator == "CONCATENATION" and node.outputs[0] not in found and index not in copied:
            copies = [own[index]] if index in own else []
            read = [op.ifm for part in copies for op in part.operations]
            inputs = (found[tensor] for tensor in node.inputs if tensor in found)
            in_place = [part for part in inputs if not any(feeds(part.operations[0], operand) for operand in read)]
            if whole := side_by_side(copies + in_place, math.prod(source.tensors[node.outputs[0]].shape)):
                found[node.outputs[0]] = whole
    return [_Target(node.name, found[tensor], tensor) for tensor, node in source.makers.items() if tensor in found]


class Layers:
    """What can be worked out once for a program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.source = SourceModel(program) if program.source else None
        self.in_bricks = left_in_bricks(program)
        self.finished_later = {n: at for n, at in finished_later(program).items() if n not in self.in_bricks}
        self.targets: dict[NpuNode, list[_Target]] = {}
        for stream, labels in labels_of(program).items():
            steps = steps_of(program, stream)
            # Vela's database does not say which subgraph an operator is in, and a branch may skip or repeat any piece.
            followed = stream in program.graphs[0].nodes and not has_branches(steps)
            operations = [step for step in steps if followed and isinstance(step, Operation)]
            layers = pieces_by_layer(operations, labels)
            if self.source and stream.labels:
                transfers = (labels[step.offset] for step in steps if isinstance(step, Dma))
                copied = {label.source_index for label in transfers if not label.part}
                self.targets[stream] = _source_targets(self.source, layers, copied)
            else:
                self.targets[stream] = [
                    _Target(label.name, pieces, None, label.ofm) for label, pieces in layers.items()
                ]

    def of_source(self, index: int, values: np.ndarray) -> LayerOutput:
        assert self.source
        tensor, maker = self.source.tensors[index], self.source.makers[index]
        if values.nbytes == tensor.nbytes:  # a CPU operator may choose its shape as it runs
            values = values.view(tensor.dtype).reshape(tensor.shape)
        return LayerOutput(maker.name, maker.outputs.index(index), values, tensor.quantization, index)


class Capture:
    """Follows one inference. `value` gives a tensor of the program once the node that makes it has ended."""

    def __init__(
        self, layers: Layers, value: Callable[[int], np.ndarray], on_layer: Callable[[LayerOutput], object]
    ) -> None:
        self._layers, self._value, self._on_layer = layers, value, on_layer
        self._running: NpuNode | CpuNode | None = None
        self._outputs: dict[int, np.ndarray] = {}
        self._finished: list[LayerOutput] = []  # by the running stream, for earlier ones

    def add(self, work: Work, output: np.ndarray | None) -> None:
        if output is not None and self._running:
            self._outputs[work.offset] = output
        for index, moment in self._layers.finished_later.items():
            if moment == (self._running, work.offset):  # read at once, since the stream may reuse its place
                self._finished.append(self._of_tensor(index, self._tensor(index).name, 0))

    def begin(self, node: NpuNode | CpuNode) -> None:
        """Nodes of other graphs belong to the IF or WHILE that calls them."""
        if node in self._layers.program.graphs[0].nodes:
            self.end()
            self._running = node

    def end(self) -> None:
        node, self._running = self._running, None
        if node:
            for output in self._of_stream(node) if isinstance(node, NpuNode) else self._of_operator(node):
                self._on_layer(output)
        self._outputs, self._finished = {}, []

    def _of_operator(self, node: CpuNode) -> Iterator[LayerOutput]:
        for slot, index in enumerate(node.outputs):
            if self._tensor(index).dtype.kind != "V":  # a handle has no value
                yield self._of_tensor(index, node.name, slot)

    def _of_stream(self, stream: NpuNode) -> Iterator[LayerOutput]:
        """What the host reads from memory stands in for what the operations computed, where there are both."""
        unreadable = self._layers.in_bricks | self._layers.finished_later.keys()
        whole = (at.tensor for at in stream.outputs if at.tensor not in unreadable)
        last = self._finished + [self._of_tensor(index, self._tensor(index).name, 0) for index in whole]
        for name, pieces, tensor, ofm in self._layers.targets[stream]:
            if tensor is None and all(output.name != name for output in last):
                yield LayerOutput(name, 0, pieces.join(self._outputs).reshape(pieces.shape), None, tensor=ofm)
            elif tensor is not None and all(output.source_tensor != tensor for output in last):
                yield self._layers.of_source(tensor, pieces.join(self._outputs))
        yield from last

    def _tensor(self, index: int) -> Tensor:
        return self._layers.program.tensors[index]

    def _of_tensor(self, index: int, name: str, slot: int) -> LayerOutput:
        source, values = self._layers.source, self._value(index).copy()
        if source and index in source.kept:
            return self._layers.of_source(source.kept[index], values)
        return LayerOutput(name, slot, values, self._tensor(index).quantization)
