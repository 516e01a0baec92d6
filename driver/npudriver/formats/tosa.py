"""A TOSA source model. Vela's raw output for it keeps no names, ranks or types, so they are taken from here."""

import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE, Table
from npudriver.formats.found import TOSA
from npudriver.formats.partition import GUESSED_TYPES
from npudriver.program import Label, Program, Tensor

IDENTIFIER = TOSA
_OPERATORS_IN_ORDER = """
    UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D CLAMP
    ERF SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND
    LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT
    CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL
    REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE
    GATHER SCATTER RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE
    VARIABLE_READ CONST_SHAPE
"""
OPERATORS = _OPERATORS_IN_ORDER.split()
# Vela gives an int4 value a byte, and an int48 value eight.
_DTYPES = {1: "bool", 2: "int8", 3: "int8", 4: "int16", 5: "int32", 6: "int64", 7: "float32", 8: "float16"}
_WORD = 4  # bytes, of a length or a reference
_MAJOR_VERSION = 1  # all that Vela checks
_VARIABLES = (
    "the stream is run as it is, though Vela does not support TOSA's variables and may overwrite one before it is "
    "read; npusim verify checks the first inference"
)

# The slots of each table's fields in the TOSA schema.
_Graph = IntEnum("_Graph", "version regions", start=0)
_Version = IntEnum("_Version", "major minor", start=0)
_Region = IntEnum("_Region", "name blocks", start=0)
_Block = IntEnum("_Block", "name operators tensors inputs outputs shapes", start=0)
_Operator = IntEnum("_Operator", "op attribute_type attribute inputs outputs location", start=0)
_Shape = IntEnum("_Shape", "name rank", start=0)
_Tensor = IntEnum("_Tensor", "name shape type data variable", start=0)


@dataclass(frozen=True)
class Operator:
    kind: str  # empty for one that came after TOSA 1.0
    inputs: list[str]
    outputs: list[str]
    attribute: Table | None
    location: str = ""  # where it came from, in words of the exporter's choosing

    def setting(self, slot: int, kind: str) -> int:
        """A number among its attributes. `kind` is a format character of `struct`."""
        return self.attribute.number(slot, kind) if self.attribute else 0


class TosaModel:
    """Its main block. Tensors are known by their names."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            graph = Table(data)
            _check_version(graph.table(_Graph.version))
            blocks = [block for region in graph.tables(_Graph.regions) for block in region.tables(_Region.blocks)]
            main = next((block for block in blocks if block.text(_Block.name) == "main"), blocks[0])
            self._main = main
            tensors = [*map(_tensor, main.tables(_Block.tensors)), *map(_shape, main.tables(_Block.shapes))]
            self.tensors = {tensor.name: tensor for tensor in tensors}
            self.operators = [_operator(table) for table in main.tables(_Block.operators)]
            self.inputs = [self.tensors[name] for name in main.texts(_Block.inputs)]
            self.outputs = [self.tensors[name] for name in main.texts(_Block.outputs)]
        except DAMAGE:
            raise Error("the TOSA file is truncated or damaged") from None
        if any(name not in self.tensors for op in self.operators for name in (*op.inputs, *op.outputs)):
            raise Error("the TOSA file is damaged: an operator names a tensor that is not in it")
        self.makers = {name: index for index, op in enumerate(self.operators) for name in op.outputs}
        self.variables = [tensor for tensor in self.tensors.values() if tensor.variable]
        labels = [Label("".join(op.outputs[:1]), op.kind, index) for index, op in enumerate(self.operators)]
        # Vela numbers the operators of each block from 0, and only those of the first can be told from the rest.
        self.labels = labels if main is blocks[0] else []

    def behind(self, tensors: Iterable[str], stops: Collection[str] = ()) -> set[int]:
        """The operators that these tensors depend on, other than by way of the `stops`."""
        found: set[int] = set()
        waiting = list(tensors)
        while waiting:
            name = waiting.pop()
            maker = self.makers.get(name)
            if maker is not None and maker not in found and name not in stops:
                found.add(maker)
                waiting += self.operators[maker].inputs
        return found

    def with_outputs(self, names: Sequence[str]) -> "TosaModel":
        """The same model, with these tensors as its outputs. Their list is appended, so nothing else moves."""
        start = len(self.data) + -len(self.data) % _WORD
        references, texts = b"", b""
        for position, name in enumerate(names):
            references += struct.pack("<I", _WORD * (len(names) - position) + len(texts))
            text = name.encode()
            texts += struct.pack("<I", len(text)) + text + bytes(_WORD - len(text) % _WORD)
        data = bytearray(self.data.ljust(start, b"\0") + struct.pack("<I", len(names)) + references + texts)
        place = self._main.place(_Block.outputs)
        struct.pack_into("<I", data, place, start - place)
        return TosaModel(bytes(data))

    def as_source_of(self, compiled: Program) -> Program:
        """The compiled program, with this model's inputs and outputs in place of its own."""
        main = compiled.graphs[0]
        used = self._inputs_kept_as(compiled.inputs)
        if _sizes(used) != _sizes(compiled.inputs) or _sizes(self.outputs) != _sizes(compiled.outputs):
            raise Error("the inputs and outputs of the compiled file are not those of the TOSA model")
        described = dict(zip((*main.inputs, *main.outputs), (*used, *self.outputs), strict=True))
        tensors = [described.get(index, tensor) for index, tensor in enumerate(compiled.tensors)]
        tensors += [tensor for tensor in self.inputs if tensor not in used]
        still_assumed = tuple(text for text in compiled.assumptions if text != GUESSED_TYPES)
        return replace(
            compiled,
            graphs=(replace(main, inputs=tuple(map(tensors.index, self.inputs))), *compiled.graphs[1:]),
            tensors=tuple(tensors),
            assumptions=(*still_assumed, _VARIABLES) if self.variables else still_assumed,
            tosa_source=self.data,
        )

    def _inputs_kept_as(self, kept: Sequence[Tensor]) -> list[Tensor]:
        """Vela keeps the inputs in order, less those that it finds unread, as when a kernel meets only padding."""
        if len(kept) >= len(self.inputs):
            return self.inputs
        needed = self._needed()
        candidates = [tensor for tensor in self.inputs if tensor.name in needed]
        earliest = _first_of_sizes(candidates, kept)
        latest = _first_of_sizes(candidates[::-1], kept[::-1])[::-1]
        if len(earliest) == len(kept) and earliest != latest:
            raise Error("Vela dropped an input that no result needs, and the sizes do not tell which; remove it")
        return earliest

    def _needed(self) -> set[str]:
        """The tensors on which an output or a variable depends."""
        ends = {tensor.name for tensor in (*self.outputs, *self.variables)}
        return ends.union(*(self.operators[index].inputs for index in self.behind(ends)))


def _sizes(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    """All that Vela's raw output keeps of their shapes and types."""
    return [(tensor.nbytes, tensor.dtype.itemsize) for tensor in tensors]


def _first_of_sizes(candidates: Sequence[Tensor], wanted: Sequence[Tensor]) -> list[Tensor]:
    """For each wanted tensor in turn, the next candidate of its size."""
    found: list[Tensor] = []
    for tensor in candidates:
        if _sizes([tensor]) == _sizes(wanted[len(found) :][:1]):
            found.append(tensor)
    return found


def _check_version(version: Table) -> None:
    major, minor = version.number(_Version.major), version.number(_Version.minor)
    if major != _MAJOR_VERSION:  # operators and types have other numbers there
        raise Error(f"it is a TOSA {major}.{minor} model, and Vela 5 reads only TOSA 1; export it again as TOSA 1.0")


def _operator(table: Table) -> Operator:
    number = table.number(_Operator.op, "I")
    return Operator(
        OPERATORS[number] if number < len(OPERATORS) else "",
        table.texts(_Operator.inputs),
        table.texts(_Operator.outputs),
        table.table(_Operator.attribute) if table.has(_Operator.attribute) else None,
        table.table(_Operator.location).text(0) if table.has(_Operator.location) else "",
    )


def _tensor(table: Table) -> Tensor:
    dtype = np.dtype(_DTYPES.get(table.number(_Tensor.type), "V1"))
    is_variable = bool(table.number(_Tensor.variable, "B"))
    return Tensor(table.text(_Tensor.name), table.numbers(_Tensor.shape), dtype, variable=is_variable)


def _shape(table: Table) -> Tensor:
    return Tensor(table.text(_Shape.name), (table.number(_Shape.rank, "I"),), np.dtype(np.int64))
