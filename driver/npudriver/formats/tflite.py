"""TensorFlow Lite files: source models, and Vela's output with its 'ethos-u' operators."""

import copy
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE
from npudriver.npus import DEFAULT_NPU, Npu
from npudriver.payload import read_payload, target_npu
from npudriver.program import (
    NOTHING_ON_NPU,
    CpuNode,
    Graph,
    Label,
    Memory,
    NpuNode,
    Placement,
    Program,
    Quantization,
    Region,
    Role,
    Tensor,
    tensors_of,
)

IDENTIFIER = b"TFL3"
_NPU_OPERATOR = "ethos-u"
ARENA_PLAN = b"OfflineMemoryAllocation"
PLAN_HEADER_WORDS = 3
_REGION_ROLES: tuple[Role, ...] = ("constants", "arena", "fast")  # operator inputs 1 to 3; input 0 is the payload
_ARENA_REGION, _INPUT_REGION, _OUTPUT_REGION = 1, 3, 4
_ARENA: tuple[Role, int] = ("arena", 0)  # its key among the memories
_IO_ALIGNMENT = 16
_UNPLANNED = -1  # the offset of an input that the stream does not read, such as an output shape
_OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_DTYPES = {
    code: np.dtype(name.lower()) for name, code in vars(schema.TensorType).items() if name.lower() in np.sctypeDict
}
_OPAQUE = np.dtype("V1")  # resource handles, strings and packed types
CALLED_GRAPHS = (
    "initSubgraphIndex",
    "thenSubgraphIndex",
    "elseSubgraphIndex",
    "condSubgraphIndex",
    "bodySubgraphIndex",
)


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def indices_in(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))


def _read_buffer(model: Any, data: bytes, index: int) -> bytes | None:
    buffer = model.buffers[index]
    if buffer.size:  # large models keep their buffers after the FlatBuffer
        if buffer.offset + buffer.size > len(data):
            raise IndexError
        return data[buffer.offset : buffer.offset + buffer.size]
    return None if buffer.data is None or not len(buffer.data) else buffer.data.tobytes()


class UnplannedTensorError(Error):
    """A stream has a result for which Vela planned no address, so no device could deliver it."""


class TfliteModel:
    def __init__(self, data: bytes) -> None:
        try:
            self.model = schema.ModelT.InitFromPackedBuf(data)
            self._buffer = cache(partial(_read_buffer, self.model, data))  # tensors may share one
            self._first_tensor = np.cumsum([0, *(len(graph.tensors or ()) for graph in self.model.subgraphs)]).tolist()
            self.tensors = tuple(self._tensor(t) for graph in self.model.subgraphs for t in graph.tensors or ())
            self.labels = [
                [self._label(graph, index) for index in range(len(graph.operators or ()))]
                for graph in self.model.subgraphs
            ]
        except DAMAGE:
            raise Error("the .tflite file is truncated or damaged") from None
        if not self.labels:
            raise Error("the .tflite file has no subgraph")

    @property
    def is_compiled(self) -> bool:
        """Where Vela leaves every operator to the CPU, only its signature and its arena plan show that it ran."""
        has_stream = any(label.operator == _NPU_OPERATOR for labels in self.labels for label in labels)
        has_plan = any(entry.name == ARENA_PLAN for entry in self.model.metadata or ())
        return has_stream or (has_plan and _text(self.model.description).startswith("Vela"))

    @property
    def outputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self._global(0, self.model.subgraphs[0].outputs)]

    def tensors_in(self, graph_index: int) -> tuple[Tensor, ...]:
        """In the order by which that subgraph's operators know them."""
        return self.tensors[self._first_tensor[graph_index] : self._first_tensor[graph_index + 1]]

    def program(self, npu: Npu | None) -> Program:
        self._memories: dict[tuple[Role, int], Memory] = {}
        try:
            graphs = tuple(self._graph(index) for index in range(len(self.model.subgraphs)))
            plan = self._plan(graphs)
        except DAMAGE:
            raise Error("the .tflite file is damaged: an operator refers to a tensor that is not there") from None
        payloads = [node.payload for graph in graphs for node in graph.nodes if isinstance(node, NpuNode)]
        target = target_npu(payloads, npu) if payloads else npu or DEFAULT_NPU
        program = Program(target, graphs, self.tensors, tuple(self._memories.values()), plan=plan)
        return program if payloads else program.assuming(NOTHING_ON_NPU)

    def _tensor(self, tensor: Any) -> Tensor:
        quantization, parameters = None, tensor.quantization
        if parameters is not None and parameters.scale is not None and len(parameters.scale) == 1:
            quantization = Quantization(float(parameters.scale[0]), next(iter(indices_in(parameters.zeroPoint)), 0))
        shape = indices_in(tensor.shape)
        if min(shape, default=0) < 0:
            raise Error(f"tensor '{_text(tensor.name)}' has the dynamic shape {shape}; export it with fixed shapes")
        dtype = _DTYPES.get(tensor.type, _OPAQUE)
        return Tensor(_text(tensor.name), shape, dtype, quantization, self._buffer(tensor.buffer), tensor.isVariable)

    def _label(self, graph: Any, index: int) -> Label:
        operator = graph.operators[index]
        code = self.model.operatorCodes[operator.opcodeIndex]
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
        kind = _text(code.customCode) or _OPERATOR_NAMES.get(builtin, f"operator {builtin}")
        name = next((_text(graph.tensors[output].name) for output in indices_in(operator.outputs)), "")
        return Label(name or f"{kind.lower()}_{index}", kind, index)

    def _global(self, graph_index: int, tensors: Any) -> tuple[int, ...]:
        """Program-wide indices of a subgraph's tensors, without the optional ones that are absent."""
        numbered = range(self._first_tensor[graph_index], self._first_tensor[graph_index + 1])
        return tuple(numbered[index] for index in indices_in(tensors) if index >= 0)

    def _graph(self, index: int) -> Graph:
        graph = self.model.subgraphs[index]
        nodes = tuple(
            (self._npu_node if label.operator == _NPU_OPERATOR else self._cpu_node)(index, operator, label)
            for operator, label in zip(graph.operators or (), self.labels[index], strict=True)
        )
        name = _text(graph.name) or f"subgraph{index}"
        return Graph(name, self._global(index, graph.inputs), self._global(index, graph.outputs), nodes)

    @cached_property
    def _arena_offsets(self) -> list[int] | None:
        """For each tensor of each subgraph. Only a file from Vela has them."""
        plans = [self._buffer(entry.buffer) for entry in self.model.metadata or () if entry.name == ARENA_PLAN]
        return np.frombuffer(plans[0] or b"", "<i4")[PLAN_HEADER_WORDS:].tolist() if plans else None

    def _arena_offset(self, tensor: int) -> int:
        if self._arena_offsets is None:
            raise Error("it has no OfflineMemoryAllocation metadata, so nothing says where the stream's tensors lie")
        return self._arena_offsets[tensor]

    def _lives_in_arena(self, index: int) -> bool:
        tensor = self.tensors[index]
        is_planned = self._arena_offsets is not None and self._arena_offsets[index] >= 0
        return is_planned and not tensor.data and tensor.dtype != _OPAQUE

    def _plan(self, graphs: Sequence[Graph]) -> dict[int, Region]:
        """Where the graphs' tensors live. The arena grows to hold those that only the CPU uses."""
        nodes = [node for graph in graphs for node in graph.nodes]
        if any(isinstance(node, NpuNode) and node.payload.separate_io for node in nodes):
            return {}  # the offsets then count from each operator's own regions
        used = {index for graph in graphs for index in graph.inputs + graph.outputs}
        used.update(index for node in nodes for index in tensors_of((*node.inputs, *node.outputs)))
        used.update(index for node in nodes if isinstance(node, CpuNode) for index in node.variables)
        offsets = {index: self._arena_offset(index) for index in sorted(used) if self._lives_in_arena(index)}
        if not offsets:
            return {}
        end = max(offset + self.tensors[index].nbytes for index, offset in offsets.items())
        declared = self._memories.setdefault(_ARENA, Memory("arena", 0)).size
        if declared is not None:
            self._memories[_ARENA] = Memory("arena", max(declared, end))
        memory = list(self._memories).index(_ARENA)
        return {index: Region(memory, offset) for index, offset in offsets.items()}

    def _region(self, role: Role, tensor: int) -> Region:
        """All NPU operators share one arena and one fast memory."""
        key = (role, tensor if role == "constants" else 0)
        start = max(self._arena_offset(tensor), 0) if role == "arena" else 0
        declared = self.tensors[tensor]
        if role == "constants":
            self._memories[key] = Memory(role, len(declared.data or b""), declared.data or b"")
        else:  # some releases of Vela 2 declare no size
            size = max(start + declared.nbytes, self._memories.get(key, Memory(role)).size or 0)
            self._memories[key] = Memory(role, size or None)
        return Region(list(self._memories).index(key), start)

    def _packed(self, tensors: Sequence[int], number: int, regions: dict[int, Region]) -> tuple[Placement, ...]:
        """Lays tensors end to end in a region of their own. The arena plan cannot: each operator starts again at 0."""
        key: tuple[Role, int] = ("arena", number)
        placements, end = [], 0
        for tensor in tensors:
            placements.append(Placement(tensor, number, end))
            end += self.tensors[tensor].nbytes + -self.tensors[tensor].nbytes % _IO_ALIGNMENT
        self._memories[key] = Memory("arena")
        regions[number] = Region(list(self._memories).index(key))
        return tuple(placements)

    def _npu_node(self, graph_index: int, operator: Any, label: Label) -> NpuNode:
        command_tensor, *operands = self._global(graph_index, operator.inputs)
        payload = read_payload(self.tensors[command_tensor].data or b"")
        regions = {number: self._region(role, operands[number]) for number, role in enumerate(_REGION_ROLES)}
        if operands[2] == operands[_ARENA_REGION]:
            regions[2] = regions[_ARENA_REGION]

        def place(tensor: int) -> Placement:
            offset = self._arena_offset(tensor) - regions[_ARENA_REGION].offset
            if offset < 0:
                name = self.tensors[tensor].name
                raise UnplannedTensorError(f"the arena plan has no place for tensor '{name}', which a stream uses")
            return Placement(tensor, _ARENA_REGION, offset)

        fed, results = operands[len(_REGION_ROLES) :], self._global(graph_index, operator.outputs)
        if payload.separate_io and graph_index == 0:
            alone = sum(other.operator == _NPU_OPERATOR for other in self.labels[0]) == 1  # else the plan is unsound
            if alone and _UNPLANNED in map(self._arena_offset, fed):
                raise Error("Vela left no room for an input that is never read; compile without --separate-io-regions")
            inputs, outputs = self._packed(fed, _INPUT_REGION, regions), self._packed(results, _OUTPUT_REGION, regions)
        else:
            read = (tensor for tensor in fed if self._arena_offset(tensor) != _UNPLANNED)
            inputs, outputs = tuple(map(place, read)), tuple(map(place, results))
        name = self.tensors[command_tensor].name.removesuffix("command_stream").rstrip("_")
        return NpuNode(name or f"npu_{label.source_index}", payload, regions, inputs, outputs)

    def _cpu_node(self, graph_index: int, operator: Any, label: Label) -> CpuNode:
        options = operator.builtinOptions
        graphs = tuple(getattr(options, name) for name in CALLED_GRAPHS if hasattr(options, name))
        resource = f"{_text(options.container)}/{_text(options.sharedName)}" if hasattr(options, "sharedName") else ""
        inputs = self._global(graph_index, operator.inputs)
        outputs = self._global(graph_index, operator.outputs)
        if graphs or any(
            self.tensors[index].dtype == _OPAQUE and not self.tensors[index].data for index in inputs + outputs
        ):
            return CpuNode(label.name, label.operator, inputs, outputs, b"", graphs, resource)
        changing = [index for index in dict.fromkeys(inputs) if not self.tensors[index].data]
        fed = tuple(index for index in changing if not self.tensors[index].variable)
        variables = tuple(index for index in changing if self.tensors[index].variable and self._lives_in_arena(index))
        model = self._alone(graph_index, operator, fed + variables, outputs + variables)
        return CpuNode(label.name, label.operator, fed, outputs, model, variables=variables)

    def _alone(self, graph_index: int, operator: Any, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        """A model of this one operator, with these tensors as its inputs and outputs."""
        model, graph, alone = schema.ModelT(), schema.SubGraphT(), copy.copy(operator)
        model.version, model.subgraphs, model.buffers = self.model.version, [graph], [schema.BufferT()]
        model.operatorCodes, alone.opcodeIndex = [self.model.operatorCodes[operator.opcodeIndex]], 0
        graph.operators, graph.tensors = [alone], []
        first, renumbered = self._first_tensor[graph_index], {-1: -1}
        for role in ("inputs", "outputs", "intermediates"):
            for index in indices_in(getattr(operator, role)):
                if index not in renumbered:
                    renumbered[index] = len(graph.tensors)
                    tensor, buffer = copy.copy(self.model.subgraphs[graph_index].tensors[index]), schema.BufferT()
                    if data := self.tensors[first + index].data:
                        buffer.data = np.frombuffer(data, np.uint8)
                    tensor.buffer = len(model.buffers)
                    model.buffers.append(buffer)
                    graph.tensors.append(tensor)
            setattr(alone, role, [renumbered[index] for index in indices_in(getattr(operator, role))])
        graph.inputs = [renumbered[index - first] for index in inputs]
        graph.outputs = [renumbered[index - first] for index in outputs]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), IDENTIFIER)
        return bytes(builder.Output())
