"""The guest's memory and interrupt lines, through QEMU's qtest protocol."""

import base64

from npudriver.errors import Error
from npusim.firmware.qemu.link import Link

_WRITE_BYTES = 48 << 10  # in one command. QEMU searches a line again after each KiB of it.
_READ_BYTES = 1 << 20
_FIRST_EXPANSION_INTERRUPT = 32


class Bus:
    """A `Remote`. It acts as a secure bus master, so the CPU's protection unit does not apply."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def read(self, address: int, size: int) -> bytes:
        end = address + size
        starts = range(address, end, _READ_BYTES)
        replies = (self._ask(b"b64read %#x %#x" % (start, min(_READ_BYTES, end - start))) for start in starts)
        return b"".join(map(base64.b64decode, replies))

    def write(self, address: int, data: bytes) -> None:
        for start in range(0, len(data), _WRITE_BYTES):
            part = data[start : start + _WRITE_BYTES]
            self._ask(b"b64write %#x %#x %s" % (address + start, len(part), base64.b64encode(part)))

    def is_blocked(self, address: int) -> bool:
        """Memory that is closed to us reads as zeros, which would pass for data. Only a write tells the two apart."""
        if self.read(address, 1) != b"\0":
            return False
        self.write(address, b"\1")
        has_kept_zero = self.read(address, 1) == b"\0"
        self.write(address, b"\0")
        return has_kept_zero

    def words(self, address: int, count: int) -> list[int]:
        return memoryview(self.read(address, 4 * count)).cast("I").tolist()

    def set_interrupt(self, number: int, is_high: bool) -> None:
        self._ask(b"set_irq_in /machine/iotkit EXP_IRQ %d %d" % (number - _FIRST_EXPANSION_INTERRUPT, is_high))

    def _ask(self, command: bytes) -> bytes:
        self._link.send(command + b"\n")
        verdict, _, reply = self._link.read_until(b"\n").partition(b" ")
        if verdict != b"OK":
            raise Error(f"QEMU answers {reply.decode()!r} to {command[:48].decode()!r}")
        return reply
