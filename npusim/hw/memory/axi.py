"""The AXI ports, a burst at a time: arbitration, outstanding limits, latency, pulses and the bandwidth cap.

Bursts are too many to be simpy events, so this loop is compiled. It runs ahead only as far as the next simpy
event, or the end of the next transfer, so that nothing it does ever has to be undone.
"""

from typing import Any

import numpy as np

from npusim.support.jit import kernel

Record = Any  # one element of a structured array; Numba gives its fields as attributes
NEVER = 1 << 60
RING = 1024  # bursts that a port or a channel can track, and so the largest read buffer in beats
HASH_GRANULE_BITS = 8


def _record(*names: str, **others: type) -> np.dtype:
    return np.dtype([*((name, np.int64) for name in names), *others.items()], align=True)


PATTERN = _record(
    *("region", "address", "length", "inner", "inner_stride", "middle", "middle_stride", "outer", "outer_stride"),
    *("task", "ends_transfer", "longest_burst", "buffer_beats", "cycles_per_kib"),
    *("first_port", "port_count", "beats", "bursts", "start", "end"),  # filled in by the bus
)
CHANNEL = _record(
    *("is_write", "is_paced", "most_in_flight", "most_beats_in_flight"),
    *("requested", "issued", "drain_requested", "drained", "drain_start"),
    *("pattern", "run", "run_offset"),  # the address generator's position
    *("burst_bytes", "burst_beats", "burst_port"),  # the next burst; no bytes until it is worked out
    *("ready", "last_turn", "held_beats", "oldest", "undrained", "newest"),
    cycles_per_byte=np.float64,
    drain_clock=np.float64,
)
BURST = _record("arrival", "freed", "beats", "bytes", "cycles_per_kib", "ends_transfer")
# One direction of one port. `budget_lane` holds the bandwidth budget, which reads and writes share.
LANE = _record(
    *("latency", "limit", "pulse_on", "period", "cap", "budget_lane", "bus_bytes"),
    *("address_free", "data_free", "bursts", "budget_period", "budget_used"),
)


@kernel
def _next_burst(channel: Record, pattern: Record, bus_bytes: int) -> None:
    rest, inner = divmod(channel.run, pattern.inner)
    outer, middle = divmod(rest, pattern.middle)
    address = pattern.address + channel.run_offset + inner * pattern.inner_stride
    address += middle * pattern.middle_stride + outer * pattern.outer_stride
    boundary = pattern.longest_burst
    size = min(pattern.length - channel.run_offset, boundary - (address & (boundary - 1)))
    channel.burst_bytes = size
    channel.burst_beats = ((address & (bus_bytes - 1)) + size + bus_bytes - 1) // bus_bytes
    # The real hash is set on pins and is not published. This one spreads any stride over the ports.
    folded = address >> HASH_GRANULE_BITS
    for shift in (16, 8, 4, 2):
        folded ^= folded >> shift
    port = folded & 3 if pattern.port_count == 4 else (folded ^ folded >> 1) & (pattern.port_count - 1)
    channel.burst_port = pattern.first_port + port


@kernel
def _has_room(channel: Record, bursts: np.ndarray, capacity: int, internal_latency: int) -> bool:
    """Reclaims as much of the read buffer as the next burst needs."""
    if 0 < channel.most_in_flight <= channel.newest:
        oldest = bursts[(channel.newest - channel.most_in_flight) % RING]
        channel.ready = max(channel.ready, oldest.arrival + internal_latency)
    if channel.most_beats_in_flight:
        beats = channel.burst_beats
        for earlier in range(channel.newest - 1, max(channel.newest - RING, -1), -1):
            beats += bursts[earlier % RING].beats
            if beats > channel.most_beats_in_flight:
                channel.ready = max(channel.ready, bursts[earlier % RING].arrival + internal_latency)
                break
    while channel.held_beats and channel.held_beats + channel.burst_beats > capacity:
        if channel.oldest == channel.undrained:
            return False
        burst = bursts[channel.oldest % RING]
        channel.ready = max(channel.ready, burst.freed)
        channel.held_beats -= burst.beats
        channel.oldest += 1
    return True


@kernel
def _earliest(lane: Record, budget: Record, completions: np.ndarray, time: int) -> int:
    """When the lane can next take an address."""
    time = max(time, lane.address_free)
    if lane.bursts >= lane.limit:
        time = max(time, completions[(lane.bursts - lane.limit) % RING])
    if lane.period:
        if lane.cap:  # a period whose budget has been replaced is over
            time = max(time, budget.budget_period * lane.period)
        period, phase = divmod(time, lane.period)
        spent = lane.cap and period == budget.budget_period and budget.budget_used >= lane.cap
        if spent or phase >= lane.pulse_on:
            time = (period + 1) * lane.period
    return time


@kernel
def _transact(lane: Record, budget: Record, completions: np.ndarray, time: int, beats: int, is_write: int) -> int:
    """Returns when the last beat arrives, or the write's response."""
    if lane.period:
        if budget.budget_period != time // lane.period:
            budget.budget_period, budget.budget_used = time // lane.period, 0
        budget.budget_used += beats  # the cap admits whole bursts, so it can overshoot
    lane.address_free = time + 1
    lane.data_free = max(lane.data_free, time if is_write else time + lane.latency) + beats
    done = lane.data_free + (lane.latency if is_write else 0)
    completions[lane.bursts % RING] = done
    lane.bursts += 1
    return done


@kernel
def _step_generator(channel: Record, pattern: Record) -> bool:
    """Moves past the burst that was issued. True if that was the last of its transfer."""
    channel.run_offset += channel.burst_bytes
    channel.burst_bytes = 0
    if channel.run_offset < pattern.length:
        return False
    channel.run, channel.run_offset = channel.run + 1, 0
    if channel.run < pattern.inner * pattern.middle * pattern.outer:
        return False
    channel.pattern, channel.run = channel.pattern + 1, 0
    channel.issued += pattern.ends_transfer
    return pattern.ends_transfer != 0


@kernel
def _drain(channel: Record, bursts: np.ndarray, internal_latency: int) -> int:
    """The consumer takes what it can from the buffer. Returns when that finishes a transfer, or else NEVER."""
    while channel.undrained < channel.newest and (not channel.is_paced or channel.drained < channel.drain_requested):
        burst = bursts[channel.undrained % RING]
        begin = max(channel.drain_clock, channel.drain_start, burst.arrival + internal_latency - burst.beats)
        pace = max(channel.cycles_per_byte, burst.cycles_per_kib / 1024)
        channel.drain_clock = max(begin + burst.bytes * pace, burst.arrival + internal_latency)
        burst.freed = np.ceil(channel.drain_clock - 1e-6)
        channel.undrained += 1
        if burst.ends_transfer:
            channel.drained += 1
            return burst.freed
    return NEVER


@kernel
def advance(
    channels: np.ndarray,
    patterns: np.ndarray,
    buffers: np.ndarray,
    lanes: np.ndarray,
    completions: np.ndarray,
    internal_latency: int,
    now: int,
    horizon: int,
) -> tuple[int, int, int, int]:
    """Issues bursts up to `horizon`.

    Returns a channel, the time at which its oldest transfer ends and the time at which that one's last data
    crosses the port, as soon as those are known. Otherwise the channel is -1.
    The last value is when there will be more to do.
    """
    for index in range(len(channels)):
        end = _drain(channels[index], buffers[index], internal_latency)
        if end != NEVER:
            return index, end, end, 0
    turn = 0
    for index in range(len(channels)):
        turn = max(turn, channels[index].last_turn)
    while True:
        winner, earliest = -1, NEVER
        for index in range(len(channels)):
            channel = channels[index]
            if channel.issued == channel.requested:
                continue
            pattern = patterns[channel.pattern]
            if not channel.burst_bytes:
                _next_burst(channel, pattern, lanes[0].bus_bytes)
            if not _has_room(channel, buffers[index], pattern.buffer_beats, internal_latency):
                continue
            lane = 2 * channel.burst_port + channel.is_write
            budget = lanes[lanes[lane].budget_lane]
            time = _earliest(lanes[lane], budget, completions[lane], max(now, channel.ready))
            if time < earliest or (time == earliest and channel.last_turn < channels[winner].last_turn):
                winner, earliest = index, time
        if winner < 0 or earliest > horizon:
            return -1, 0, 0, earliest
        channel, turn = channels[winner], turn + 1
        pattern, burst = patterns[channel.pattern], buffers[winner, channel.newest % RING]
        lane = 2 * channel.burst_port + channel.is_write
        budget, beats = lanes[lanes[lane].budget_lane], channel.burst_beats
        burst.arrival = _transact(lanes[lane], budget, completions[lane], earliest, beats, channel.is_write)
        burst.beats, burst.bytes, burst.cycles_per_kib = beats, channel.burst_bytes, pattern.cycles_per_kib
        if not pattern.bursts:
            pattern.start = earliest
        pattern.beats, pattern.bursts = pattern.beats + beats, pattern.bursts + 1
        pattern.end = max(pattern.end, burst.arrival)
        burst.ends_transfer = _step_generator(channel, pattern)
        channel.ready, channel.last_turn = earliest + 1, turn
        channel.held_beats, channel.newest = channel.held_beats + beats, channel.newest + 1
        end = _drain(channel, buffers[winner], internal_latency)
        if end != NEVER:
            return winner, end, lanes[lane].data_free, 0
