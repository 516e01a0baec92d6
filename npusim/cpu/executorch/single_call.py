"""Writes a .pte of one kernel's call, with its operands' values inside, for ExecuTorch's runtime to load and run."""

import struct
from collections.abc import Mapping, Sequence

import numpy as np

from npudriver.dim_order import as_stored
from npudriver.executorch import Argument, Call, Items, Ref, Storage
from npudriver.formats.pte_file import CHAIN_INSTRUCTIONS, DTYPES, Field, Instruction, Plan, Root, Value
from npudriver.program import CpuNode, Tensor
from npusim.support.flatbuffer import Fields, flatbuffer

METHOD = "forward"
_ALIGNMENT = 16
_HEADER = struct.Struct("<I4s4sIQQ8x")  # the root and the identifier, then the extended header
_HEADER_GROWTH = _HEADER.size - 8
_SCALAR_TYPES = {np.dtype(code): number for number, code in DTYPES.items()}
_LIST_TYPES = {"ints": np.int64, "doubles": np.float64, "bools": np.bool_}


class SingleCall:
    def __init__(self, values: Mapping[int, np.ndarray], tensors: Sequence[Tensor], storage: Mapping[int, Storage]):
        self._operands, self._tensors, self._storage = values, tensors, storage
        self._values: list[Fields] = []
        self._numbers: dict[int, int] = {}  # each tensor's among the values
        self._memory = bytearray()  # the one planned buffer, as it starts
        self._offsets = [0]  # of each tensor in it; the first entry is reserved

    def program(self, node: CpuNode, call: Call) -> bytes:
        outputs = [self._tensor(index, is_output=True) for index in node.outputs]
        arguments = list(map(self._argument, call.arguments))
        instruction = {0: np.uint8(Instruction.kernel), 1: {1: np.array(arguments, np.int32)}}
        none = np.array([], np.int32)
        plan = {
            Plan.name: METHOD,
            Plan.values: self._values,
            Plan.inputs: none,
            Plan.outputs: np.array(outputs, np.int32),
            Plan.chains: [{0: none, 1: none, CHAIN_INSTRUCTIONS: [instruction]}],
            Plan.operators: [{0: node.operator, 1: call.overload}],
            Plan.delegates: [],
            Plan.buffer_sizes: np.array([0, len(self._memory) + _ALIGNMENT], np.int64),
        }
        root = {
            Root.plans: [plan],
            Root.segments: [{1: np.uint64(len(self._memory))}],
            Root.constant_offsets: {1: np.zeros(1, np.uint64)},
            Root.mutable: [{1: np.array(self._offsets, np.uint64)}],
        }
        return _with_segment(flatbuffer(root, b"ET12"), bytes(self._memory))

    def _argument(self, argument: Argument) -> int:
        match argument:
            case Ref(index):
                return self._tensor(index)
            case Items("doubles" | "bools" as kind, items):
                return self._add(Value[kind], {0: np.array(items, _LIST_TYPES[kind])})
            case Items(kind, items):
                numbers = list(map(self._argument, items))
                return self._add(Value[kind], {0: np.array(numbers, _LIST_TYPES.get(kind, np.int32))})
            case bool():
                return self._add(Value.bool, {0: np.bool_(argument)})
            case int():
                return self._add(Value.int, {0: np.int64(argument)})
            case float():
                return self._add(Value.double, {0: np.float64(argument)})
            case str():
                return self._add(Value.string, {0: argument})
        return self._add(Value.null, {})

    def _tensor(self, index: int, is_output: bool = False) -> int:
        if index not in self._numbers:
            values, kept = self._operands[index], self._storage[index]
            if is_output and kept.is_dynamic:  # the kernel may need all of its room
                values = np.resize(values, self._tensors[index].shape)
            self._numbers[index] = self._argument(values.item()) if kept.is_scalar else self._planned(values, kept)
        return self._numbers[index]

    def _planned(self, values: np.ndarray, kept: Storage) -> int:
        offset = len(self._memory)
        self._memory += _padded(as_stored(values, kept.order).tobytes() or b"\0")
        self._offsets.append(offset)
        tensor = {
            Field.type: np.int8(_SCALAR_TYPES[values.dtype]),
            Field.sizes: np.array(values.shape, np.int32),
            Field.dim_order: np.array(kept.order or range(values.ndim), np.uint8),
            Field.buffer: np.uint32(len(self._offsets) - 1),
            Field.allocation: {0: np.uint32(1), 1: np.uint32(offset)},
            Field.dynamism: np.int8(kept.is_dynamic),
        }
        return self._add(Value.tensor, tensor)

    def _add(self, kind: Value, content: Fields) -> int:
        self._values.append({0: np.uint8(kind), 1: content})
        return len(self._values) - 1


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % _ALIGNMENT)


def _with_segment(body: bytes, segment: bytes) -> bytes:
    """The extended header goes in after the identifier, which moves the root."""
    body = _padded(body)
    size, root = len(body) + _HEADER_GROWTH, int.from_bytes(body[:4], "little") + _HEADER_GROWTH
    return _HEADER.pack(root, body[4:8], b"eh00", 24, size, size) + body[8:] + segment
