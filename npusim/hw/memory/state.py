"""The state of the bus, as the arrays of records on which the compiled loop in `axi` works."""

from typing import Any

import numpy as np

from npudriver.npus import NPUS
from npusim.hw.timeline import CHANNELS
from npusim.ops.types import INTERNAL

COMMAND_REGION = INTERNAL + 1  # stands for the command stream, which lies in no region
NO_MEMORY = -1  # the ports alone make the delays
NOT_ASKED = -1.0  # in place of a pace
READ = 0  # the sides of a port, as `is_write` numbers them
WRITE = 1
RING = 1024  # bursts that a side or a channel remembers, and so the largest read buffer in beats

# The ends of a channel's transfers are counted on the line with the channel's number. The OFM channel has a second.
OFM = CHANNELS.index("ofm")
OFM_SENT = len(CHANNELS)  # a write's last data has crossed the port
CLOCK = OFM_SENT + 1  # in place of a line: the next event is in the clock's queue
MOST_ENDS_A_PATTERN = 2

# The places in the bus's `report`, which describes the last end.
NOW = 0
PATTERN_NUMBER = 1  # the last of the transfer
TRANSFER_NUMBER = 2  # among the channel's
_REPORTED = 3


def _record(*counts: str, **others: Any) -> np.dtype:
    """Whole numbers, and then fields of other types."""
    return np.dtype([*((name, np.int64) for name in counts), *others.items()], align=True)


# A pattern of addresses, as the schedule gives it. A run has some 40,000, so small fields are narrow.
PATTERN = _record(
    # As in `patterns.Pattern`.
    "address",
    "length",
    "inner_stride",
    "middle_stride",
    "outer_stride",
    inner=np.int32,
    middle=np.int32,
    outer=np.int32,
    region=np.int8,
    # About its transfer, which is one pattern or several.
    ends_transfer=np.int8,
    spare_beats=np.int16,  # the transfer counts as ended this many beats early
    buffer_beats=np.int16,  # the size of the channel's read buffer
    most_beats_in_flight=np.int32,  # 0 for no limit but that size
    cycles_per_kib=np.int64,  # the pace of whoever takes the data
)

# Where a region lies.
REGION = _record(
    "base",  # its bus address
    "longest_burst",  # that the driver allows on its ports
    "port_kind",  # indexes `system.PORTS`
    "first_port",
    "port_count",
    "memory",  # of the board
)

# An end of a transfer whose time is known, and has not come yet.
END = _record("cycle", "number", "line", "pattern", "transfer")

LINE = _record(
    "ended",  # how many transfers have
    "awaited",  # the next such count that someone waits for. On a paced channel's line, a unit waits for each.
)

# A burst that a channel has issued.
BURST = _record(
    "bytes",
    "beats",
    "pattern",
    "ends_transfer",
    "arrival",  # the cycle of its last beat, or of a write's response
    "freed",  # the cycle at which it has left the read buffer
)

CHANNEL = _record(
    # What it is.
    "is_write",
    "is_paced",  # its data stays in the buffer until a unit asks for it
    "beat_bits",  # a beat has 2 to this power bytes
    "longest_burst",  # bytes, a power of two; no burst crosses a multiple of it
    "return_latency",  # from the port back to the channel
    "most_bursts_in_flight",  # 0 for no limit
    # Counts of transfers.
    "requested",  # it may issue these
    "issued",  # all their bursts have gone out
    "drain_requested",  # a unit has asked for their data
    "drained",  # their end is known
    "last_end",  # the cycle of the last of those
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
    "burst_memory",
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
    asked_pace=np.float64,  # where it asks, with its cycles for a byte; NOT_ASKED once the channel has seen that
    cycles_per_byte=np.float64,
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
BUS = _record(
    "turns",  # how many bursts have gone out
    "ends",  # how many END records are on the agenda
    report=(np.int64, _REPORTED),
    lines=(LINE, OFM_SENT + 1),
    regions=(REGION, COMMAND_REGION + 1),
    channels=(CHANNEL, len(CHANNELS)),
    ports=(PORT, _MOST_PORTS),
    memories=(MEMORY, _MOST_MEMORIES),
)
