"""The values of one ExecuTorch method, as tensors of the program and as arguments of calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from npudriver.dim_order import unless_usual
from npudriver.executorch import Argument, Items, Ref, Slot, Storage
from npudriver.formats.flatbuffer import Table
from npudriver.formats.pte_file import (
    SCALAR_FORMATS,
    UNKNOWN_DTYPE,
    Field,
    MissingData,
    Plan,
    PteFile,
    Value,
    array_of,
    dtype_of,
    number_in,
)
from npudriver.program import Quantization, Tensor


@dataclass
class Tensors:
    """Those of all the program's methods."""

    described: list[Tensor] = field(default_factory=list)
    storage: dict[int, Storage] = field(default_factory=dict)
    buffers: dict[tuple[str, int], int] = field(default_factory=dict)  # a number for each buffer of each method

    def add(self, tensor: Tensor, storage: Storage) -> int:
        self.described.append(tensor)
        self.storage[len(self.described) - 1] = storage
        return len(self.described) - 1

    def quantize(self, index: int, scale: object, zero_point: object) -> None:
        tensor = self.described[index]
        if isinstance(scale, int | float) and isinstance(zero_point, int) and tensor.dtype.kind in "iu":
            self.described[index] = replace(tensor, quantization=Quantization(scale, zero_point))


class Values:
    """A value is known by its position in the method's list."""

    def __init__(self, file: PteFile, method: str, tensors: Tensors) -> None:
        self._file, self._method, self._tensors = file, method, tensors
        self._values = file.plans[method].tables(Plan.values)
        self._indices: dict[int, int] = {}
        self.changing: set[int] = set()  # the numbers that instructions write
        self.missing: dict[int, str] = {}  # the tensors whose .ptd file is not here, with their names in it
        self.obstacle = ""

    def kind(self, value: int) -> Value:
        if value < 0:
            raise IndexError(value)
        return Value(self._values[value].number(0, "B"))

    def is_number(self, value: int) -> bool:
        return self.kind(value) in SCALAR_FORMATS

    def constant(self, value: int) -> Any:
        """A number or a text as the file has it. Anything else is None."""
        kind = self.kind(value)
        if kind == Value.string:
            return self._content(value).text(0)
        return number_in(self._content(value), SCALAR_FORMATS[kind]) if kind in SCALAR_FORMATS else None

    def index(self, value: int, name: str = "") -> int:
        """That of a tensor or a number among the program's tensors."""
        if value not in self._indices:
            read = self._number if self.is_number(value) else self._tensor
            self._indices[value] = read(value, name or f"value{value}")
        return self._indices[value]

    def join(self, alias: int, value: int) -> None:
        """From here on the two are one tensor."""
        self._indices[alias] = self.index(value)

    def tensors_among(self, values: Iterable[int]) -> tuple[int, ...]:
        return tuple(self.index(value) for value in values if self.kind(value) == Value.tensor)

    def argument(self, value: int) -> Argument:
        match kind := self.kind(value):
            case Value.ints:  # which lists values, and not the numbers themselves
                return Items("ints", tuple(map(self._item, self._content(value).numbers(0, "q"))))
            case Value.doubles:
                return Items("doubles", self._content(value).numbers(0, "d"))
            case Value.bools:
                return Items("bools", self._content(value).numbers(0, "?"))
            case Value.tensors | Value.optional_tensors:
                items = tuple(None if item < 0 else self._item(item) for item in self._content(value).numbers(0))
                return Items("tensors" if kind == Value.tensors else "optional_tensors", items)
        return self._item(value)

    def _item(self, value: int) -> Any:
        changes = self.kind(value) == Value.tensor or (value in self.changing and self.is_number(value))
        return Ref(self.index(value)) if changes else self.constant(value)

    def _content(self, value: int) -> Table:
        return self._values[value].table(1)

    def _number(self, value: int, name: str) -> int:
        number = np.array(self.constant(value))
        return self._tensors.add(Tensor(name, (), number.dtype), Storage(initial=number.tobytes(), is_scalar=True))

    def _tensor(self, value: int, name: str) -> int:
        if self.kind(value) != Value.tensor:
            raise TypeError(value)
        table = self._content(value)
        shape, order = table.numbers(Field.sizes), unless_usual(table.numbers(Field.dim_order, "B"))
        if min(shape, default=0) < 0 or len(order) not in (0, len(shape)):
            raise ValueError(shape)
        scalar_type = table.number(Field.type, "b")
        tensor = Tensor(name, shape, dtype_of(scalar_type), dim_order=order)
        storage = Storage(self._slot(table), order, is_dynamic=bool(table.number(Field.dynamism, "b")))
        if tensor.dtype == UNKNOWN_DTYPE:
            self.obstacle = f"'{name}' has ExecuTorch's type {scalar_type}, such as bfloat16, which is not modelled"
        try:
            data = self._file.tensor_data(table, tensor.nbytes)
        except MissingData as missing:
            self.missing[len(self._tensors.described)] = str(missing)
            data = None
        if data is not None:
            data = array_of(data, tensor.dtype, shape, order).tobytes()
        if storage.slot:
            return self._tensors.add(tensor, replace(storage, initial=data))
        return self._tensors.add(replace(tensor, data=data), storage)

    def _slot(self, table: Table) -> Slot | None:
        if not table.has(Field.allocation):
            return None
        buffer, low, high = (table.table(Field.allocation).number(slot, "I") for slot in range(3))
        buffers = self._tensors.buffers
        return Slot(buffers.setdefault((self._method, buffer), len(buffers)), high << 32 | low)
