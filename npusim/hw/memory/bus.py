"""The NPU's DMA controller: it joins the units' channels to the ports, and their bursts to simulated time."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from simpy.core import EmptySchedule
from simpy.events import Event

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.boards.system import System
from npusim.hw.engine.clock import Clock
from npusim.hw.memory import axi, state
from npusim.hw.memory.channels import Ends, FreeChannel, PacedChannel, Wires
from npusim.hw.memory.ports import set_up_memories, set_up_ports
from npusim.hw.memory.routing import Routing, set_up_regions
from npusim.hw.memory.transfers import TransferTable, longest_burst
from npusim.hw.timeline import CHANNELS, TRAFFIC
from npusim.support.jit import bound

_WRITERS = ("ofm", "dma_write")


class MemoryUse(NamedTuple):
    """For each pattern, on a board."""

    memory: np.ndarray  # in which it lies
    held: np.ndarray  # the cycles for which it kept that memory busy


class Bus:
    def __init__(
        self, clock: Clock, npu: Npu, parameters: Parameters, table: TransferTable, system: System, routing: Routing
    ) -> None:
        self._clock = clock
        self._table = table

        # What `axi` works on.
        self._state = np.zeros(1, state.BUS)
        (self._channel_states,) = self._state["channels"]
        (regions,) = self._state["regions"]
        (port_states,) = self._state["ports"]
        (memory_states,) = self._state["memories"]
        _set_up_channels(self._channel_states, parameters, table)
        set_up_regions(regions, table.regions, npu, routing)
        set_up_ports(port_states, npu, parameters, system, routing.limits)
        set_up_memories(memory_states, routing.distinct_memories, system.clock)

        # What it fills in, with a record for each pattern.
        self.traffic = _blank_traffic(table, regions)
        self.memory_use = MemoryUse(regions["memory"][table.regions], held=np.zeros(len(table.patterns)))

        # What the units use.
        self._wires = Wires(self._state, table.steps)
        self._lines: dict[int, PacedChannel | Ends] = {}
        self.command = self._paced("command")
        self.ifm = self._paced("ifm")
        self.weight = self._paced("weight")
        self.scale = self._paced("scale")
        self.stream = self._paced("stream")
        self.dma_read = self._free("dma_read")
        self.ofm = self._free("ofm")
        self.dma_write = self._free("dma_write")
        # A part of the output buffer is free once its data is sent, which is before memory answers.
        self.ofm_sent = self.ofm.ends_on(state.OFM_SENT, "the ofm channel to send its data")
        self._lines[state.OFM_SENT] = self.ofm_sent

    def _paced(self, name: str) -> PacedChannel:
        index = CHANNELS.index(name)
        self._channel_states["is_paced"][index] = True
        channel = self._lines[index] = PacedChannel(self._clock, self._wires, index)
        return channel

    def _free(self, name: str) -> FreeChannel:
        index = CHANNELS.index(name)
        channel = FreeChannel(self._clock, self._wires, index, name)
        self._lines[index] = channel.ended
        return channel

    def run_until(self, finished: Event) -> None:
        """Takes bursts and the units' events in the order of time. Returns early if nothing more can happen."""
        patterns = self._table.patterns
        agenda = np.empty(state.MOST_ENDS_A_PATTERN * len(patterns), state.END)
        arrays = (self._state, self._clock.shared, agenda, patterns, self.traffic, self.memory_use.held)
        advance = bound(axi.advance, *arrays)
        what_is_next = {line: each.report for line, each in self._lines.items()} | {state.CLOCK: self._clock.step}
        with suppress(EmptySchedule):
            while finished.callbacks is not None:  # `not finished.processed`, without the cost of a call
                what_is_next[advance()]()


def _set_up_channels(states: np.ndarray, parameters: Parameters, table: TransferTable) -> None:
    """Gives the `state.CHANNEL` records the constants of the NPU, and their first patterns."""
    states["is_write"] = [name in _WRITERS for name in CHANNELS]
    states["longest_burst"] = [longest_burst(name, parameters) for name in CHANNELS]
    states["pattern"] = [table.by_channel[name].start for name in CHANNELS]
    states["beat_bits"] = parameters.bus_bytes.bit_length() - 1
    states["return_latency"] = parameters.return_latency
    states["asked_pace"] = state.NOT_ASKED

    states[CHANNELS.index("ifm")]["most_bursts_in_flight"] = parameters.ifm_in_flight

    # A result's way through the output stage delays only the end of its write, since the next result follows it.
    states[CHANNELS.index("ofm")]["return_latency"] += parameters.output_latency

    if not parameters.scales_in_flight:  # or else the scales' patterns bring a limit in beats
        buffer_bytes = parameters.scale_buffer * parameters.bus_bytes
        states[CHANNELS.index("scale")]["most_bursts_in_flight"] = max(1, buffer_bytes // parameters.short_burst)


def _blank_traffic(table: TransferTable, regions: np.ndarray) -> np.ndarray:
    """TRAFFIC records with all that is known before the run."""
    traffic = np.zeros(len(table.patterns), TRAFFIC)
    traffic["step"] = table.steps
    traffic["port"] = regions["port_kind"][table.regions]
    for index, name in enumerate(CHANNELS):
        own = table.by_channel[name]
        traffic["channel"][own] = index
        traffic["is_write"][own] = name in _WRITERS
    return traffic
