"""The CPU, through QEMU's gdb stub: its registers, and where it stops."""

import re
import struct
from collections import Counter
from enum import Enum, auto

from npudriver.errors import Error
from npusim.firmware.qemu.link import Link, QemuEndedError

SP, LR, PC, XPSR = 13, 14, 15, 16  # among the registers
Registers = list[int]

_REGISTERS = struct.Struct("<17I")
_BREAK, _WATCH = 1, 4  # the protocol's numbers for a breakpoint, and for a watch on reads and writes
_WATCHED = re.compile(r"watch:([\da-f]+)")
_PACKET_BYTES = 2000  # of memory, which take twice as many in a packet of at most 4 KiB
_SIGQUIT = "T03"


class Stop(Enum):
    PAUSED = auto()  # as we asked
    TRAPPED = auto()  # at a breakpoint, or after a step
    WATCHED = auto()  # before an access to a watched address
    RESET = auto()  # the firmware has asked for a reset of the whole system


class Debugger:
    """While the CPU runs, only `stop_within` may be called."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._breakpoints: Counter[int] = Counter()
        self.watched = 0  # the start of the range that caused the last Stop.WATCHED
        self._ask("qXfer:features:read:target.xml:0,ffb")  # without this, the stub lays out registers for an old gdb

    def resume(self) -> None:
        self._send("c")

    def stop_within(self, seconds: float) -> Stop:
        """Pauses the CPU if it has not stopped by itself in that time."""
        if not self._link.wait(seconds):
            self._link.send(b"\x03")
        return self._stop()

    def step(self) -> Stop:
        """One instruction, with interrupts and breakpoints held off. It must not be a WFI, which would never end."""
        self._send("s")
        return self._stop()

    def registers(self) -> Registers:
        return list(_REGISTERS.unpack_from(bytes.fromhex(self._ask("g"))))

    def set_registers(self, registers: Registers) -> None:
        self._command(f"G{_REGISTERS.pack(*registers).hex()}")

    def is_asleep(self) -> bool:
        """Whether it has halted in a WFI. QEMU never halts in a WFE."""
        return b"halted" in bytes.fromhex(self._ask("qThreadExtraInfo,1"))

    def read(self, address: int, size: int) -> bytes | None:
        """With the CPU's present rights. None if those do not allow it."""
        reply = self._ask(f"m{address:x},{size:x}")
        return bytes.fromhex(reply) if len(reply) == 2 * size else None

    def write(self, address: int, data: bytes) -> None:
        """It is slow, but it can change flash too."""
        for start in range(0, len(data), _PACKET_BYTES):
            part = data[start : start + _PACKET_BYTES]
            self._command(f"M{address + start:x},{len(part):x}:{part.hex()}")

    def word(self, address: int) -> int | None:
        data = self.read(address, 4)
        return None if data is None else int.from_bytes(data, "little")

    def add_breakpoint(self, address: int) -> None:
        """It changes no memory. Several may be set at one address, and each must then be removed."""
        self._breakpoints[address] += 1
        self._command(f"Z{_BREAK},{address:x},2")

    def remove_breakpoint(self, address: int) -> None:
        self._breakpoints[address] -= 1
        self._command(f"z{_BREAK},{address:x},2")

    def has_breakpoint(self, address: int) -> bool:
        return self._breakpoints[address] > 0

    def watch(self, addresses: range) -> None:
        self._command(f"Z{_WATCH},{addresses.start:x},{len(addresses):x}")

    def _stop(self) -> Stop:
        reply = self._receive()
        if not reply.startswith("T"):
            raise QemuEndedError("QEMU has ended")
        if watched := _WATCHED.search(reply):
            self.watched = int(watched[1], 16)
            return Stop.WATCHED
        if reply.startswith(_SIGQUIT):
            return Stop.RESET
        return Stop.TRAPPED if reply.startswith("T05") else Stop.PAUSED

    def _command(self, packet: str) -> None:
        if (reply := self._ask(packet)) != "OK":
            raise Error(f"QEMU's gdb stub answers {reply!r} to {packet[:24]!r}")

    def _ask(self, packet: str) -> str:
        self._send(packet)
        return self._receive()

    def _send(self, packet: str) -> None:
        """Any byte would stop a running CPU, so a reply is acknowledged only in front of the next packet."""
        data = packet.encode()
        self._link.send(b"+$%s#%02x" % (data, sum(data) % 256))
        self._link.read_until(b"+")

    def _receive(self) -> str:
        self._link.read_until(b"$")
        reply = self._link.read_until(b"#")
        self._link.read(2)  # its checksum
        return reply.decode()
