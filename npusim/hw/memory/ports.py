"""The NPU's AXI ports, set up from the memory system behind them and the limits that the driver programmed."""

from collections.abc import Mapping, Sequence

import numpy as np

from npudriver.driver import AxiLimits
from npudriver.npus import Npu
from npusim.boards.board import BoardMemory
from npusim.boards.parameters import Parameters
from npusim.boards.system import PORTS, System, shares_cap
from npusim.hw.memory.state import READ, WRITE


def ports_of(npu: Npu, kind: str) -> range:
    """The numbers of the ports of one kind. The SRAM ports come first."""
    first = 0 if kind == "sram" else npu.ports("sram")
    return range(first, first + npu.ports(kind))


def set_up_ports(
    states: np.ndarray, npu: Npu, parameters: Parameters, system: System, limits: Mapping[str, AxiLimits]
) -> None:
    """Fills in the `state.PORT` record of each port."""
    for kind in PORTS:
        memory = system.port(kind)
        on_the_way = memory.path_latency + parameters.bus_latency
        numbers = ports_of(npu, kind)
        for number in numbers:
            port = states[number]
            port["throttled_by"] = numbers.start if shares_cap(kind) else number

            throttle = port["throttle"]
            throttle["period"] = memory.period
            throttle["pulse_on"] = memory.pulse_on
            throttle["cap"] = memory.bandwidth_cap

            reads = port["sides"][READ]
            reads["latency"] = memory.read_latency + on_the_way
            reads["most_outstanding"] = _tighter(limits[kind].reads, memory.max_reads)

            writes = port["sides"][WRITE]
            writes["latency"] = memory.write_latency + on_the_way
            writes["most_outstanding"] = _tighter(limits[kind].writes, memory.max_writes)


def set_up_memories(states: np.ndarray, memories: Sequence[BoardMemory], clock: float) -> None:
    """Fills in the `state.MEMORY` record of each, for an NPU with that clock."""
    for state, memory in zip(states, memories, strict=False):
        state["transfer_bits"] = memory.width
        state["transfer_cycles"] = clock / memory.transfers_per_second
        state["overhead"] = clock * memory.overhead
        state["latency"] = clock * memory.latency


def _tighter(of_npu: int, of_memory: int) -> int:
    """Of two limits on outstanding bursts. A memory with 0 has none."""
    return min(of_npu, of_memory) if of_memory else of_npu
