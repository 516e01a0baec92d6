"""The kernels that each runtime has, and the instructions in one trip of each of their loops."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.work import Trips

OPTIMISED, REFERENCE = "optimised", "reference"
COPY = "copy"  # the kernel of the operators that at most copy their bytes
_DIVISIONS = "divisions"
_CALL = "call"  # what a kernel does once, whatever its operands
_TABLES = Path(__file__).with_name("instructions")


class Kernel(NamedTuple):
    kind: str  # OPTIMISED or REFERENCE
    per_trip: Mapping[str, float]
    divisions_per_trip: Mapping[str, float]  # where they were counted, and the law does not give them

    def instructions(self, trips: Trips) -> float:
        return _total(self.per_trip, trips)

    def divisions(self, trips: Trips) -> int:
        return round(_total(self.divisions_per_trip, trips))


def _total(per_trip: Mapping[str, float], trips: Trips) -> float:
    return sum(count * (1 if loop == _CALL else trips[loop]) for loop, count in per_trip.items())


@cache
def kernels_of(instruction_set: InstructionSet) -> dict[str, Kernel]:
    """By the operator's name and the variant, as in "CONV_2D pointwise int8"."""
    return _read(_TABLES / f"{instruction_set}.toml")


@cache
def executorch_kernels_of(instruction_set: InstructionSet) -> dict[str, Kernel]:
    """By the kernel's name and the variant if it has any, as in "aten::add.out float32"."""
    return _read(_TABLES / "executorch" / f"{instruction_set}.toml")


def _read(path: Path) -> dict[str, Kernel]:
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    divisions = tables.get(_DIVISIONS, {})
    return {
        name: Kernel(kind, loops, divisions.get(name, {}))
        for kind in (OPTIMISED, REFERENCE)
        for name, loops in tables.get(kind, {}).items()
    }
