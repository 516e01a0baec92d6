"""Named bit fields, and the words that are made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from npudriver.errors import Error, choose


@dataclass(frozen=True)
class Field:
    name: str
    low_bit: int
    width: int
    meanings: Mapping[int, str] = field(default_factory=dict)
    signed: bool = False

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low_bit

    def extract(self, word: int) -> int | str:
        """The field's meaning where its value has one, otherwise the number."""
        value = (word >> self.low_bit) & ((1 << self.width) - 1)
        if self.signed and value >> (self.width - 1):
            value -= 1 << self.width
        return self.meanings.get(value, value)

    def insert(self, value: int | str) -> int:
        if isinstance(value, str):
            codes = {meaning: code for code, meaning in self.meanings.items()}
            value = codes[choose(value, codes, self.name)]
        if not (-(1 << (self.width - 1)) if self.signed else 0) <= value < 1 << self.width:
            raise Error(f"{self.name}={value} does not fit in {self.width} bits")
        return (value << self.low_bit) & self.mask


def choice(name: str, low_bit: int, width: int, *in_order: str, **numbered: int) -> Field:
    """A field whose values have meanings: the positional ones count from 0."""
    return Field(name, low_bit, width, dict(enumerate(in_order)) | {code: word for word, code in numbered.items()})


def flag(name: str, bit: int) -> Field:
    return Field(name, bit, 1)


@dataclass(frozen=True, eq=False)
class Layout:
    """A command's operand or a register."""

    name: str
    fields: tuple[Field, ...]

    @cached_property
    def defined_bits(self) -> int:
        bits = 0
        for part in self.fields:
            bits |= part.mask
        return bits

    def unpack(self, word: int) -> dict[str, Any]:
        return _unpacked(self, word).copy()

    def pack(self, **values: int | str) -> int:
        return _packed(self, *values.items())


# The driver reads and writes the same few words for each inference, and a stream repeats its own.
@lru_cache(maxsize=4096)
def _unpacked(layout: Layout, word: int) -> dict[str, Any]:
    return {part.name: part.extract(word) for part in layout.fields}


@lru_cache(maxsize=4096)
def _packed(layout: Layout, *values: tuple[str, int | str]) -> int:
    by_name = {part.name: part for part in layout.fields}
    word = 0
    for name, value in values:
        word |= (by_name.get(name) or by_name[choose(name, by_name, f"{layout.name} field")]).insert(value)
    return word
