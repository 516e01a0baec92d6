"""Where each region lies on the bus: at which address, behind which ports, and in which memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from npudriver.driver import AxiLimits, Pointer
from npudriver.errors import Fault
from npudriver.isa.registers import REGIONS
from npudriver.npus import Npu
from npusim.boards.board import BoardMemory
from npusim.boards.system import PORTS
from npusim.hw.memory.ports import ports_of
from npusim.hw.memory.state import COMMAND_REGION, NO_MEMORY


@dataclass(frozen=True)
class Routing:
    """What the driver programmed, and where that leads."""

    stream: Pointer
    bases: Mapping[int, Pointer]  # by region
    limits: Mapping[str, AxiLimits]  # by kind of port
    memories: Mapping[Pointer, BoardMemory] = field(default_factory=dict)  # none unless the system is a board

    @property
    def distinct_memories(self) -> list[BoardMemory]:
        return list(dict.fromkeys(self.memories.values()))


def set_up_regions(states: np.ndarray, used: np.ndarray, npu: Npu, routing: Routing) -> None:
    """Fills in the `state.REGION` record of each region whose number is among the `used`."""
    pointers = {**routing.bases, COMMAND_REGION: routing.stream}
    for number in np.flatnonzero(np.bincount(used)).tolist():
        if number not in pointers:
            raise Fault(f"region {number} of {REGIONS} is not mapped", "bus_abort")
        base = pointers[number]
        ports = ports_of(npu, base.port)
        memory = routing.memories.get(base)
        region = states[number]
        region["base"] = base.address
        region["longest_burst"] = routing.limits[base.port].burst_bytes
        region["port_kind"] = PORTS.index(base.port)
        region["first_port"] = ports.start
        region["port_count"] = len(ports)
        region["memory"] = routing.distinct_memories.index(memory) if memory else NO_MEMORY
