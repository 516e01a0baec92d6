"""The NPU's DMA controller: it joins the units' channels to the ports, and their bursts to simulated time."""

from typing import TypeVar

import numpy as np
from simpy.events import Event

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.boards.system import PORTS, System
from npusim.hw.engine.clock import END_OF_TIME, Clock
from npusim.hw.memory import axi
from npusim.hw.memory.channels import Channel, CopyReadChannel, FreeChannel, OfmChannel, PacedChannel, Requests
from npusim.hw.memory.ports import ports_of, set_up_memories, set_up_ports
from npusim.hw.memory.routing import Routing, routed
from npusim.hw.memory.transfers import TransferTable
from npusim.hw.timeline import CHANNELS, TRAFFIC
from npusim.support.jit import bound

SomeChannel = TypeVar("SomeChannel", bound=Channel)


class Bus:
    def __init__(
        self, clock: Clock, npu: Npu, parameters: Parameters, table: TransferTable, system: System, routing: Routing
    ) -> None:
        self._clock = clock
        self._npu = npu
        self._table = table

        # What `axi` works on.
        self._patterns = routed(table.patterns, npu, routing)
        self._state = np.zeros(1, axi.BUS)
        (self._channel_states,) = self._state["channels"]
        (port_states,) = self._state["ports"]
        (memory_states,) = self._state["memories"]
        _set_up_channels(self._channel_states, parameters)
        set_up_ports(port_states, npu, parameters, system, routing.limits)
        set_up_memories(memory_states, routing.distinct_memories, system.clock)

        # What the units use.
        self._requests = Requests(self._channel_states)
        self._channels: dict[int, Channel] = {}
        self.command = self._connect("command", PacedChannel)
        self.ifm = self._connect("ifm", PacedChannel)
        self.weight = self._connect("weight", PacedChannel)
        self.scale = self._connect("scale", PacedChannel)
        self.stream = self._connect("stream", PacedChannel)
        self.dma_read = self._connect("dma_read", CopyReadChannel)
        self.ofm = self._connect("ofm", OfmChannel, is_write=True)
        self.dma_write = self._connect("dma_write", FreeChannel, is_write=True)

    def _connect(self, name: str, kind: type[SomeChannel], is_write: bool = False) -> SomeChannel:
        index = CHANNELS.index(name)
        own = self._table.by_channel[name]
        state = self._channel_states[index]
        state["is_write"] = is_write
        state["is_paced"] = kind is PacedChannel
        state["pattern"] = own.start
        last_patterns = own.start + np.flatnonzero(self._patterns["ends_transfer"][own])
        channel = kind(self._clock, self._requests, index, last_patterns.tolist())
        self._channels[index] = channel
        return channel

    def run_until(self, finished: Event) -> None:
        """Takes bursts and the units' events in the order of time. Returns early if nothing more can happen."""
        clock = self._clock
        requests = self._requests
        exchange = np.zeros(axi.TIMES, np.int64)
        advance = bound(axi.advance, self._state, self._patterns, exchange)
        times = exchange.data  # which gives plain numbers, and faster than the array does
        while finished.callbacks is not None:  # `not finished.processed`, without the cost of a call
            if requests.due <= clock.next_cycle:
                times[axi.NOW] = clock.cycle
                times[axi.HORIZON] = clock.next_cycle
                channel = advance()
                requests.due = times[axi.DUE]
                if channel != axi.NO_CHANNEL:
                    self._channels[channel].end_oldest(times[axi.END], times[axi.SENT])
            elif clock.next_cycle < END_OF_TIME:
                clock.step()
            else:
                return

    def traffic(self) -> np.ndarray:
        """A TRAFFIC record for each pattern, once the run is over."""
        traffic = np.zeros(len(self._patterns), TRAFFIC)
        for field in ("step", "start", "end", "beats", "bursts"):
            traffic[field] = self._patterns[field]
        for index, kind in enumerate(PORTS):
            is_behind = self._patterns["first_port"] == ports_of(self._npu, kind).start
            traffic["port"][is_behind] = index
        for index, name in enumerate(CHANNELS):
            own = self._table.by_channel[name]
            traffic["channel"][own] = index
            traffic["is_write"][own] = self._channel_states["is_write"][index]
        return traffic

    def memory_use(self) -> np.ndarray:
        """For each of those records, its `memory` and the cycles for which it `held` that."""
        return self._patterns[["memory", "held"]]


def _set_up_channels(states: np.ndarray, parameters: Parameters) -> None:
    """Gives the `axi.CHANNEL` records the constants of the NPU."""
    states["bus_bytes"] = parameters.bus_bytes
    states["return_latency"] = parameters.return_latency

    states[CHANNELS.index("ifm")]["most_bursts_in_flight"] = parameters.ifm_in_flight

    # A result's way through the output stage delays only the end of its write, since the next result follows it.
    states[CHANNELS.index("ofm")]["return_latency"] += parameters.output_latency

    if not parameters.scales_in_flight:  # or else the scales' patterns bring a limit in beats
        buffer_bytes = parameters.scale_buffer * parameters.bus_bytes
        states[CHANNELS.index("scale")]["most_bursts_in_flight"] = max(1, buffer_bytes // parameters.short_burst)
