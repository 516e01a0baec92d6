"""Holds the base pointers that firmware gives against what the stream does with them. Hardware checks none of this."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from npudriver.errors import Fault
from npudriver.isa.registers import ALIGNMENT
from npusim.boards.placement import ROLE_WORDS
from npusim.firmware import corstone
from npusim.firmware.models import Stream
from npusim.firmware.symbols import Symbols
from npusim.npu.records import Launch
from npusim.ops.footprint import steps_of
from npusim.ops.naming import label_steps
from npusim.ops.types import INTERNAL, Control, Span


class _Use(NamedTuple):
    layer: str
    offset: int  # of its command
    span: Span
    is_write: bool


class _Bound(NamedTuple):
    size: int  # from the base pointer
    reason: str


def pointer_problem(what: str, address: int, symbols: Symbols) -> str:
    """Why the NPU cannot use that address; empty if it can."""
    memory = corstone.memory_at(address)
    if memory is None:
        return f"{what} is at {address:#010x}, where the Corstone-300 has no memory"
    if memory.kind == "tcm":
        place = symbols.data_text(address)
        return (
            f"{what} is at {place}, in the {memory.name}, which the NPU cannot reach; link it into the SRAM or the DDR"
        )
    return misalignment(what, address, symbols)


def misalignment(what: str, address: int, symbols: Symbols) -> str:
    if address % ALIGNMENT == 0:
        return ""
    return (
        f"{what} is misaligned: {symbols.data_text(address)} is not a multiple of {ALIGNMENT}; "
        f"align it, or the model that holds it, to {ALIGNMENT} bytes"
    )


class Regions:
    """Those of one launch. `declared` has the sizes that the firmware told its driver, where those are known."""

    def __init__(self, stream: Stream, launch: Launch, declared: Sequence[int], symbols: Symbols) -> None:
        self._model, self._node = stream
        self._addresses = {number: base.address for number, base in launch.bases.items()}
        self._declared = dict(enumerate(declared))
        self._symbols = symbols
        steps = steps_of(self._model.program, self._node)
        labels = label_steps(steps, self._node.labels)
        self._uses = [
            _Use(labels[step.offset].full_name, step.offset, span, is_write)
            for step in steps
            if not isinstance(step, Control)
            for is_write, spans in ((False, step.reads), (True, step.writes))
            for span in spans
            if span.length and span.region != INTERNAL
        ]
        self.used = sorted({use.span.region for use in self._uses})
        memories = self._model.program.memories
        self._roles = {number: memories[place.memory].role for number, place in self._node.regions.items()}

    def require_reachable(self) -> None:
        """Raises the fault of the first operation that the bus would stop."""
        problems, memories = {}, {}
        for region in self.used:
            base = self._addresses[region]
            problems[region] = pointer_problem(f"the base pointer of {self._title(region)}", base, self._symbols)
            memories[region] = corstone.memory_at(base)
        for use in self._uses:
            region = use.span.region
            base, memory, problem = self._addresses[region], memories[region], problems[region]
            if memory and not problem:
                if not memory.holds(base, use.span.end):
                    room = memory.size - memory.offset_of(base)
                    problem = self._leaving(use, _Bound(room, f"the {memory.name} ends"))
                elif use.is_write and memory.kind == "flash":
                    place = self._symbols.data_text(base)
                    problem = f"it writes to {self._title(region)}, at {place}, which is in flash"
            if problem:
                raise Fault(problem, "bus_abort", use.offset, use.layer)

    def damage(self) -> Iterator[str]:
        """What goes wrong with no fault."""
        for region in self.used:
            bound = min(self._bounds(region), default=None)
            for use in self._uses_of(region):
                # A transfer is rounded up to whole beats, which does no harm in a read.
                slack = 0 if use.is_write else ALIGNMENT - 1
                if bound and use.span.end > bound.size + slack:
                    yield str(Fault(self._leaving(use, bound), offset=use.offset, operation=use.layer))
                    break
        yield from self._collisions()

    def _uses_of(self, region: int) -> list[_Use]:
        return [use for use in self._uses if use.span.region == region]

    def _bounds(self, region: int) -> Iterator[_Bound]:
        base = self._addresses[region]
        if (symbol := self._symbols.holding(base)) and not symbol.is_function:
            yield _Bound(self._symbols.room_after(base, symbol), f"'{symbol.name}' ends")
        if self._model.is_bare:
            if size := self._declared.get(region):
                yield _Bound(size, "the size that the driver was told ends")
        elif place := self._node.regions.get(region):
            size = self._model.program.memories[place.memory].size or 0
            yield _Bound(size - place.offset, "the size that the model declares ends")

    def _leaving(self, use: _Use, bound: _Bound) -> str:
        region = use.span.region
        base = self._addresses[region]
        first_outside = base + max(use.span.start, bound.size)
        needed = max(other.span.end for other in self._uses_of(region))
        return (
            f"it {'writes' if use.is_write else 'reads'} outside {self._title(region)}, "
            f"at {self._symbols.data_text(first_outside)}. The stream needs {needed:,} bytes from "
            f"{self._symbols.data_text(base)}, and {bound.reason} after {bound.size:,}"
        )

    def _collisions(self) -> Iterator[str]:
        """With no fast memory of its own, Arm's driver lets a model's fast memory lie on top of its arena."""
        written = {use.span.region for use in self._uses if use.is_write} & self._roles.keys()
        for first, second in combinations(sorted(written), 2):
            are_apart = self._roles[first] != self._roles[second] and not self._model.is_bare  # in the model's plan
            if are_apart and corstone.overlap(self._extent(first), self._extent(second)):
                yield (
                    f"{self._title(first)} and {self._title(second)} overlap, at "
                    f"{self._symbols.data_text(self._addresses[second])}, so the results are wrong. The model is "
                    "compiled for Dedicated_Sram: give the driver a fast memory, or compile for Shared_Sram"
                )

    def _extent(self, region: int) -> range:
        """The addresses from the first to the last that the stream uses."""
        spans, base = [use.span for use in self._uses_of(region)], self._addresses[region]
        return range(base + min(span.start for span in spans), base + max(span.end for span in spans))

    def _title(self, region: int) -> str:
        role = self._roles.get(region)
        return f"region {region} (the {ROLE_WORDS[role]})" if role else f"region {region}"
