"""The performance monitor (PMU): its registers, and its counters as time passes."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from npudriver.isa import pmu
from npudriver.npus import Npu
from npusim.hw.pmu_events import NEVER_IN_A_RUN, clock_events, known_events, not_modelled
from npusim.npu.playback import Playback
from npusim.npu.register_file import WORD_BITS

OnUnmodelled = Callable[[str], object]  # takes a sentence that names what was asked for

# What a run adds to a counter whose count is not known. No run counts that much, so it passes for nothing real.
UNKNOWN = 0xFFFF_FFFF
_WORD = (1 << WORD_BITS) - 1
# Three sets of flags have a bit for each counter. One register sets bits and another clears them, and both read them.
_SETS = {"PMCNTENSET": "enabled", "PMOVSSET": "overflowed", "PMINTSET": "interrupting"}
_CLEARS = {"PMCNTENCLR": "enabled", "PMOVSCLR": "overflowed", "PMINTCLR": "interrupting"}
_FLAGS = _SETS | _CLEARS


class Address(NamedTuple):
    register: str
    number: int  # of the counter, or of the word in PMCCNTR


@dataclass(slots=True)
class _Counter:
    bit: int  # its mask among the flags
    modulus: int
    event: str
    selection: int = 0  # its PMEVTYPER or PMCCNTR_CFG
    value: int = 0
    is_marked: bool = False  # it has had UNKNOWN added in this run

    def load(self, value: int) -> None:
        self.value = value % self.modulus
        self.is_marked = False


@cache
def addresses_of(layout: pmu.Pmu) -> dict[int, Address]:
    """By offset."""
    words = {"PMCCNTR": 2, "PMEVCNTR": layout.counters, "PMEVTYPER": layout.counters}
    return {
        layout.offset(register, number): Address(register, number)
        for register in pmu.OFFSETS
        for number in range(words.get(register, 1))
    }


class Monitor:
    """As it is after a reset. Where a method takes a run, None means that the NPU is stopped."""

    def __init__(self, npu: Npu, on_unmodelled: OnUnmodelled) -> None:
        self.interrupt = False  # STATUS.pmu_irq
        self._npu = npu
        self._on_unmodelled = on_unmodelled
        self._layout = pmu.pmu_of(npu)
        self.addresses = addresses_of(self._layout)
        self._is_on = False
        self._flags = {"enabled": 0, "overflowed": 0, "interrupting": 0}
        self._axi_channel = 0
        self._events = [
            _Counter(1 << number, 1 << pmu.EVENT_COUNTER_WIDTH, "NO_EVENT") for number in range(self._layout.counters)
        ]
        self._cycles = _Counter(1 << pmu.CYCLE_COUNTER_BIT, 1 << pmu.CYCLE_COUNTER_WIDTH, "CYCLE")
        self._awaits_run = False  # the cycle counter's start event is still to come

    def read(self, offset: int) -> int:
        register, number = self.addresses[offset]
        if register in _FLAGS:
            return self._flags[_FLAGS[register]]
        match register:
            case "PMCR":
                return pmu.CONTROL.pack(enable=int(self._is_on), counters=len(self._events))
            case "PMCCNTR":
                return self._cycles.value >> WORD_BITS * number & _WORD
            case "PMCCNTR_CFG":
                return self._cycles.selection
            case "PMEVCNTR":
                return self._events[number].value
            case "PMEVTYPER":
                return self._events[number].selection
            case _:
                return self._axi_channel

    def write(self, offset: int, value: int) -> None:
        register, number = self.addresses[offset]
        if register in _FLAGS:
            self._change_flags(register, value)
            return
        match register:
            case "PMCR":
                self._control(value)
            case "PMCCNTR":
                shift = WORD_BITS * number
                self._cycles.load(self._cycles.value & ~(_WORD << shift) | value << shift)
            case "PMCCNTR_CFG":
                self._gate_cycles(value)
            case "PMEVCNTR":
                self._events[number].load(value)
            case "PMEVTYPER":
                self._select_event(self._events[number], value)
            case _:
                self._select_channel(value)

    def begin(self, run: Playback) -> None:
        for counter in (self._cycles, *self._events):
            counter.is_marked = False
        self.count(run, 0)

    def counted_in_a_run(self) -> list[str]:
        """The events that only a timed run can tell, of those that are being counted."""
        return [counter.event for counter in self._counting() if counter.event not in NEVER_IN_A_RUN]

    def count(self, run: Playback | None, cycles: int) -> None:
        """Counts what happens in the next `cycles`."""
        if run:
            self._awaits_run = False
        for counter in self._counting():
            gain = self._gain(counter, run, cycles)
            if gain is None:
                self._mark_unknown(counter)
                continue
            wraps, counter.value = divmod(counter.value + gain, counter.modulus)
            if wraps:
                self._flags["overflowed"] |= counter.bit
                self.interrupt |= bool(self._flags["interrupting"] & counter.bit)

    def cycles_to_interrupt(self, run: Playback | None, most: int) -> int:
        """How many cycles pass before an overflow raises the interrupt, or `most` if none does sooner."""
        if self.interrupt or not self._flags["interrupting"]:
            return most
        watched = [counter for counter in self._counting() if self._flags["interrupting"] & counter.bit]

        def overflows_in(cycles: int) -> bool:
            return any(each.value + (self._gain(each, run, cycles) or 0) >= each.modulus for each in watched)

        if not overflows_in(most):
            return most
        # Whatever counts at all wraps within the longest counter's period, and a range cannot be of any length.
        return bisect_left(range(min(most, self._cycles.modulus)), True, key=overflows_in)

    def _counting(self) -> Iterator[_Counter]:
        if self._is_on:
            enabled = self._flags["enabled"]
            yield from (counter for counter in (self._cycles, *self._events) if enabled & counter.bit)

    def _gain(self, counter: _Counter, run: Playback | None, cycles: int) -> int | None:
        if run:
            return run.gain(counter.event, cycles)
        if counter is self._cycles and self._awaits_run:
            return 0
        if counter.event not in self._layout.events:  # a filter or a gate that is not modelled may pass idle cycles
            return None
        if counter.event == "NPU_IDLE":
            return cycles
        return clock_events(self._npu).get(counter.event, 0) * cycles

    def _mark_unknown(self, counter: _Counter) -> None:
        """This is no count, so it sets no overflow flag, and never leaves a zero."""
        if not counter.is_marked:
            counter.load((counter.value + UNKNOWN) % counter.modulus or UNKNOWN)
            counter.is_marked = True

    def _change_flags(self, register: str, value: int) -> None:
        flags = self._flags
        pending = flags["overflowed"] & flags["interrupting"]
        if register in _SETS:
            existing = self._cycles.bit | (1 << len(self._events)) - 1
            flags[_SETS[register]] |= value & existing
        else:
            flags[_CLEARS[register]] &= ~value
        self.interrupt |= bool(flags["overflowed"] & flags["interrupting"] & ~pending)

    def _control(self, value: int) -> None:
        control = pmu.CONTROL.unpack(value)
        if control["mask"]:
            self._on_unmodelled("PMCR.mask, which makes the PMU obey OP_PMU_MASK, is not modelled")
        self._is_on = bool(control["enable"])
        if control["reset_events"]:
            for counter in self._events:
                counter.load(0)
        if control["reset_cycles"]:
            self._cycles.load(0)

    def _select_event(self, counter: _Counter, value: int) -> None:
        fields = pmu.EVENT_TYPE.unpack(value)
        event = self._layout.event_names.get(fields["event"], str(fields["event"]))
        if event not in known_events(self._npu):
            self._on_unmodelled(not_modelled(event, self._npu))
        elif fields["ports_left_out"]:
            event += " on some of its ports"
            self._on_unmodelled(f"PMU event {event} is not modelled")
        counter.event = event
        counter.selection = value & pmu.EVENT_TYPE.defined_bits
        counter.is_marked = False

    def _gate_cycles(self, value: int) -> None:
        """A start event of NO_EVENT lets the cycle counter run from the first, as it does after a reset."""
        gate = pmu.CYCLE_CONFIG.unpack(value)
        start = self._layout.event_names.get(gate["start_event"], gate["start_event"])
        stop = self._layout.event_names.get(gate["stop_event"], gate["stop_event"])
        if start in ("NO_EVENT", "CYCLE", "NPU_ACTIVE") and stop in ("NO_EVENT", "NPU_IDLE"):
            event = "NPU_ACTIVE" if stop == "NPU_IDLE" else "CYCLE"
        else:
            event = f"PMCCNTR_CFG from event {start} to event {stop}"
            self._on_unmodelled(f"{event} is not modelled")
        self._cycles.event = event
        self._cycles.selection = value & pmu.CYCLE_CONFIG.defined_bits
        self._awaits_run = start == "NPU_ACTIVE"

    def _select_channel(self, value: int) -> None:
        if pmu.AXI_CHANNEL.unpack(value)["filter"]:
            self._on_unmodelled("PMCAXI_CHAN.filter, which counts the traffic of one channel alone, is not modelled")
        self._axi_channel = value & pmu.AXI_CHANNEL.defined_bits
