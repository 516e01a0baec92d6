"""The DMA channels through which the units reach memory, joined to the ports of `axi`."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from simpy.events import Event

from npudriver.driver import AxiLimits, Pointer
from npudriver.errors import Fault
from npudriver.isa.registers import REGIONS
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.boards.system import PORTS, System
from npusim.hw.engine.clock import Clock, Link, Progress
from npusim.hw.memory import axi
from npusim.hw.memory.transfers import CHANNELS, COMMAND_REGION, PACED_CHANNELS, WRITE_CHANNELS
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.timeline import TRAFFIC
from npusim.support.jit import exactly


@dataclass(frozen=True)
class Routing:
    """What the driver programmed."""

    stream: Pointer
    bases: Mapping[int, Pointer]
    limits: Mapping[str, AxiLimits]


class Channel:
    """Carries out its transfers in the order of the schedule."""

    def __init__(self, bus: "Bus", index: int, last_patterns: list[int]) -> None:
        self._bus, self._clock, self._index, self._last_patterns = bus, bus.clock, index, iter(last_patterns)
        self.done = Progress(bus.clock, f"the {CHANNELS[index]} channel")
        self.sent = Progress(bus.clock, f"the {CHANNELS[index]} channel to send its data")
        self._counts_sent = CHANNELS[index] == "ofm"
        self._pending: deque[tuple[Event, Link | None, int, str, int, int]] = deque()

    def prefetch(self, transfers: int) -> None:
        """Lets a paced channel fill its buffer for that many more transfers."""
        if transfers:
            self._bus.requested[self._index] += transfers
            self._bus.next_burst = 0

    def transfer(self, step: int, early: int = 0) -> Event:
        """Starts the next transfer of a channel that is not paced. The event comes `early` cycles before its end."""
        self.prefetch(1)
        event = Event(self._clock)
        self._pending.append((event, self._clock.chain, step, "", 0, early))
        return event

    def consume(self, size: int, cycles: int, step: int, cause: str) -> Event:
        """Works for `cycles` while taking the next prefetched transfer, of `size` bytes, at an even pace."""
        bus, clock, index = self._bus, self._clock, self._index
        if not size:
            return clock.work(cycles, step, cause)
        bus.drain_requested[index] += 1
        bus.drain_start[index], bus.cycles_per_byte[index], bus.next_burst = clock.cycle, cycles / size, 0
        event = Event(clock)
        self._pending.append((event, clock.chain, step, cause, cycles, 0))
        return event

    def take(self, step: int) -> Event:
        """Takes the next prefetched transfer at the pace that the schedule gave it."""
        return self.consume(1, 0, step, "")

    def end_at(self, time: int, sent: int) -> None:
        event, before, step, cause, cycles, early = self._pending.popleft()
        clock, pattern = self._clock, next(self._last_patterns)
        if self._counts_sent:
            clock.finish(Event(clock), (before, sent, step, cause, cycles, pattern)).callbacks.append(self.sent.add)
        if early:
            time = max(time - early, clock.cycle)
        clock.finish(event, (before, time, step, cause, cycles, pattern))


class Bus:
    def __init__(self, clock: Clock, schedule: Schedule, system: System, routing: Routing) -> None:
        npu, parameters = schedule.npu, schedule.parameters
        self.clock, self.next_burst = clock, axi.NEVER
        self.patterns = _routed(schedule.patterns, npu, routing)
        state = np.zeros(len(CHANNELS), axi.CHANNEL)
        state["is_write"] = [name in WRITE_CHANNELS for name in CHANNELS]
        state["is_paced"] = [name in PACED_CHANNELS for name in CHANNELS]
        scale_bursts = parameters.scale_buffer * parameters.bus_bytes // parameters.short_burst
        state["most_in_flight"][CHANNELS.index("scale")] = 0 if parameters.scales_in_flight else max(1, scale_bursts)
        state["most_beats_in_flight"][CHANNELS.index("scale")] = parameters.scales_in_flight
        state["pattern"] = schedule.first_patterns[:-1]
        # Python indexes a memoryview faster than an array.
        self.requested, self.drain_requested = state["requested"].data, state["drain_requested"].data
        self.drain_start = state["drain_start"].data
        self.cycles_per_byte = cast("memoryview[float]", state["cycles_per_byte"].data)
        lanes = _lanes(npu, parameters, system, routing)
        buffers, completions = (
            np.zeros((len(CHANNELS), axi.RING), axi.BURST),
            np.zeros((len(lanes), axi.RING), np.int64),
        )
        self._state = (state, self.patterns, buffers, lanes, completions, parameters.return_latency)
        ends = np.flatnonzero(self.patterns["ends_transfer"])
        by_channel = np.split(ends, np.searchsorted(ends, schedule.first_patterns[1:-1]))
        self._channels = [Channel(self, index, last.tolist()) for index, last in enumerate(by_channel)]
        self._pattern_counts = np.diff(schedule.first_patterns)

    def channel(self, name: str) -> Channel:
        return self._channels[CHANNELS.index(name)]

    def traffic(self) -> np.ndarray:
        """A TRAFFIC record for each pattern."""
        traffic = np.zeros(len(self.patterns), TRAFFIC)
        for name in ("start", "end", "beats", "bursts"):
            traffic[name] = self.patterns[name]
        traffic["step"], traffic["port"] = self.patterns["task"], self.patterns["first_port"] > 0
        traffic["channel"] = np.repeat(np.arange(len(CHANNELS)), self._pattern_counts)
        traffic["is_write"] = self._state[0]["is_write"][traffic["channel"]]
        return traffic

    def run_until(self, finished: Event) -> None:
        """Interleaves bursts and simpy events. Returns early if nothing is left that could happen."""
        clock, queue, channels = self.clock, self.clock.queue, self._channels
        state, patterns, buffers, lanes, completions, latency = self._state
        advance, last = exactly(axi.advance, *self._state, 0, 0), axi.NEVER - 1
        while finished.callbacks is not None:
            horizon = queue[0][0] if queue else last
            if self.next_burst <= horizon:
                channel, time, sent, self.next_burst = advance(
                    state, patterns, buffers, lanes, completions, latency, clock.cycle, horizon
                )
                if channel >= 0:
                    channels[channel].end_at(time, sent)
            elif queue:
                clock.step()
            else:
                return


def shares_cap(kind: str) -> bool:
    """The external ports lead to one memory, so one cap holds them all. Each SRAM port has its own."""
    return kind == "ext"


def first_port(npu: Npu, kind: str) -> int:
    return 0 if kind == "sram" else npu.ports("sram")


def _routed(scheduled: np.ndarray, npu: Npu, routing: Routing) -> np.ndarray:
    """The patterns, with bus addresses and ports in place of regions."""
    patterns = scheduled.copy()
    pointers = {**routing.bases, COMMAND_REGION: routing.stream}
    for region in np.unique(patterns["region"]).tolist():
        if region not in pointers:
            raise Fault(f"region {region} of {REGIONS} is not mapped", "bus_abort")
        (address, kind), own = pointers[region], patterns["region"] == region
        patterns["address"][own] += address
        patterns["first_port"][own], patterns["port_count"][own] = first_port(npu, kind), npu.ports(kind)
        patterns["longest_burst"][own] = np.minimum(patterns["longest_burst"][own], routing.limits[kind].burst_bytes)
    return patterns


def _lanes(npu: Npu, parameters: Parameters, system: System, routing: Routing) -> np.ndarray:
    lanes = np.zeros(2 * sum(map(npu.ports, PORTS)), axi.LANE)
    lanes["bus_bytes"] = parameters.bus_bytes
    for kind in PORTS:
        port, limits, first = system.port(kind), routing.limits[kind], 2 * first_port(npu, kind)
        own = lanes[first : first + 2 * npu.ports(kind)]
        own["pulse_on"], own["period"], own["cap"] = port.pulse_on, port.period, port.bandwidth_cap
        own["budget_lane"] = first + np.arange(len(own)) // 2 * 2 * (not shares_cap(kind))
        added = port.path_latency + parameters.bus_latency
        own["latency"][0::2], own["latency"][1::2] = port.read_latency + added, port.write_latency + added
        own["limit"][0::2] = min(port.max_reads or limits.reads, limits.reads)
        own["limit"][1::2] = min(port.max_writes or limits.writes, limits.writes)
    return lanes
