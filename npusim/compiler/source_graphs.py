"""A source model's operators and the tensors between them, alike for TFLite and TOSA."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from npudriver.program import Label, Program, Tensor
from npusim.compiler.sources import tflite_model

CLAMPS = {"RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"}
RESHAPES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
_PARTS = {"SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "GATHER"}
# Vela turns these into the addresses or the padding of their neighbours, whose values stay as they are.
ADDRESSING = _PARTS | {"PAD", "PADV2", "MIRROR_PAD", "PACK", "CONCATENATION", "TILE"}
MOVES = RESHAPES | ADDRESSING | {"TRANSPOSE", "REVERSE_V2", "SCATTER_ND"}


class SourceOperator(NamedTuple):
    label: Label
    inputs: tuple[Hashable, ...]
    outputs: tuple[Hashable, ...]


class SourceGraph(NamedTuple):
    operators: tuple[SourceOperator, ...]
    tensors: Mapping[Any, Tensor]
    inputs: tuple[Hashable, ...]
    outputs: tuple[Hashable, ...]

    def makers(self) -> dict[Hashable, int]:
        """The index of the operator that makes each tensor."""
        return {tensor: index for index, operator in enumerate(self.operators) for tensor in operator.outputs}


def source_graphs_of(program: Program) -> list[SourceGraph]:
    """The main graph comes first. There are none if the source is not at hand."""
    if program.tosa_source:
        return _tosa_graphs(program.tosa_source)
    return _tflite_graphs(program.source) if program.source else []


def name_in_subgraph(name: str, graph: int, position: int) -> str:
    """For an operator that its own name does not tell from others, as in subgraph1/add_0."""
    return f"subgraph{graph}/{name.removesuffix(f'_{position}')}_{position}"


def _tflite_graphs(data: bytes) -> list[SourceGraph]:
    model = tflite_model(data)
    graphs: list[SourceGraph] = []
    for graph, labels in zip(model.model.subgraphs, model.labels, strict=True):
        if graphs:
            labels = _labels_in_subgraph(labels, len(graphs))
        operators = tuple(
            SourceOperator(label, _present(operator.inputs), _present(operator.outputs))
            for label, operator in zip(labels, graph.operators or (), strict=True)
        )
        tensors = model.tensors_in(len(graphs))
        graphs.append(SourceGraph(operators, dict(enumerate(tensors)), _present(graph.inputs), _present(graph.outputs)))
    return graphs


def _labels_in_subgraph(labels: Sequence[Label], graph: int) -> list[Label]:
    """Only an operator of the main graph is known by its index, so the others need names of their own."""
    uses = Counter(label.name for label in labels)

    def own_name(label: Label, position: int) -> str:
        is_made_up = label.name == f"{label.operator.lower()}_{position}"
        return name_in_subgraph(label.name, graph, position) if is_made_up or uses[label.name] > 1 else label.name

    return [Label(own_name(label, position), label.operator) for position, label in enumerate(labels)]


def _present(indices: Iterable[int] | None) -> tuple[int, ...]:
    """Without the optional tensors that are absent."""
    return () if indices is None else tuple(int(index) for index in indices if index >= 0)


def _tosa_graphs(data: bytes) -> list[SourceGraph]:
    from npudriver.formats.tosa import TosaModel

    model = TosaModel(data)
    operators = tuple(
        SourceOperator(label, tuple(operator.inputs), tuple(operator.outputs))
        for label, operator in zip(model.labels, model.operators, strict=False)
    )
    inputs, outputs = (tuple(tensor.name for tensor in side) for side in (model.inputs, model.outputs))
    return [SourceGraph(operators, model.tensors, inputs, outputs)] if operators else []
