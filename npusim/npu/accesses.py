"""Where steps read and write: whether the bus allows it, and at which bus addresses."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npudriver.driver import Pointer
from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.compute.memory import Memory
from npusim.ops.types import INTERNAL, Control, Span, Step, Work


class Footprint(NamedTuple):
    """Ranges of bus addresses, in order and apart."""

    touched: list[range]  # with the written ones, because a strided write must keep the bytes in its gaps
    written: list[range]


def check_accesses(steps: Iterable[Step], memory: Memory, bases: Mapping[int, Pointer], npu: Npu) -> None:
    """Raises the fault of the first step that leaves its region, or writes where it may not."""
    for work in _works(steps):
        try:
            for span in work.reads:
                memory.check(span, "a read")
            for span in work.writes:
                memory.check(span, "a write")
                if span.region != INTERNAL:
                    _check_writable(span.region, memory, bases[span.region], npu)
        except Fault as fault:
            raise fault.at(work.offset) from None


def check_writes(work: Work, memory: Memory, bases: Mapping[int, Pointer], npu: Npu) -> None:
    """Raises a fault if the step writes where it may not. An unmapped region is left to whoever computes the step."""
    try:
        for span in work.writes:
            if span.region != INTERNAL and span.region in memory.regions:
                _check_writable(span.region, memory, bases[span.region], npu)
    except Fault as fault:
        raise fault.at(work.offset) from None


def footprint(steps: Iterable[Step], bases: Mapping[int, Pointer]) -> Footprint:
    works = _works(steps)
    reads = [span for work in works for span in work.reads]
    writes = [span for work in works for span in work.writes]
    return Footprint(_bus_ranges(reads + writes, bases), _bus_ranges(writes, bases))


def _works(steps: Iterable[Step]) -> list[Work]:
    return [step for step in steps if not isinstance(step, Control)]


def _check_writable(region: int, memory: Memory, base: Pointer, npu: Npu) -> None:
    if base.port == "ext" and not npu.family.ext_writable:
        raise Fault(f"it writes to region {region}, behind the read-only ext port of {npu.name}", "bus_abort")
    if not memory.regions[region].flags.writeable:
        raise Fault(f"it writes to region {region}, which lies in read-only memory", "bus_abort")


def _bus_ranges(spans: Iterable[Span], bases: Mapping[int, Pointer]) -> list[range]:
    on_the_bus = [span for span in spans if span.length and span.region in bases]
    placed = sorted((bases[span.region].address + span.start, span.length) for span in on_the_bus)
    merged: list[range] = []
    for start, length in placed:
        if merged and start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, start + length))
        else:
            merged.append(range(start, start + length))
    return merged
