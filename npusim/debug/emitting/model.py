"""A .tflite file as TFLite Micro's allocator sees it. Unlike a `Program`, it has every tensor and every operand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npudriver.formats.tflite import ARENA_PLAN, CALLED_GRAPHS, PLAN_HEADER_WORDS, TfliteModel
from npusim.cpu.cost.operator import ABSENT, Operand, Operator

UNPLACED = -1  # the offset of a tensor that is left for TFLite Micro to place

_TYPE_NAMES = {code: word.lower() for word, code in vars(schema.TensorType).items() if word.isupper()}
_OPAQUE_ITEM_BYTES = {"resource": 4, "bfloat16": 2}


class Tensor(NamedTuple):
    number: int  # among those of all subgraphs
    operand: Operand
    scales: int  # none if it is not quantised, and several if it is so by channel
    is_variable: bool
    offset: int  # in the arena


@dataclass(frozen=True, eq=False)
class Node:
    operator: Operator  # in which an optional input that is left out keeps its position
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    is_custom: bool
    custom_options: bytes

    @property
    def name(self) -> str:
        return self.operator.name

    @property
    def called_graphs(self) -> list[int]:
        options = self.operator.options
        return [getattr(options, field) for field in CALLED_GRAPHS if hasattr(options, field)]


class Graph(NamedTuple):
    tensors: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]


class Model(NamedTuple):
    graphs: tuple[Graph, ...]
    has_constants_outside: bool  # after the FlatBuffer, as converters put those of a large model

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for graph in self.graphs for tensor in graph.tensors]

    @property
    def nodes(self) -> list[Node]:
        return [node for graph in self.graphs for node in graph.nodes]

    @property
    def resources(self) -> dict[int, tuple[bytes, bytes]]:
        """The container and the name of each handle's variable, by the handle's number."""
        handles = (node for node in self.nodes if node.name == "VAR_HANDLE")
        return {node.outputs[0].number: _resource_name(node.operator.options) for node in handles}

    @property
    def resource_count(self) -> int:
        return len(set(self.resources.values()))


def read_model(data: bytes) -> Model:
    file = TfliteModel(data)
    has_constants_outside = any(buffer.size for buffer in file.model.buffers or ())
    return Model(tuple(_graphs(file, _planned_offsets(file.model))), has_constants_outside)


def _graphs(file: TfliteModel, offsets: dict[int, int]) -> Iterator[Graph]:
    first = 0
    for graph, labels in zip(file.model.subgraphs, file.labels, strict=True):
        numbered = enumerate(graph.tensors or (), first)
        tensors = tuple(_tensor(file, number, record, offsets.get(number, UNPLACED)) for number, record in numbered)
        operators = zip(graph.operators or (), labels, strict=True)
        nodes = tuple(_node(file, record, label.operator, tensors) for record, label in operators)
        yield Graph(tensors, _present(graph.inputs, tensors), _present(graph.outputs, tensors), nodes)
        first += len(tensors)


def _planned_offsets(root: Any) -> dict[int, int]:
    """Of several plans, TFLite Micro follows the last."""
    plans = [root.buffers[entry.buffer].data for entry in root.metadata or () if entry.name == ARENA_PLAN]
    offsets = np.frombuffer(bytes(plans[-1]), "<i4")[PLAN_HEADER_WORDS:].tolist() if plans else []
    return {number: offset for number, offset in enumerate(offsets) if offset >= 0}


def _tensor(file: TfliteModel, number: int, record: Any, offset: int) -> Tensor:
    known, type_name = file.tensors[number], _TYPE_NAMES.get(record.type, "unknown")
    item_bytes = _OPAQUE_ITEM_BYTES.get(type_name, known.dtype.itemsize)
    operand = Operand(known.shape, type_name, item_bytes, is_constant=bool(known.data))
    scales = len(_listed(record.quantization and record.quantization.scale))
    return Tensor(number, operand, scales, bool(record.isVariable), offset)


def _node(file: TfliteModel, record: Any, name: str, tensors: tuple[Tensor, ...]) -> Node:
    outputs = _present(record.outputs, tensors)
    operands = tuple(tensors[index].operand if index >= 0 else ABSENT for index in _listed(record.inputs))
    operator = Operator(name, operands, tuple(tensor.operand for tensor in outputs), record.builtinOptions)
    is_custom = bool(file.model.operatorCodes[record.opcodeIndex].customCode)
    return Node(operator, _present(record.inputs, tensors), outputs, is_custom, bytes(_listed(record.customOptions)))


def _present(indices: Any, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensors[index] for index in _listed(indices) if index >= 0)


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else list(vector)


def _resource_name(options: Any) -> tuple[bytes, bytes]:
    return options.container or b"", options.sharedName or b""
