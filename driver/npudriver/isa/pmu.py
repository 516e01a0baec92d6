"""The performance monitor: its registers and the hardware's event numbers."""

from dataclasses import dataclass
from functools import cache

from npudriver.isa.fields import Field, Layout, flag
from npudriver.npus import Npu

CONTROL = Layout(
    "PMCR",
    (flag("enable", 0), flag("reset_events", 1), flag("reset_cycles", 2), flag("mask", 3), Field("counters", 11, 5)),
)
CYCLE_CONFIG = Layout("PMCCNTR_CFG", (Field("start_event", 0, 10), Field("stop_event", 16, 10)))
EVENT_TYPE = Layout("PMEVTYPER", (Field("event", 0, 10),))
CYCLE_COUNTER_BIT = 31  # in PMCNTENSET and PMCNTENCLR; bit n is event counter n

_OFFSETS = {
    "PMCR": 0x180,
    "PMCNTENSET": 0x184,
    "PMCNTENCLR": 0x188,
    "PMCCNTR": 0x1A0,
    "PMCCNTR_CFG": 0x1A8,
    "PMEVCNTR": 0x300,
    "PMEVTYPER": 0x380,
}
_EVENTS = {
    "NO_EVENT": 0,
    "CYCLE": 17,
    "NPU_IDLE": 32,
    "CC_STALLED_ON_BLOCKDEP": 33,
    "NPU_ACTIVE": 35,
    "MAC_ACTIVE": 48,
    "MAC_STALLED_BY_ACC": 54,
    "MAC_STALLED_BY_IB": 55,
    "AO_ACTIVE": 64,
    "WD_ACTIVE": 80,
}
_PORT_EVENTS = {
    "RD_TRANS_ACCEPTED": 0,
    "RD_TRANS_COMPLETED": 1,
    "RD_DATA_BEAT_RECEIVED": 2,
    "WR_TRANS_ACCEPTED": 4,
    "WR_DATA_BEAT_WRITTEN": 7,
}
_PORT_EVENT_BASE = {"sram": 128, "ext": 384}


@dataclass(frozen=True)
class Pmu:
    counters: int
    base: int
    port_names: dict[str, str]
    weight_stall: str  # the families name this event differently

    def offset(self, register: str, index: int = 0) -> int:
        return self.base + _OFFSETS[register] + 4 * index

    @property
    def events(self) -> dict[str, int]:
        """The events that this project counts, by name."""
        ports = {
            f"{self.port_names[port]}_{event}": base + number
            for port, base in _PORT_EVENT_BASE.items()
            for event, number in _PORT_EVENTS.items()
        }
        return _EVENTS | {self.weight_stall: 53} | ports


@cache
def pmu_of(npu: Npu) -> Pmu:
    if npu.is_u85:
        return Pmu(8, 0x1000, {"sram": "SRAM", "ext": "EXT"}, "MAC_STALLED_BY_W")
    return Pmu(4, 0, {"sram": "AXI0", "ext": "AXI1"}, "MAC_STALLED_BY_WD")
