"""Which of the PMU's events the model can know, and why it cannot know the others."""

import re
from functools import cache
from typing import NamedTuple

from npudriver.isa.pmu import pmu_of
from npudriver.npus import Npu
from npusim.boards.system import PORTS


class Traffic(NamedTuple):
    """What an event counts among the TRAFFIC records."""

    port: int
    is_write: bool
    field: str


# The events of a port that count its traffic. Every burst that is accepted in a run also completes in it.
_TRAFFIC_FIELDS = {
    "RD_TRANS_ACCEPTED": "bursts",
    "RD_TRANS_COMPLETED": "bursts",
    "RD_DATA_BEAT_RECEIVED": "beats",
    "WR_TRANS_ACCEPTED": "bursts",
    "WR_TRANS_COMPLETED_M": "bursts",
    "WR_TRANS_COMPLETED_S": "bursts",
    "WR_DATA_BEAT_WRITTEN": "beats",
}
# These are truly zero, timed or not. The model's RAMs make no errors.
NEVER_IN_A_RUN = frozenset(
    {"NO_EVENT", "NPU_IDLE", "ECC_DMA", "ECC_SB0", "ECC_SB1"}
    | {"ECC_MAC_IB", "ECC_MAC_AB", "ECC_AO_CB", "ECC_AO_OB", "ECC_AO_LUT"}
)
# Patterns of the events that the model cannot know, each with the reason. The first that matches holds.
UNKNOWN_EVENTS = {
    "CC_STALLED_ON_SHRAM_RECONFIG": "that wait is not told apart from a wait for a full buffer",
    "MAC_DPU_ACTIVE|MAC_STALLED_BY_INT_.*": "the MAC array is timed a block at a time, and not inside",
    "AO_STALLED_BY_.*CB": "a chain is timed as one operation, with no buffer between its members",
    "AO_STALLED_BY_BS.*": "a wait for scales is not told apart from a wait for operands",
    "WD_(STALLED|PARSE|TRANS).*": "the weight decoder is timed by its rate, and not stage by stage",
    "AXI_LATENCY_.*": "no record is kept of single bursts",
    ".*_(REQ_STALLED|BEAT_STALLED|STALL_LIMIT)": "no record is kept of how long a port held a burst back, or why",
}
ONE_OF_SEVERAL_PORTS = "the hash that spreads addresses over the ports of a kind is not published"
NO_SUCH_PORT = "this NPU has no such port"
_NUMBERED_PORT = re.compile(r"(SRAM|EXT)(\d)_")  # the U85 counts each port alone, as well as each kind


def why_unknown(event: str, npu: Npu) -> str | None:
    """None for an event that the model counts."""
    if event not in pmu_of(npu).events:
        return f"an {npu.name} has no such event"
    for pattern, reason in UNKNOWN_EVENTS.items():
        if re.fullmatch(pattern, event):
            return reason
    if numbered := _NUMBERED_PORT.match(event):
        ports = npu.ports(numbered[1].lower())
        if int(numbered[2]) >= ports:
            return NO_SUCH_PORT
        if ports > 1 and not event.endswith("ENABLED_CYCLES"):
            return ONE_OF_SEVERAL_PORTS
    return None


def not_modelled(event: str, npu: Npu) -> str:
    return f"PMU event {event} is not modelled: {why_unknown(event, npu)}"


@cache
def known_events(npu: Npu) -> tuple[str, ...]:
    """In the order of their numbers."""
    numbers = pmu_of(npu).events
    return tuple(sorted((event for event in numbers if why_unknown(event, npu) is None), key=numbers.__getitem__))


@cache
def clock_events(npu: Npu) -> dict[str, int]:
    """The events that happen in every cycle, running or stopped, and how often. Ports run on the NPU's clock."""
    rates = {event: 1 for event in known_events(npu) if event == "CYCLE" or event.endswith("_ENABLED_CYCLES")}
    for kind, name in pmu_of(npu).port_names.items():
        rates[f"{name}_ENABLED_CYCLES"] = npu.ports(kind)
    return rates


@cache
def traffic_events(npu: Npu) -> dict[str, Traffic]:
    known = known_events(npu)
    events = {}
    for kind, name in pmu_of(npu).port_names.items():
        for suffix, field in _TRAFFIC_FIELDS.items():
            for event in (f"{name}_{suffix}", f"{name}0_{suffix}"):  # a kind's only port has all of its traffic
                if event in known:
                    events[event] = Traffic(PORTS.index(kind), suffix.startswith("WR"), field)
    return events
