"""The performance monitor's registers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from npudriver.isa.fields import Field, Layout, flag
from npudriver.isa.pmu_events import U55_EVENTS, U85_EVENTS
from npudriver.npus import Npu

CONTROL = Layout(
    "PMCR",
    (flag("enable", 0), flag("reset_events", 1), flag("reset_cycles", 2), flag("mask", 3), Field("counters", 11, 5)),
)
# Only the U85 has the fields that leave ports out, with a bit for each port of a kind.
CYCLE_CONFIG = Layout(
    "PMCCNTR_CFG",
    (
        Field("start_event", 0, 10),
        Field("start_ports_left_out", 12, 4),
        Field("stop_event", 16, 10),
        Field("stop_ports_left_out", 28, 4),
    ),
)
EVENT_TYPE = Layout("PMEVTYPER", (Field("event", 0, 10), Field("ports_left_out", 12, 4)))
AXI_CHANNEL = Layout("PMCAXI_CHAN", (Field("channel", 0, 4), Field("route", 8, 2), flag("filter", 10)))
CYCLE_COUNTER_BIT = 31  # in the registers that end in SET or CLR; bit n is event counter n
CYCLE_COUNTER_WIDTH = 48
EVENT_COUNTER_WIDTH = 32

OFFSETS = {
    "PMCR": 0x180,
    "PMCNTENSET": 0x184,
    "PMCNTENCLR": 0x188,
    "PMOVSSET": 0x18C,
    "PMOVSCLR": 0x190,
    "PMINTSET": 0x194,
    "PMINTCLR": 0x198,
    "PMCCNTR": 0x1A0,  # the high word follows
    "PMCCNTR_CFG": 0x1A8,
    "PMCAXI_CHAN": 0x1AC,
    "PMEVCNTR": 0x300,  # one for each counter
    "PMEVTYPER": 0x380,  # one for each counter
}


@dataclass(frozen=True, eq=False)
class Pmu:
    counters: int
    base: int
    events: Mapping[str, int]  # the hardware's number for each
    port_names: Mapping[str, str]  # as events spell each kind of port
    weight_stall: str  # the families name this event differently

    def offset(self, register: str, index: int = 0) -> int:
        return self.base + OFFSETS[register] + 4 * index

    @cached_property
    def event_names(self) -> dict[int, str]:
        return {number: name for name, number in self.events.items()}


_U55 = Pmu(4, 0, U55_EVENTS, {"sram": "AXI0", "ext": "AXI1"}, "MAC_STALLED_BY_WD")
_U85 = Pmu(8, 0x1000, U85_EVENTS, {"sram": "SRAM", "ext": "EXT"}, "MAC_STALLED_BY_W")


def pmu_of(npu: Npu) -> Pmu:
    return _U85 if npu.is_u85 else _U55
