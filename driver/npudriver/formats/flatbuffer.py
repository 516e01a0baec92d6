"""Fields of a FlatBuffers table by slot number, for formats whose generated readers come only with huge packages."""

import struct
from typing import Any

import flatbuffers

# What a reader meets when an offset or an index in a file leads nowhere.
DAMAGE = (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError)


class Table:
    """An absent field reads as zero or empty. `kind` is a format character of `struct`."""

    def __init__(self, data: bytes, reference: int = 0) -> None:
        self._data = data
        self._table = flatbuffers.Table(data, reference + struct.unpack_from("<I", data, reference)[0])

    def number(self, slot: int, kind: str = "i") -> Any:
        offset = self._offset(slot)
        return struct.unpack_from(f"<{kind}", self._data, self._table.Pos + offset)[0] if offset else 0

    def numbers(self, slot: int, kind: str = "i") -> tuple[int, ...]:
        start, length = self._vector(slot)
        return struct.unpack_from(f"<{length}{kind}", self._data, start)

    def blob(self, slot: int) -> bytes:
        start, length = self._vector(slot)
        return struct.unpack_from(f"{length}s", self._data, start)[0]

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def texts(self, slot: int) -> list[str]:
        return [self._table.String(reference).decode(errors="replace") for reference in self._references(slot)]

    def has(self, slot: int) -> bool:
        return bool(self._offset(slot))

    def place(self, slot: int) -> int:
        """Where in the data the field lies."""
        if not self.has(slot):
            raise KeyError(slot)
        return self._table.Pos + self._offset(slot)

    def table(self, slot: int) -> "Table":
        return Table(self._data, self.place(slot))

    def tables(self, slot: int) -> list["Table"]:
        return [Table(self._data, reference) for reference in self._references(slot)]

    def _offset(self, slot: int) -> int:
        return self._table.Offset(4 + 2 * slot)

    def _vector(self, slot: int) -> tuple[int, int]:
        offset = self._offset(slot)
        return (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)

    def _references(self, slot: int) -> range:
        start, length = self._vector(slot)
        if start + 4 * length > len(self._data):
            raise IndexError(slot)
        return range(start, start + 4 * length, 4)
