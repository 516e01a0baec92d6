"""The AXI ports, a burst at a time: arbitration, outstanding limits, latency, pulses and the bandwidth cap.

A burst goes through these stages:

    1. `_cut_burst`       a channel's address generator cuts it from a pattern, and picks its port
    2. `_has_room`        it waits for room in the channel's read buffer,
    3. `_side_free`       for the port to have few enough bursts outstanding,
    4. `_throttle_open`   and for a pulse whose bandwidth cap is not used up
    5. `_arbitrate`       of the channels that could go first, the one whose last turn is longest ago wins
    6. `_transact`        the data crosses the port, and on a board it has its turn at a memory
    7. `_drain`           a unit takes the data from the buffer, which makes room

Bursts are too many to be SimPy events, so this loop is compiled, and its state is in arrays of records. It runs
ahead only as far as the next SimPy event, or the end of the next transfer, so nothing it does has to be undone.
"""

from typing import Any

import numpy as np

from npudriver.npus import NPUS
from npusim.hw.timeline import CHANNELS
from npusim.support.jit import kernel

Record = Any  # one element of a structured array; Numba gives its fields as attributes

NEVER = 1 << 60
AT_ONCE = 0
NO_CHANNEL = -1
NO_MEMORY = -1  # the ports alone make the delays
READ = 0  # the sides of a port, as `is_write` numbers them
WRITE = 1
RING = 1024  # bursts that a side or a channel remembers, and so the largest read buffer in beats
_KIB = 1024
_HASH_GRANULE_BITS = 8  # 256 bytes go to one port
_ROUNDING_ERROR = 1e-6  # cycles; a sum of fractions that is this little above a whole number is that number


def _record(*counts: str, **others: Any) -> np.dtype:
    """Whole numbers, and then fields of other types."""
    return np.dtype([*((name, np.int64) for name in counts), *others.items()], align=True)


# A pattern of addresses. The schedule gives these fields, of which the first nine are a `patterns.Pattern`.
SCHEDULED_FIELDS = (
    "region",
    "address",
    "length",
    "inner",
    "inner_stride",
    "middle",
    "middle_stride",
    "outer",
    "outer_stride",
    "step",
    "ends_transfer",  # a transfer is one pattern or several
    "longest_burst",  # bytes, a power of two; no burst crosses a multiple of it
    "buffer_beats",  # the size of the channel's read buffer
    "most_beats_in_flight",  # 0 for no limit but that size
    "cycles_per_kib",  # the pace of whoever takes the data
)
PATTERN = _record(
    *SCHEDULED_FIELDS,
    # The ports that lead to its region.
    "first_port",
    "port_count",
    "memory",  # of the board, in which its region lies
    # What became of it.
    "beats",
    "bursts",
    "start",
    "end",
    held=np.float64,  # the cycles for which it kept that memory busy
)

# A burst that a channel has issued.
BURST = _record(
    "bytes",
    "beats",
    "cycles_per_kib",
    "ends_transfer",
    "arrival",  # the cycle of its last beat, or of a write's response
    "freed",  # the cycle at which it has left the read buffer
)

CHANNEL = _record(
    # What it is.
    "is_write",
    "is_paced",  # its data stays in the buffer until a unit asks for it
    "bus_bytes",
    "return_latency",  # from the port back to the channel
    "most_bursts_in_flight",  # 0 for no limit
    # Counts of transfers.
    "requested",  # it may issue these
    "issued",  # all their bursts have gone out
    "drain_requested",  # a unit has asked for their data
    "drained",  # their end is known
    # The position of its address generator.
    "pattern",
    "inner",  # the counters of the pattern's three loops
    "middle",
    "outer",
    "run_offset",  # bytes into the run
    # The burst that is next.
    "burst_bytes",  # 0 until it is cut
    "burst_beats",
    "burst_port",
    "ready",  # the first cycle at which the channel could issue it
    "last_turn",  # the bus's count of turns when the channel last won one
    # The read buffer. Bursts are numbered as they are issued, and oldest <= undrained <= issued_bursts.
    "buffer_beats",  # its size, as the pattern gives it
    "held_beats",
    "oldest",  # the first burst whose room has not been taken back
    "undrained",  # the first that has not been taken by a unit
    "issued_bursts",
    # The unit that takes the data.
    "drain_start",  # the cycle at which it asked
    cycles_per_byte=np.float64,  # its pace
    drain_clock=np.float64,  # the time at which it has taken all the drained bursts
    bursts=(BURST, RING),  # by number, modulo RING
)

# One direction of one port.
SIDE = _record(
    # What it is.
    "latency",
    "most_outstanding",  # bursts
    # Its state.
    "address_free",  # the first cycle at which it can take another address
    "data_free",  # the cycle at which the last data so far has crossed
    "issued_bursts",
    completions=(np.int64, RING),  # the cycle at which each burst ends, by number, modulo RING
)

# The pulses and the bandwidth cap of a timing adapter. Periods follow each other from the start of the run.
THROTTLE = _record(
    # What it is.
    "period",  # cycles; 0 for neither pulses nor a cap
    "pulse_on",  # addresses pass in this many cycles at the start of each period
    "cap",  # beats a period, reads and writes together; 0 for none
    # Its state.
    "period_start",  # of the period in which the last burst passed
    "used_beats",  # in that period
)

PORT = _record(
    "throttled_by",  # the port whose throttle it obeys: itself, or another with which it shares a cap
    throttle=THROTTLE,
    sides=(SIDE, len((READ, WRITE))),
)

# One of a board's memories. It serves one burst at a time. Its times are NPU cycles, and need not be whole.
MEMORY = _record(
    # What it is.
    "transfer_bits",
    transfer_cycles=np.float64,
    overhead=np.float64,  # for which each burst holds it besides its transfers
    latency=np.float64,
    # Its state.
    free=np.float64,  # the time at which it has served all bursts so far
)

_MOST_MEMORIES = 3  # for the constants, the arena and the fast memory
_MOST_PORTS = max(npu.ports("sram") + npu.ports("ext") for npu in NPUS.values())
# Everything above but the patterns. Passing an array to a kernel costs a count of references, and a record does not.
BUS = _record(
    "turns",  # how many bursts have gone out
    channels=(CHANNEL, len(CHANNELS)),
    ports=(PORT, _MOST_PORTS),
    memories=(MEMORY, _MOST_MEMORIES),
)

# The places in the array of cycles through which `advance` and its caller speak.
NOW = 0
HORIZON = 1
END = 2  # of a transfer
SENT = 3  # its last data crosses the port, which only a write needs
DUE = 4  # there is more to do
TIMES = 5


@kernel
def advance(state: np.ndarray, patterns: np.ndarray, times: np.ndarray) -> int:
    """Issues bursts from NOW up to the HORIZON, and stops early once it knows when a transfer ends.

    `state` holds one BUS record. It fills in the rest of `times`, and returns that transfer's channel or NO_CHANNEL.
    """
    channel, times[END], times[SENT], times[DUE] = _advance(state[0], patterns, times[NOW], times[HORIZON])
    return channel


@kernel
def _advance(bus: Record, patterns: np.ndarray, now: int, horizon: int) -> tuple[int, int, int, int]:
    for index in range(len(bus.channels)):  # catch up with what the units have asked for
        channel = bus.channels[index]
        if _lacks_burst(channel):
            _cut_burst(channel, patterns[channel.pattern])
        end = _drain(channel)
        if end != NEVER:
            return index, end, end, AT_ONCE

    while True:
        winner, time = _arbitrate(bus, now)
        if winner == NO_CHANNEL or time > horizon:
            return NO_CHANNEL, NEVER, NEVER, time
        channel = bus.channels[winner]
        bus.turns += 1
        channel.last_turn = bus.turns

        port = bus.ports[channel.burst_port]
        side = port.sides[channel.is_write]
        _use_cap(bus.ports[port.throttled_by].throttle, time, channel.burst_beats)
        pattern = patterns[channel.pattern]
        served = AT_ONCE
        if pattern.memory != NO_MEMORY:
            served = _serve(bus.memories[pattern.memory], pattern, time, channel.burst_beats * channel.bus_bytes)
        arrival = _transact(side, time, channel.burst_beats, channel.is_write, served)
        _note_burst(channel, pattern, time, arrival)

        if _lacks_burst(channel):
            _cut_burst(channel, patterns[channel.pattern])
        end = _drain(channel)
        if end != NEVER:
            return winner, end, side.data_free, AT_ONCE


@kernel
def _lacks_burst(channel: Record) -> bool:
    return channel.issued < channel.requested and not channel.burst_bytes


@kernel
def _cut_burst(channel: Record, pattern: Record) -> None:
    """Works out the channel's next burst: the rest of the run, up to the next multiple of the longest burst."""
    address = pattern.address + channel.run_offset
    address += channel.inner * pattern.inner_stride
    address += channel.middle * pattern.middle_stride
    address += channel.outer * pattern.outer_stride

    to_boundary = pattern.longest_burst - _offset_in(address, pattern.longest_burst)
    channel.burst_bytes = min(pattern.length - channel.run_offset, to_boundary)
    from_first_beat = _offset_in(address, channel.bus_bytes) + channel.burst_bytes
    channel.burst_beats = (from_first_beat + channel.bus_bytes - 1) // channel.bus_bytes
    channel.burst_port = pattern.first_port + _hashed_port(address, pattern.port_count)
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
        blocking = channel.bursts[(channel.issued_bursts - channel.most_bursts_in_flight) % RING]
        channel.ready = max(channel.ready, blocking.arrival + channel.return_latency)
    if most_beats:
        beats = channel.burst_beats
        remembered = min(channel.issued_bursts, RING - 1)
        for age in range(1, remembered + 1):
            earlier = channel.bursts[(channel.issued_bursts - age) % RING]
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
        oldest = channel.bursts[channel.oldest % RING]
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
        time = max(time, side.completions[blocking % RING])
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
    """The channel whose burst goes next, and when. NO_CHANNEL and NEVER if no channel has one that can go."""
    winner = NO_CHANNEL
    earliest = NEVER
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
def _serve(memory: Record, pattern: Record, time: int, nbytes: int) -> int:
    """The memory takes the burst that goes out at `time` after all earlier ones. Returns when its answer is back."""
    transfers = (8 * nbytes + memory.transfer_bits - 1) // memory.transfer_bits
    held = memory.overhead + transfers * memory.transfer_cycles
    pattern.held += held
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
    side.completions[side.issued_bursts % RING] = done
    side.issued_bursts += 1
    return done


@kernel
def _note_burst(channel: Record, pattern: Record, time: int, arrival: int) -> None:
    """Enters the burst that went out at `time` in its pattern's totals and its channel's buffer."""
    if not pattern.bursts:
        pattern.start = time
    pattern.end = max(pattern.end, arrival)
    pattern.beats += channel.burst_beats
    pattern.bursts += 1

    burst = channel.bursts[channel.issued_bursts % RING]
    burst.bytes = channel.burst_bytes
    burst.beats = channel.burst_beats
    burst.cycles_per_kib = pattern.cycles_per_kib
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
def _drain(channel: Record) -> int:
    """The unit takes what it can from the buffer. Returns when that ends a transfer, or else NEVER."""
    while _can_drain(channel):
        burst = channel.bursts[channel.undrained % RING]
        channel.undrained += 1

        last_beat = burst.arrival + channel.return_latency
        first_beat = last_beat - burst.beats
        begin = max(channel.drain_clock, channel.drain_start, first_beat)
        cycles_per_byte = max(channel.cycles_per_byte, burst.cycles_per_kib / _KIB)
        channel.drain_clock = max(begin + burst.bytes * cycles_per_byte, last_beat)
        burst.freed = np.ceil(channel.drain_clock - _ROUNDING_ERROR)
        if burst.ends_transfer:
            channel.drained += 1
            return burst.freed
    return NEVER
