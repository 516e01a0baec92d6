"""The AXI ports, a burst at a time: arbitration, outstanding limits, latency, pulses and the bandwidth cap.

A burst goes through these stages:

    1. `_cut_burst`       a channel's address generator cuts it from a pattern, and picks its port
    2. `_has_room`        it waits for room in the channel's read buffer,
    3. `_side_free`       for the port to have few enough bursts outstanding,
    4. `_throttle_open`   and for a pulse whose bandwidth cap is not used up
    5. `_arbitrate`       of the channels that could go first, the one whose last turn is longest ago wins
    6. `_transact`        the data crosses the port, and on a board it has its turn at a memory
    7. `_drain`           a unit takes the data from the buffer, which makes room

Bursts are too many to be SimPy events, so this loop is compiled, and works on the records of `state`. Once it knows
when a transfer ends, it puts that on its *agenda*. It runs ahead only as far as the next end that a unit waits for, or
the next event in the clock's queue, so nothing it does has to be undone.
"""

from typing import Any

import numpy as np

from npusim.hw.engine.clock import NEXT_CYCLE, NEXT_NUMBER, NUMBERED
from npusim.hw.memory.state import (
    CLOCK,
    NO_MEMORY,
    NOT_ASKED,
    NOW,
    OFM,
    OFM_SENT,
    PATTERN_NUMBER,
    RING,
    TRANSFER_NUMBER,
)
from npusim.support.jit import kernel

Record = Any  # one element of a structured array; Numba gives its fields as attributes

_NEVER = 1 << 60
_AT_ONCE = 0
_NO_CHANNEL = -1
_KIB = 1024
_HASH_GRANULE_BITS = 8  # 256 bytes go to one port
_ROUNDING_ERROR = 1e-6  # cycles; a sum of fractions that is this little above a whole number is that number


@kernel
def advance(
    state: np.ndarray,
    clock: np.ndarray,
    agenda: np.ndarray,
    patterns: np.ndarray,
    traffic: np.ndarray,
    held: np.ndarray,
) -> int:
    """Goes on to the next event that concerns a unit. Returns its line, or CLOCK if it is in the clock's queue.

    `state` holds one BUS record, and `clock` is `Clock.shared`. The `agenda` has END records, with the earliest last.
    For each of the `patterns`, it fills in a TRAFFIC record and the cycles for which a board's memory is `held`.
    """
    bus = state[0]
    for index in range(len(bus.channels)):  # catch up with what the units have asked for
        channel = bus.channels[index]
        if channel.asked_pace != NOT_ASKED:
            _start_taking(channel, bus.lines[index], bus.report[NOW])
        if _lacks_burst(channel) or _can_drain(channel):
            _keep_up(bus, index, clock, agenda, patterns)

    while True:
        winner, time = _arbitrate(bus, bus.report[NOW])
        while bus.ends and agenda[bus.ends - 1].cycle < time and _precedes_queue(agenda[bus.ends - 1], clock):
            bus.ends -= 1
            if _come_to(bus, agenda[bus.ends]):
                return agenda[bus.ends].line
        if time > clock[NEXT_CYCLE]:
            bus.report[NOW] = clock[NEXT_CYCLE]
            return CLOCK
        number = bus.channels[winner].pattern
        held[number] += _issue(bus, bus.channels[winner], patterns[number], traffic[number], time)
        _keep_up(bus, winner, clock, agenda, patterns)


@kernel
def _start_taking(channel: Record, line: Record, now: int) -> None:
    """A unit has asked for the data of the next transfer."""
    channel.drain_requested += 1
    channel.drain_start = now
    channel.cycles_per_byte = channel.asked_pace
    channel.asked_pace = NOT_ASKED
    line.awaited = channel.drain_requested


@kernel
def _keep_up(bus: Record, index: int, clock: np.ndarray, agenda: np.ndarray, patterns: np.ndarray) -> None:
    """Cuts a channel's next burst, and lets the unit take what it can. That may settle when transfers end."""
    channel = bus.channels[index]
    sent = bus.ports[channel.burst_port].sides[channel.is_write].data_free  # of the burst that went out last
    if _lacks_burst(channel):
        pattern = patterns[channel.pattern]
        _cut_burst(channel, pattern, bus.regions[pattern.region])

    while _can_drain(channel):
        burst = channel.bursts[_in_ring(channel.undrained)]
        pattern = patterns[burst.pattern]
        _drain(channel, burst, pattern.cycles_per_kib)
        if burst.ends_transfer:
            channel.last_end = max(burst.freed - pattern.spare_beats, channel.last_end, bus.report[NOW])
            if index == OFM:
                _put_on_agenda(bus, clock, agenda, sent, OFM_SENT, burst.pattern, channel.drained)
            _put_on_agenda(bus, clock, agenda, channel.last_end, index, burst.pattern, channel.drained)
            channel.drained += 1


@kernel
def _put_on_agenda(
    bus: Record, clock: np.ndarray, agenda: np.ndarray, cycle: int, line: int, pattern: int, transfer: int
) -> None:
    place = bus.ends
    while place and agenda[place - 1].cycle <= cycle:
        agenda[place] = agenda[place - 1]
        place -= 1
    end = agenda[place]
    end.cycle = cycle
    end.number = clock[NUMBERED]
    end.line = line
    end.pattern = pattern
    end.transfer = transfer
    bus.ends += 1
    clock[NUMBERED] += 1


@kernel
def _precedes_queue(end: Record, clock: np.ndarray) -> bool:
    return end.cycle < clock[NEXT_CYCLE] or (end.cycle == clock[NEXT_CYCLE] and end.number < clock[NEXT_NUMBER])


@kernel
def _come_to(bus: Record, end: Record) -> bool:
    """Moves the time on to an end, and counts it. True if someone waits for it."""
    bus.report[NOW] = end.cycle
    bus.report[PATTERN_NUMBER] = end.pattern
    bus.report[TRANSFER_NUMBER] = end.transfer
    line = bus.lines[end.line]
    line.ended += 1
    return line.ended == line.awaited


@kernel
def _issue(bus: Record, channel: Record, pattern: Record, traffic: Record, time: int) -> float:
    """The channel's next burst goes out. Returns the cycles for which it holds a board's memory."""
    bus.turns += 1
    channel.last_turn = bus.turns
    port = bus.ports[channel.burst_port]
    _use_cap(bus.ports[port.throttled_by].throttle, time, channel.burst_beats)

    held = 0.0
    served = _AT_ONCE
    if channel.burst_memory != NO_MEMORY:
        memory = bus.memories[channel.burst_memory]
        held = _holding_time(memory, channel.burst_beats << channel.beat_bits)
        served = _serve(memory, time, held)
    arrival = _transact(port.sides[channel.is_write], time, channel.burst_beats, channel.is_write, served)
    _note_burst(channel, pattern, traffic, time, arrival)
    return held


@kernel
def _in_ring(number: int) -> int:
    return _offset_in(number, RING)


@kernel
def _lacks_burst(channel: Record) -> bool:
    return channel.issued < channel.requested and not channel.burst_bytes


@kernel
def _cut_burst(channel: Record, pattern: Record, region: Record) -> None:
    """Works out the channel's next burst: the rest of the run, up to the next multiple of the longest burst."""
    address = region.base + pattern.address + channel.run_offset
    address += channel.inner * pattern.inner_stride
    address += channel.middle * pattern.middle_stride
    address += channel.outer * pattern.outer_stride

    longest = min(channel.longest_burst, region.longest_burst)
    channel.burst_bytes = min(pattern.length - channel.run_offset, longest - _offset_in(address, longest))
    last_address = address + channel.burst_bytes - 1
    channel.burst_beats = (last_address >> channel.beat_bits) - (address >> channel.beat_bits) + 1
    channel.burst_port = region.first_port + _hashed_port(address, region.port_count)
    channel.burst_memory = region.memory
    channel.buffer_beats = pattern.buffer_beats
    _limit_in_flight(channel, pattern.most_beats_in_flight)


@kernel
def _offset_in(address: int, power_of_two: int) -> int:
    return address & (power_of_two - 1)


@kernel
def _hashed_port(address: int, port_count: int) -> int:
    """Which of 1, 2 or 4 ports. The real hash is set on pins and is not published; this one spreads any stride."""
    folded = address >> _HASH_GRANULE_BITS
    for shift in (16, 8, 4, 2):  # the two lowest bits become the exclusive or of all pairs of bits
        folded ^= folded >> shift
    if port_count < 4:
        folded ^= folded >> 1
    return _offset_in(folded, port_count)


@kernel
def _limit_in_flight(channel: Record, most_beats: int) -> None:
    """Holds the next burst until so many earlier ones are back that it is within the channel's own limits."""
    if 0 < channel.most_bursts_in_flight <= channel.issued_bursts:
        blocking = channel.bursts[_in_ring(channel.issued_bursts - channel.most_bursts_in_flight)]
        channel.ready = max(channel.ready, blocking.arrival + channel.return_latency)
    if most_beats:
        beats = channel.burst_beats
        remembered = min(channel.issued_bursts, RING - 1)
        for age in range(1, remembered + 1):
            earlier = channel.bursts[_in_ring(channel.issued_bursts - age)]
            beats += earlier.beats
            if beats > most_beats:
                channel.ready = max(channel.ready, earlier.arrival + channel.return_latency)
                break


@kernel
def _has_room(channel: Record) -> bool:
    """Takes back as much of the read buffer as the next burst needs, and holds the burst until that is free.

    False if that room is filled with data for which no unit has asked yet.
    """
    while channel.held_beats and channel.held_beats + channel.burst_beats > channel.buffer_beats:
        if channel.oldest == channel.undrained:
            return False
        oldest = channel.bursts[_in_ring(channel.oldest)]
        channel.ready = max(channel.ready, oldest.freed)
        channel.held_beats -= oldest.beats
        channel.oldest += 1
    return True


@kernel
def _side_free(side: Record, time: int) -> int:
    """The first cycle from `time` on in which the side can take an address."""
    time = max(time, side.address_free)
    if side.issued_bursts >= side.most_outstanding:
        blocking = side.issued_bursts - side.most_outstanding
        time = max(time, side.completions[_in_ring(blocking)])
    return time


@kernel
def _throttle_open(throttle: Record, time: int) -> int:
    """The first cycle from `time` on in which the throttle lets an address pass."""
    if not throttle.period:
        return time
    if throttle.cap:  # an earlier period is over, since its count of beats has been replaced
        time = max(time, throttle.period_start)
    start = _period_start(throttle, time)
    is_spent = start == throttle.period_start and 0 < throttle.cap <= throttle.used_beats
    if is_spent or time >= start + throttle.pulse_on:
        return start + throttle.period
    return time


@kernel
def _period_start(throttle: Record, time: int) -> int:
    """Of the period that holds `time`."""
    if throttle.period_start <= time < throttle.period_start + throttle.period:  # it mostly is, and division is slow
        return throttle.period_start
    return time - time % throttle.period


@kernel
def _arbitrate(bus: Record, now: int) -> tuple[int, int]:
    """The channel whose burst goes next, and when. _NO_CHANNEL and _NEVER if no channel has one that can go."""
    winner = _NO_CHANNEL
    earliest = _NEVER
    for index in range(len(bus.channels)):
        channel = bus.channels[index]
        if channel.issued == channel.requested or not _has_room(channel):
            continue
        port = bus.ports[channel.burst_port]
        time = max(now, channel.ready)
        time = _side_free(port.sides[channel.is_write], time)
        time = _throttle_open(bus.ports[port.throttled_by].throttle, time)
        if time < earliest or (time == earliest and channel.last_turn < bus.channels[winner].last_turn):
            winner = index
            earliest = time
    return winner, earliest


@kernel
def _use_cap(throttle: Record, time: int, beats: int) -> None:
    """The cap admits whole bursts, so it can overshoot."""
    if not throttle.period:
        return
    start = _period_start(throttle, time)
    if start != throttle.period_start:
        throttle.period_start = start
        throttle.used_beats = 0
    throttle.used_beats += beats


@kernel
def _holding_time(memory: Record, nbytes: int) -> float:
    transfers = (8 * nbytes + memory.transfer_bits - 1) // memory.transfer_bits
    return memory.overhead + transfers * memory.transfer_cycles


@kernel
def _serve(memory: Record, time: int, held: float) -> int:
    """The memory takes the burst that goes out at `time` after all earlier ones. Returns when its answer is back."""
    memory.free = max(memory.free, time) + held
    return int(np.ceil(memory.free + memory.latency - _ROUNDING_ERROR))


@kernel
def _transact(side: Record, time: int, beats: int, is_write: int, served: int) -> int:
    """Sends a burst's address at `time`. Returns when its last beat arrives, or the write's response.

    The port's own latency comes on top of the time at which a board's memory has `served` the burst.
    """
    side.address_free = time + 1
    if is_write:  # the data goes first, and the latency follows
        side.data_free = max(side.data_free, time) + beats
        done = max(side.data_free, served) + side.latency
    else:
        side.data_free = max(max(side.data_free, time + side.latency) + beats, served + side.latency)
        done = side.data_free
    side.completions[_in_ring(side.issued_bursts)] = done
    side.issued_bursts += 1
    return done


@kernel
def _note_burst(channel: Record, pattern: Record, traffic: Record, time: int, arrival: int) -> None:
    """Enters the burst that went out at `time` in its pattern's totals and its channel's buffer."""
    if not traffic.bursts:
        traffic.start = time
    traffic.end = max(traffic.end, arrival)
    traffic.beats += channel.burst_beats
    traffic.bursts += 1

    burst = channel.bursts[_in_ring(channel.issued_bursts)]
    burst.bytes = channel.burst_bytes
    burst.beats = channel.burst_beats
    burst.pattern = channel.pattern
    burst.arrival = arrival
    burst.ends_transfer = _move_generator(channel, pattern)

    channel.issued_bursts += 1
    channel.held_beats += burst.beats
    channel.ready = time + 1


@kernel
def _move_generator(channel: Record, pattern: Record) -> bool:
    """Moves the address generator past the burst that went out. True if that was the last of its transfer."""
    channel.run_offset += channel.burst_bytes
    channel.burst_bytes = 0
    if channel.run_offset < pattern.length:
        return False

    channel.run_offset = 0
    channel.inner += 1
    if channel.inner < pattern.inner:
        return False

    channel.inner = 0
    channel.middle += 1
    if channel.middle < pattern.middle:
        return False

    channel.middle = 0
    channel.outer += 1
    if channel.outer < pattern.outer:
        return False

    channel.outer = 0
    channel.pattern += 1
    if not pattern.ends_transfer:
        return False
    channel.issued += 1
    return True


@kernel
def _can_drain(channel: Record) -> bool:
    is_wanted = not channel.is_paced or channel.drained < channel.drain_requested
    return is_wanted and channel.undrained < channel.issued_bursts


@kernel
def _drain(channel: Record, burst: Record, cycles_per_kib: int) -> None:
    """The unit takes the next burst from the buffer, at its own pace or the pattern's, whichever is slower."""
    channel.undrained += 1
    last_beat = burst.arrival + channel.return_latency
    first_beat = last_beat - burst.beats
    begin = max(channel.drain_clock, channel.drain_start, first_beat)
    cycles_per_byte = max(channel.cycles_per_byte, cycles_per_kib / _KIB)
    channel.drain_clock = max(begin + burst.bytes * cycles_per_byte, last_beat)
    burst.freed = np.ceil(channel.drain_clock - _ROUNDING_ERROR)
