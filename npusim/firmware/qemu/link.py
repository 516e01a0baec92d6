"""One connection to QEMU."""

import select
import socket

_PATIENCE_SECONDS = 120  # for an answer that should come at once


class QemuEndedError(Exception):
    """QEMU has gone, or no longer answers. What it printed may say why."""


class Link:
    """A pair of Unix sockets. They have no name, so no other process can reach them."""

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._ours.settimeout(_PATIENCE_SECONDS)
        self._unread = bytearray()

    def close(self) -> None:
        self._ours.close()
        self.theirs.close()

    def send(self, data: bytes) -> None:
        try:
            self._ours.sendall(data)
        except OSError:
            raise QemuEndedError("QEMU has ended") from None

    def wait(self, seconds: float) -> bool:
        """Whether there is something to read, now or within that time."""
        return bool(self._unread or select.select([self._ours], [], [], seconds)[0])

    def read_until(self, mark: bytes) -> bytes:
        """What comes before a mark of one byte, which is dropped."""
        searched = 0
        while (end := self._unread.find(mark, searched)) < 0:
            searched = len(self._unread)
            self._receive()
        return self.read(end + 1)[:-1]

    def read(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._receive()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _receive(self) -> None:
        try:
            data = self._ours.recv(1 << 20)
        except TimeoutError:
            raise QemuEndedError(f"QEMU has not answered for {_PATIENCE_SECONDS} seconds") from None
        except ConnectionError:
            data = b""
        if not data:
            raise QemuEndedError("QEMU has ended")
        self._unread += data
