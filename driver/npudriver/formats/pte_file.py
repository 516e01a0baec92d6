"""The tables of a .pte file, and the data that lies after them or in .ptd files beside it."""

import struct
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npudriver.dim_order import from_stored, unless_usual
from npudriver.errors import Error
from npudriver.executorch import DataFile, Scalar
from npudriver.formats.flatbuffer import DAMAGE, Table

# The slots of each table's fields in ExecuTorch's schema, and the members of its two unions.
Root = IntEnum("Root", "version plans constants inline segments constant_offsets mutable named_data", start=0)
Plan = IntEnum("Plan", "name meta values inputs outputs chains operators delegates buffer_sizes", start=0)
Field = IntEnum("Field", "type offset sizes dim_order grad buffer allocation layout dynamism extra", start=0)
Extra = IntEnum("Extra", "mutable_segment name location", start=0)
Delegate = IntEnum("Delegate", "backend processed specs", start=0)
Value = IntEnum("Value", "null int bool double tensor string ints doubles bools tensors optional_tensors")
Instruction = IntEnum("Instruction", "kernel delegate move jump free")
CHAIN_INSTRUCTIONS = 2
SCALAR_FORMATS = {Value.int: "q", Value.bool: "?", Value.double: "d"}

# By the number of ExecuTorch's ScalarType. NumPy lacks the others, such as bfloat16.
DTYPES = {0: "u1", 1: "i1", 2: "i2", 3: "i4", 4: "i8", 5: "f2", 6: "f4", 7: "f8", 11: "?", 27: "u2", 28: "u4", 29: "u8"}
UNKNOWN_DTYPE = np.dtype("V1")

_SCHEMA_VERSION = 0
_EXTENDED_HEADER = struct.Struct("<8x4s4x8xQ")  # magic, and where the segments start
_PTD_HEADER = struct.Struct("<32xQ")  # where the segments start
_PTD_SEGMENTS, _PTD_NAMED_DATA = 1, 2
_Entry = IntEnum("_Entry", "key segment layout", start=0)
_Layout = IntEnum("_Layout", "type sizes dim_order", start=0)


class _Stored(NamedTuple):
    """An entry of a .ptd file."""

    data: bytes
    layout: str  # empty unless it is a tensor


def newer_schema(what: str, found: object, known: object) -> Error:
    return Error(f"its {what} is {found}, so it has a newer schema than the {known} that npusim reads; upgrade npusim")


def dtype_of(scalar_type: int) -> np.dtype:
    return np.dtype(DTYPES.get(scalar_type, UNKNOWN_DTYPE))


def number_in(table: Table, kind: str) -> Scalar:
    """That of an Int, a Bool or a Double. One that is 0 is left out of the file, and keeps its type all the same."""
    return np.array(table.number(0, kind), kind).item()


def array_of(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: tuple[int, ...]) -> np.ndarray:
    """A tensor that `data` starts with, in PyTorch's shape."""
    count = int(np.prod(shape))
    return from_stored(np.frombuffer(data, dtype, count), shape, unless_usual(order))


class PteFile:
    """`beside` is called only if the program has data outside its file."""

    def __init__(self, data: bytes, beside: Callable[[], list[DataFile]]) -> None:
        self.root = Table(data)
        if (version := self.root.number(Root.version, "I")) > _SCHEMA_VERSION:
            raise newer_schema("schema version", version, f"version {_SCHEMA_VERSION}")
        magic, base = _EXTENDED_HEADER.unpack_from(data)
        tables = self.root.tables(Root.segments)
        self._segments = [_segment(data, base, table) if magic.startswith(b"eh") else b"" for table in tables]
        self._named = {item.text(0): self._segments[item.number(1)] for item in self.root.tables(Root.named_data)}
        self._beside = beside
        self.used_files: dict[str, None] = {}  # the names of the .ptd files that gave data
        self.plans = {plan.text(Plan.name): plan for plan in self.root.tables(Root.plans)}

    def delegate_data(self, delegate: Table) -> bytes:
        processed = delegate.table(Delegate.processed)
        in_segment, index = processed.number(0, "b"), processed.number(1)
        return self._segments[index] if in_segment else self.root.tables(Root.inline)[index].blob(0)

    def tensor_data(self, tensor: Table, nbytes: int) -> bytes | None:
        """What the tensor starts with, or None. It raises MissingData if that is in a .ptd file that is not here."""
        extra = tensor.table(Field.extra) if tensor.has(Field.extra) else None
        if extra and extra.number(Extra.location, "b"):
            layout = _layout_text(tensor, Field.type, Field.sizes, Field.dim_order)
            if (data := self.named(extra.text(Extra.name), layout)) is None:
                raise MissingData(extra.text(Extra.name))
            return data
        buffer = tensor.number(Field.buffer, "I")
        if not buffer:
            return None
        if tensor.has(Field.allocation):
            offsets = self.root.tables(Root.mutable)[extra.number(Extra.mutable_segment, "Q") if extra else 0]
        elif self._inline_constants:
            return self._inline_constants[buffer].blob(0)[:nbytes]
        else:
            offsets = self.root.table(Root.constant_offsets)
        start = offsets.numbers(1, "Q")[buffer]
        return self._segments[offsets.number(0)][start : start + nbytes]

    def named(self, key: str, layout: str = "") -> bytes | None:
        if key in self._named:
            return self._named[key]
        holders = {name: entries[key] for name, entries in self._external.items() if key in entries}
        if len(set(holders.values())) > 1:
            raise Error(f"{' and '.join(holders)} give '{key}' different data; keep only its own .ptd files beside it")
        for name, stored in holders.items():
            if layout and stored.layout not in ("", layout):
                raise Error(f"{name} is another program's: its '{key}' is {stored.layout}, and not {layout}")
        self.used_files |= dict.fromkeys(holders)
        return next((stored.data for stored in holders.values()), None)

    @cached_property
    def _inline_constants(self) -> list[Table]:
        return self.root.tables(Root.constants)

    @cached_property
    def _external(self) -> dict[str, Mapping[str, _Stored]]:
        return {file.name: dict(_entries_of(file)) for file in self._beside()}


class MissingData(Exception):
    """Its argument is the tensor's name."""


def _segment(data: bytes, base: int, segment: Table) -> bytes:
    offset, size = segment.number(0, "Q"), segment.number(1, "Q")
    return struct.unpack_from(f"{size}s", data, base + offset)[0] if size else b""


def _layout_text(table: Table, *slots: int) -> str:
    """`slots` are those of its type, its sizes and its order."""
    kind, sizes, order = slots
    unusual = unless_usual(table.numbers(order, "B"))
    text = f"{dtype_of(table.number(kind, 'b'))} {list(table.numbers(sizes))}"
    return f"{text} in the order {list(unusual)}" if unusual else text


def _entries_of(file: DataFile) -> Iterator[tuple[str, _Stored]]:
    try:
        root, (base,) = Table(file.data), _PTD_HEADER.unpack_from(file.data)
        segments = root.tables(_PTD_SEGMENTS)
        for entry in root.tables(_PTD_NAMED_DATA):
            data = _segment(file.data, base, segments[entry.number(_Entry.segment)])
            layout = _layout_text(entry.table(_Entry.layout), *_Layout) if entry.has(_Entry.layout) else ""
            yield entry.text(_Entry.key), _Stored(data, layout)
    except DAMAGE:
        raise Error(f"{file.name}, which lies beside it, is truncated or damaged") from None
