"""The firmware's console: between its UART and our standard input and output."""

import os
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from npusim.firmware.signs import Signs

_CHUNK = 1 << 16


class Console:
    """QEMU's UART reads from one pipe and writes to another. `source` is a file descriptor, or None for no input."""

    def __init__(self, source: int | None, sink: BinaryIO, signs: Signs) -> None:
        self._source = source
        self._sink = sink
        self.signs = signs
        self.uart_reads, self._to_uart = os.pipe()
        self._from_uart, self.uart_writes = os.pipe()
        for own in (self._to_uart, self._from_uart):
            os.set_blocking(own, False)
        self.traffic = 0  # bytes, in either direction

    def close(self) -> None:
        for descriptor in (self.uart_reads, self._to_uart, self._from_uart, self.uart_writes):
            os.close(descriptor)

    @property
    def input_has_ended(self) -> bool:
        return self._source is None and not _is_readable(self.uart_reads)

    def exchange(self) -> None:
        """Passes on whatever waits, in both directions. It never waits for input."""
        self.drain()
        if self._source is None or _is_readable(self.uart_reads):
            return
        if _foreground_of(self._source) not in (None, os.getpgrp()):  # a job in the background would be stopped
            return
        try:
            if not _is_readable(self._source):
                return
            data = os.read(self._source, select.PIPE_BUF)  # so much always fits into the empty pipe
        except OSError:  # as under nohup
            data = b""
        os.write(self._to_uart, data)
        self.traffic += len(data)
        if not data:
            self._source = None

    def drain(self) -> None:
        with suppress(BlockingIOError):
            self._show(os.read(self._from_uart, _CHUNK))

    def write(self, data: bytes) -> None:
        """Output that does not come through the UART."""
        self.drain()
        self._show(data)

    def read(self, size: int, seconds: float) -> bytes | None:
        """Input that does not go through the UART. It is empty at the end, and None if none came in that time."""
        self.exchange()
        if not self.input_has_ended and _is_readable(self.uart_reads, seconds):
            with suppress(BlockingIOError):  # the UART may just have taken the last byte
                return os.read(self.uart_reads, size)
        return b"" if self.input_has_ended else None

    def _show(self, data: bytes) -> None:
        self.traffic += len(data)
        self._sink.write(self.signs.shown_of(data))
        self._sink.flush()


def _is_readable(descriptor: int, seconds: float = 0) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


@contextmanager
def as_serial_terminal(source: int | None) -> Iterator[None]:
    """On a terminal, each key goes out at once and is not echoed, since firmware does its own echoing."""
    with ExitStack() as stack:
        if source is not None and _foreground_of(source) == os.getpgrp():
            stack.callback(termios.tcsetattr, source, termios.TCSADRAIN, termios.tcgetattr(source))
            tty.setcbreak(source, termios.TCSADRAIN)
        yield


def _foreground_of(descriptor: int) -> int | None:
    """The group of processes that may use it, if it is our terminal."""
    try:
        return os.tcgetpgrp(descriptor)
    except OSError:
        return None
