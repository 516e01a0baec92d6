"""The AXI ports, a burst at a time: arbitration, outstanding limits, latency, pulses and the bandwidth cap.

A burst goes through these stages:

    1. `_cut_burst`   a channel's address generator cuts it from a pattern, and picks its port
    2. `_has_room`    the channel waits for room in its read buffer
    3. `_earliest`    the port's side waits until it may take an address
    4. `_arbitrate`   of the channels that could go first, the one that has waited longest wins
    5. `_transact`    the data crosses the port
    6. `_drain`       a unit takes the data from the buffer, which makes room

Bursts are too many to be SimPy events, so this loop is compiled, and its state is in arrays of records. It runs
ahead only as far as the next SimPy event, or the end of the next transfer, so nothing it does has to be undone.
"""

from typing import Any

import numpy as np

from npusim.support.jit import kernel

Record = Any  # one element of a structured array; Numba gives its fields as attributes

NEVER = 1 << 60
AT_ONCE = 0
NO_CHANNEL = -1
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
    "cycles_per_kib",  # the pace of whoever takes the data
)
PATTERN = _record(
    *SCHEDULED_FIELDS,
    # The ports that lead to its region.
    "first_port",
    "port_count",
    # What became of it.
    "beats",
    "bursts",
    "start",
    "end",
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
    "most_beats_in_flight",  # 0 for no limit
    # Counts of transfers.
    "requested",  # it may issue these
    "issued",  # all their bursts have gone out
    "drain_requested",  # a unit has asked for their data
    "drained",  # their end is known
    # The position of its address generator.
    "pattern",
    "run",  # counts through the pattern's three loops
    "run_offset",  # bytes
    # The burst that is next.
    "burst_bytes",  # 0 until it is cut
    "burst_beats",
    "burst_port",
    "ready",  # the first cycle at which the channel could issue it
    "last_turn",  # when the channel last won the arbitration, in a count of all bursts
    # The read buffer. Bursts are numbered as they are issued, and oldest <= undrained <= issued_bursts.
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
    "period",  # cycles; 0 for a port without pulses and cap
    "pulse_on",  # addresses pass in this many cycles at the start of each period
    "cap",  # beats a period; 0 for none
    "budget",  # the index of the BUDGET on which it draws
    # Its state.
    "address_free",  # the first cycle at which it can take another address
    "data_free",  # the cycle at which the last data so far has crossed
    "issued_bursts",
    completions=(np.int64, RING),  # the cycle at which each burst ends, by number, modulo RING
)

# How much of a cap is used. Reads and writes share a budget, and so may several ports.
BUDGET = _record(
    "period",  # counted from the start of the run
    "beats",  # used in that period
)


@kernel
def advance(
    channels: np.ndarray, patterns: np.ndarray, sides: np.ndarray, budgets: np.ndarray, now: int, horizon: int
) -> tuple[int, int, int, int]:
    """Issues bursts up to the cycle `horizon`, and stops early once it knows when a transfer ends. It returns:

    - that transfer's channel, or NO_CHANNEL;
    - the cycle at which the transfer ends;
    - the cycle at which its last data crosses the port, which only a write needs;
    - the cycle at which there is more to do.
    """
    for index in range(len(channels)):  # a unit may have asked for data that is on its way already
        end = _drain(channels[index])
        if end != NEVER:
            return index, end, end, AT_ONCE

    turn = 0
    for index in range(len(channels)):
        turn = max(turn, channels[index].last_turn)
    while True:
        winner, time = _arbitrate(channels, patterns, sides, budgets, now)
        if winner == NO_CHANNEL or time > horizon:
            return NO_CHANNEL, NEVER, NEVER, time
        channel = channels[winner]
        turn += 1
        channel.last_turn = turn

        side = sides[channel.burst_port, channel.is_write]
        arrival = _transact(side, budgets[side.budget], time, channel.burst_beats, channel.is_write)
        _note_burst(channel, patterns[channel.pattern], time, arrival)
        end = _drain(channel)
        if end != NEVER:
            return winner, end, side.data_free, AT_ONCE


@kernel
def _cut_burst(channel: Record, pattern: Record) -> None:
    """Works out the channel's next burst: the rest of the run, up to the next multiple of the longest burst."""
    rest, inner = divmod(channel.run, pattern.inner)
    outer, middle = divmod(rest, pattern.middle)
    run_start = inner * pattern.inner_stride + middle * pattern.middle_stride + outer * pattern.outer_stride
    address = pattern.address + run_start + channel.run_offset

    to_boundary = pattern.longest_burst - _offset_in(address, pattern.longest_burst)
    channel.burst_bytes = min(pattern.length - channel.run_offset, to_boundary)
    from_first_beat = _offset_in(address, channel.bus_bytes) + channel.burst_bytes
    channel.burst_beats = (from_first_beat + channel.bus_bytes - 1) // channel.bus_bytes
    channel.burst_port = pattern.first_port + _hashed_port(address, pattern.port_count)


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
def _has_room(channel: Record, buffer_beats: int) -> bool:
    """Takes back as much of the read buffer as the next burst needs, and holds the burst until that is free.

    False if that room is filled with data for which no unit has asked yet.
    """
    while channel.held_beats and channel.held_beats + channel.burst_beats > buffer_beats:
        if channel.oldest == channel.undrained:
            return False
        oldest = channel.bursts[channel.oldest % RING]
        channel.ready = max(channel.ready, oldest.freed)
        channel.held_beats -= oldest.beats
        channel.oldest += 1
    return True


@kernel
def _limit_in_flight(channel: Record) -> None:
    """Holds the next burst until so many earlier ones are back that it is within the channel's own limits."""
    if 0 < channel.most_bursts_in_flight <= channel.issued_bursts:
        blocking = channel.bursts[(channel.issued_bursts - channel.most_bursts_in_flight) % RING]
        channel.ready = max(channel.ready, blocking.arrival + channel.return_latency)
    if channel.most_beats_in_flight:
        beats = channel.burst_beats
        remembered = min(channel.issued_bursts, RING - 1)
        for age in range(1, remembered + 1):
            earlier = channel.bursts[(channel.issued_bursts - age) % RING]
            beats += earlier.beats
            if beats > channel.most_beats_in_flight:
                channel.ready = max(channel.ready, earlier.arrival + channel.return_latency)
                break


@kernel
def _earliest(side: Record, budget: Record, time: int) -> int:
    """The first cycle from `time` on in which the side can take an address."""
    time = max(time, side.address_free)
    if side.issued_bursts >= side.most_outstanding:
        blocking = side.issued_bursts - side.most_outstanding
        time = max(time, side.completions[blocking % RING])
    if not side.period:
        return time

    if side.cap:  # a period whose budget has been replaced is over
        time = max(time, budget.period * side.period)
    period, phase = divmod(time, side.period)
    is_spent = side.cap > 0 and period == budget.period and budget.beats >= side.cap
    if is_spent or phase >= side.pulse_on:
        return (period + 1) * side.period
    return time


@kernel
def _arbitrate(
    channels: np.ndarray, patterns: np.ndarray, sides: np.ndarray, budgets: np.ndarray, now: int
) -> tuple[int, int]:
    """The channel whose burst goes next, and when. NO_CHANNEL and NEVER if no channel has one that can go."""
    winner = NO_CHANNEL
    earliest = NEVER
    for index in range(len(channels)):
        channel = channels[index]
        if channel.issued == channel.requested:
            continue
        pattern = patterns[channel.pattern]
        if not channel.burst_bytes:
            _cut_burst(channel, pattern)
            _limit_in_flight(channel)
        if not _has_room(channel, pattern.buffer_beats):
            continue
        side = sides[channel.burst_port, channel.is_write]
        time = _earliest(side, budgets[side.budget], max(now, channel.ready))
        if time < earliest or (time == earliest and channel.last_turn < channels[winner].last_turn):
            winner = index
            earliest = time
    return winner, earliest


@kernel
def _transact(side: Record, budget: Record, time: int, beats: int, is_write: int) -> int:
    """Sends a burst's address at `time`. Returns when its last beat arrives, or the write's response."""
    if side.period:
        period = time // side.period
        if budget.period != period:
            budget.period = period
            budget.beats = 0
        budget.beats += beats  # the cap admits whole bursts, so it can overshoot

    side.address_free = time + 1
    if is_write:  # the data goes first, and the latency follows
        side.data_free = max(side.data_free, time) + beats
        done = side.data_free + side.latency
    else:
        side.data_free = max(side.data_free, time + side.latency) + beats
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

    channel.run += 1
    channel.run_offset = 0
    if channel.run < pattern.inner * pattern.middle * pattern.outer:
        return False

    channel.pattern += 1
    channel.run = 0
    if not pattern.ends_transfer:
        return False
    channel.issued += 1
    return True


@kernel
def _drain(channel: Record) -> int:
    """The unit takes what it can from the buffer. Returns when that ends a transfer, or else NEVER."""
    if channel.is_paced and channel.drained >= channel.drain_requested:
        return NEVER
    while channel.undrained < channel.issued_bursts:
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
