"""ExecuTorch programs. Their Ethos-U delegates run here; their other operators are known by name only."""

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE, Table
from npudriver.formats.partition import Operand, Partition
from npudriver.formats.vela_blocks import read_blocks
from npudriver.layouts import LAYOUTS
from npudriver.npus import Npu
from npudriver.payload import target_npu
from npudriver.program import CpuNode, Graph, Memory, NpuNode, Program, Quantization, Tensor

_PROGRAM, _BUNDLED_PROGRAM = IDENTIFIERS = (b"ET12", b"BP08")
_BACKENDS = ("EthosUBackend", "ArmBackend")
_EXTENDED_HEADER = struct.Struct("<8x4s4x8xQ")  # magic, and where the segments start
_DTYPES = {0: "u1", 1: "i1", 2: "i2", 3: "i4", 4: "i8", 5: "f2", 6: "f4", 7: "f8", 11: "?", 27: "u2", 28: "u4"}

# The slots of each table's fields in ExecuTorch's schema, and the members of its two unions.
_Root = IntEnum("_Root", "version plans constants inline segments constant_offsets mutable named_data", start=0)
_Plan = IntEnum("_Plan", "name meta values inputs outputs chains operators delegates", start=0)
_Tensor = IntEnum("_Tensor", "type offset sizes dim_order grad buffer allocation layout dynamism extra", start=0)
_Delegate = IntEnum("_Delegate", "backend processed specs", start=0)
_Value = IntEnum("_Value", "null int bool double tensor string ints doubles bools tensors optional_tensors")
_Call = IntEnum("_Call", "kernel delegate move jump free")
_CHAIN_INSTRUCTIONS = _EXTRA_LOCATION = _PROGRAM_IN_BUNDLE = 2


def read_pte(data: bytes, npu: Npu | None) -> Program:
    try:
        return _Reader(data if data[4:8] == _PROGRAM else Table(data).blob(_PROGRAM_IN_BUNDLE)).program(npu)
    except DAMAGE:
        raise Error("the .pte file is truncated or damaged") from None


def _scalar(value: Table) -> float | None:
    kind = {_Value.int: "q", _Value.double: "d"}.get(value.number(0, "B"))
    return value.table(1).number(0, kind) if kind else None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._root = Table(data)
        magic, base = _EXTENDED_HEADER.unpack_from(data)
        self._segments: list[bytes] = [
            struct.unpack_from(f"{segment.number(1, 'Q')}s", data, base + segment.number(0, "Q"))[0]
            if magic.startswith(b"eh") and segment.number(1, "Q")
            else b""
            for segment in self._root.tables(_Root.segments)
        ]
        self._named = {item.text(0): self._segments[item.number(1)] for item in self._root.tables(_Root.named_data)}
        self._plans = {plan.text(_Plan.name): plan for plan in self._root.tables(_Root.plans)}
        self._tensors: list[Tensor] = []
        self._memories: list[Memory] = []
        self._flags: list[str] = []
        self._notes: list[str] = []
        self._delegates = 0

    def program(self, requested: Npu | None) -> Program:
        backends = {
            name: {delegate.text(_Delegate.backend) for delegate in plan.tables(_Plan.delegates)}
            for name, plan in self._plans.items()
        }
        methods = [name for name, used in backends.items() if used.intersection(_BACKENDS)]
        if not methods:
            others = ", ".join(sorted(set().union(*backends.values()))) or "the CPU alone"
            raise Error(f"it has no Ethos-U delegate: it was exported for {others}; lower it with EthosUPartitioner")
        graphs = tuple(map(self._graph, sorted(methods, key=lambda name: name != "forward")))
        if len(graphs) > 1:
            self._notes.append(f"the method '{graphs[0].name}' is the one to run; --delegate reaches the others'")
        payloads = (node.payload for graph in graphs for node in graph.nodes if isinstance(node, NpuNode))
        npu = target_npu(payloads, requested)
        named = re.findall(rf"--memory-mode[= ]({'|'.join(LAYOUTS)})", " ".join(self._flags))
        mode = named[-1] if named else None
        return Program(npu, graphs, tuple(self._tensors), tuple(self._memories), mode, tuple(self._notes))

    def _graph(self, method: str) -> Graph:
        self._plan = plan = self._plans[method]
        self._values, self._operators = plan.tables(_Plan.values), plan.tables(_Plan.operators)
        self._indices: dict[int, int] = {}
        ends = {"input": plan.numbers(_Plan.inputs), "output": plan.numbers(_Plan.outputs)}
        for role, values in ends.items():
            for position, value in enumerate(values):
                for index in self._tensors_of([value], f"{role}{position}"):
                    self._quantize(index, *(self._getter(f"{role}{position}_{part}") for part in ("scale", "zp")))
        instructions = (each for chain in plan.tables(_Plan.chains) for each in chain.tables(_CHAIN_INSTRUCTIONS))
        calls = [(_Call(each.number(0, "B")), each.table(1)) for each in instructions]
        if any(kind == _Call.jump for kind, _ in calls):
            self._notes.append(f"'{method}' has branches, which are not followed: each delegate call counts once")
        nodes = [self._node(position, kind, call) for position, (kind, call) in enumerate(calls) if kind != _Call.free]
        return Graph(method, self._tensors_of(ends["input"]), self._tensors_of(ends["output"]), tuple(nodes))

    def _getter(self, method: str) -> float | None:
        """Removing the quantise operators at a program's ends leaves their parameters as constant methods."""
        plan = self._plans.get(method)
        return _scalar(plan.tables(_Plan.values)[plan.numbers(_Plan.outputs)[0]]) if plan else None

    def _quantize(self, index: int, scale: float | None, zero_point: float | None) -> None:
        if scale is not None and zero_point is not None and self._tensors[index].dtype.kind in "iu":
            self._tensors[index] = replace(self._tensors[index], quantization=Quantization(scale, int(zero_point)))

    def _tensors_of(self, values: Sequence[int], name: str = "") -> tuple[int, ...]:
        """Program-wide indices of those values that are tensors."""
        for value in values:
            if value not in self._indices and self._values[value].number(0, "B") == _Value.tensor:
                self._indices[value] = len(self._tensors)
                self._tensors.append(self._tensor(self._values[value].table(1), name or f"value{value}"))
        return tuple(self._indices[value] for value in values if value in self._indices)

    def _tensor(self, table: Table, name: str) -> Tensor:
        sizes, order = table.numbers(_Tensor.sizes), table.numbers(_Tensor.dim_order, "B")
        if min(sizes, default=0) < 0:
            raise ValueError(sizes)
        shape = tuple(sizes[axis] for axis in order) or sizes  # as it lies in memory
        tensor = Tensor(name, shape, np.dtype(_DTYPES.get(table.number(_Tensor.type, "b"), "V1")))
        buffer = table.number(_Tensor.buffer)
        if not buffer or table.has(_Tensor.allocation):
            return tensor
        if inline := self._root.tables(_Root.constants):
            return replace(tensor, data=inline[buffer].blob(0)[: tensor.nbytes])
        offsets = self._root.table(_Root.constant_offsets)
        start = offsets.numbers(1, "Q")[buffer]
        return replace(tensor, data=self._segments[offsets.number(0)][start : start + tensor.nbytes])

    def _node(self, position: int, kind: _Call, call: Table) -> NpuNode | CpuNode:
        if kind not in (_Call.kernel, _Call.delegate):
            return CpuNode(f"{kind.name}_{position}", kind.name, (), (), foreign=True)
        arguments = call.numbers(1)
        tensors = tuple(dict.fromkeys(self._tensors_of(self._unpacked(arguments))))
        if kind == _Call.delegate:
            delegate = self._plan.tables(_Plan.delegates)[call.number(0)]
            operator = delegate.text(_Delegate.backend)
            if operator in _BACKENDS:
                return self._delegate_node(delegate, arguments)
        else:
            operator = self._operators[call.number(0)].text(0)
        if operator.endswith("quantize_per_tensor") and len(tensors) == 2:
            for index in tensors:
                self._quantize(index, *(_scalar(self._values[value]) for value in arguments[1:3]))
        outputs = self._tensors_of(self._unpacked(arguments[-1:]))  # a kernel's last argument is what it returns
        inputs = tuple(index for index in tensors if index not in outputs)
        return CpuNode(f"{operator.rpartition(':')[2]}_{position}", operator, inputs, outputs, foreign=True)

    def _unpacked(self, arguments: Sequence[int]) -> list[int]:
        """With each list of tensors replaced by those that are in it."""
        values: list[int] = []
        for argument in arguments:
            value = self._values[argument]
            is_list = value.number(0, "B") in (_Value.tensors, _Value.optional_tensors)
            values += [item for item in value.table(1).numbers(0) if item >= 0] if is_list else [argument]
        return values

    def _partition(self, delegate: Table) -> Partition:
        self._flags += [spec.text(1) for spec in delegate.tables(_Delegate.specs)]
        processed = delegate.table(_Delegate.processed)
        in_segment, index = processed.number(0, "b"), processed.number(1)
        blocks = self._segments[index] if in_segment else self._root.tables(_Root.inline)[index].blob(0)
        return read_blocks(blocks, self._named)

    def _delegate_node(self, delegate: Table, arguments: tuple[int, ...]) -> NpuNode:
        name, partition = f"delegate{self._delegates}", self._partition(delegate)
        self._delegates += 1
        tensors, operands = self._tensors_of(arguments), [*partition.inputs, *partition.outputs]
        if len(tensors) != len(operands):
            raise Error(f"{name} is called with {len(tensors)} tensors and its stream has {len(operands)}")
        for value in arguments:
            table = self._values[value].table(1)
            if table.has(_Tensor.extra) and table.table(_Tensor.extra).number(_EXTRA_LOCATION, "b"):
                raise Error(f"an input of {name} is in a separate .ptd file; export it with the data inside")
        for index, operand in zip(tensors, operands, strict=True):
            self._reconcile(index, operand, name)
        return partition.node(name, tensors, self._memories)

    def _reconcile(self, index: int, operand: Operand, delegate: str) -> None:
        """Early runtimes moved channels last while they copied a tensor. Here the stream's order is kept."""
        tensor = self._tensors[index]
        if tensor.nbytes != operand.nbytes:
            raise Error(f"'{tensor.name}' has {tensor.nbytes:,} bytes and {delegate} takes it as {operand.nbytes:,}")
        if len(tensor.shape) == 4 and tensor.shape != operand.shape[-4:]:
            batch, channels, height, width = tensor.shape
            if operand.shape[-4:] == (batch, height, width, channels):
                self._tensors[index] = replace(tensor, shape=operand.shape[-4:])
                self._notes.append(f"'{tensor.name}' has its channels last, as {delegate} takes it")
