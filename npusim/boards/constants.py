"""The form of an entry in the tables of `parameters.py`: a constant with its meaning, unit, values and sources."""

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, NamedTuple

from npudriver.errors import Error
from npudriver.npus import NPUS, Npu

FAMILIES = tuple(dict.fromkeys(npu.family.name for npu in NPUS.values()))


class Unit(NamedTuple):
    """With the values that a user may give."""

    name: str
    least: float = 1
    most: int = 10_000
    is_whole: bool = True
    is_power_of_two: bool = False

    def checked(self, key: str, value: float) -> float:
        has_fraction = value != int(value)
        if not self.least <= value <= self.most or (self.is_whole and has_fraction):
            kind = "whole number" if self.is_whole else "number"
            raise Error(f"{key} must be a {kind} from {self.least} to {self.most:,} ({self.name}), not {value:g}")
        if self.is_power_of_two and int(value).bit_count() != 1:
            raise Error(f"{key} must be a power of two, not {value:g}")
        return int(value) if self.is_whole else value


class Value(NamedTuple):
    """A constant's value in one family."""

    number: float | Mapping[int, float]  # by the NPU's MACs, if it depends on them
    source: str

    def on(self, npu: Npu) -> float:
        return self.number[npu.macs] if isinstance(self.number, Mapping) else self.number


class Constant(NamedTuple):
    meaning: str
    unit: Unit
    shared: Value | None  # for each family that has none of its own
    own: Mapping[str, Value]  # by family

    def value_in(self, family: str) -> Value | None:
        """None if the family has no such thing."""
        return self.own.get(family, self.shared)

    def on(self, npu: Npu) -> float:
        value = self.value_in(npu.family.name)
        return value.on(npu) if value else 0


def constant(meaning: str, unit: Unit, shared: Value | None = None, **own: Value) -> Any:
    """Declares a field of a table. The keywords are families, and in one that has no value the constant is 0."""
    assert own.keys() <= set(FAMILIES)
    return field(metadata={"constant": Constant(meaning, unit, shared, own)})


def constants_of(table: Any) -> dict[str, Constant]:
    return {each.name: each.metadata["constant"] for each in fields(table)}
