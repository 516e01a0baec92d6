"""Arm's semihosting: the calls with which firmware uses our console, and the files of one folder."""

import errno
import io
import os
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from npudriver.errors import Error
from npusim.firmware import corstone
from npusim.firmware.console import Console
from npusim.firmware.findings import FINDING, Ending, Findings, exit_with
from npusim.firmware.image import Image
from npusim.firmware.qemu.bus import Bus

CALL = b"\xab\xbe"  # the instruction BKPT 0xAB
_FAILED = 0xFFFF_FFFF
_APPLICATION_EXIT = 0x20026  # the one reason for an exit that is not a failure
_MODES = ("rb", "r+b", "wb", "w+b", "ab", "a+b")  # each has two numbers, for text and for binary
_CONSOLE = ":tt"
_FEATURES = ":semihosting-features"
_FEATURE_BYTES = b"SHFB\x03"  # an exit may give a status, and the console may be opened as standard error
_WAIT_SECONDS = 0.02
_MOST_EMPTY_READS = 200
_TEXT_CHUNK = 256


class Settings(NamedTuple):
    folder: Path = Path()
    command_line: str = ""
    heap_and_stack: tuple[int, ...] = (0, 0, 0, 0)  # the base and limit of each; with 0 the firmware uses its own


class NoInputYetError(Exception):
    """The call must be made again."""


def calls_in(image: Image) -> Iterator[int]:
    """The addresses of all calls. Other bytes that look the same do no harm, since the CPU never stops there."""
    for start, code, _ in image.code:
        offset = -1
        while (offset := code.find(CALL, offset + 1)) >= 0:
            symbol = image.symbols.holding(start + offset)
            if offset % 2 == 0 and (symbol is None or symbol.is_function):
                yield start + offset


class Semihosting:
    def __init__(
        self, settings: Settings, bus: Bus, console: Console, findings: Findings, on_read: Callable[[Path], None]
    ) -> None:
        """`on_read` is told of each file that is opened for reading."""
        self._settings = settings
        self._folder = Path(os.path.realpath(settings.folder))
        self._bus, self._console, self._findings, self._on_read = bus, console, findings, on_read
        self._files: dict[int, BinaryIO | None] = {}  # by handle; None is the console
        self._errno = 0
        self._empty_reads = 0  # of the console, in a row
        self._started = time.monotonic()
        self._calls: dict[int, Callable[[int], int | Ending]] = {
            0x01: self._open,
            0x02: self._close,
            0x03: self._write_character,
            0x04: self._write_text,
            0x05: self._write,
            0x06: self._read,
            0x07: lambda _: next(iter(self._input(1)), _FAILED),
            0x08: lambda block: self._words(block, 1)[0] >> 31,  # whether a result is an error
            0x09: lambda block: int(self._file(*self._words(block, 1)) is None),  # whether it is a terminal
            0x0A: self._seek,
            0x0C: self._length,
            0x0E: self._remove,
            0x0F: self._rename,
            0x10: lambda _: int(100 * (time.monotonic() - self._started)),
            0x11: lambda _: int(time.time()),
            0x13: lambda _: self._errno,
            0x15: self._command_line,
            0x16: self._heap_info,
            0x18: lambda reason: _exit(reason, 0),
            0x20: lambda block: _exit(*self._words(block, 2)),
            0x30: self._elapsed,
            0x31: lambda _: 1_000_000,  # the ticks of `_elapsed` in a second
        }

    def close(self) -> None:
        for file in filter(None, self._files.values()):
            file.close()

    def serve(self, number: int, argument: int) -> int | Ending:
        """Takes the CPU's r0 and r1, and returns its new r0."""
        if number not in self._calls:
            name = {0x0D: " (SYS_TMPNAM)", 0x12: " (SYS_SYSTEM)"}.get(number, "")
            raise Error(f"the firmware makes semihosting call {number:#x}{name}, which npusim does not offer")
        if self._empty_reads > _MOST_EMPTY_READS:
            return Ending(FINDING, "the firmware waits for the console, and standard input has ended")
        try:
            return self._calls[number](argument)
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            self._errno = error.errno or errno.EBADF  # which a file gives if it was opened for the other direction
            return _FAILED

    def _open(self, block: int) -> int:
        address, mode, length = self._words(block, 3)
        name = self._name(address, length)
        if mode >= 2 * len(_MODES):
            raise OSError(errno.EINVAL, "no such mode")
        file: BinaryIO | None = None
        if name == _FEATURES:
            file = io.BytesIO(_FEATURE_BYTES)
        elif name != _CONSOLE:
            file = self._open_file(name, _MODES[mode // 2])
        handle = min(set(range(1, len(self._files) + 2)) - self._files.keys())
        self._files[handle] = file
        return handle

    def _open_file(self, name: str, mode: str) -> BinaryIO:
        path = self._path(name)
        try:
            if path.exists() and not path.is_file():  # to open a pipe could take for ever
                raise OSError(errno.EISDIR, "it is not a plain file")
            file = io.FileIO(path, mode)
        except OSError as error:
            self._findings.note(f"the firmware cannot open {path}: {error.strerror}")
            raise
        if mode == "rb":
            self._on_read(path)
        return file

    def _close(self, block: int) -> int:
        (handle,) = self._words(block, 1)
        if file := self._file(handle):
            file.close()
        del self._files[handle]
        return 0

    def _write_character(self, address: int) -> int:
        self._console.write(self._bytes(address, 1))
        return 0

    def _write_text(self, address: int) -> int:
        while True:
            chunk = self._bytes(address, _TEXT_CHUNK - address % _TEXT_CHUNK)  # which never crosses a memory's end
            text, end, _ = chunk.partition(b"\0")
            self._console.write(text)
            if end:
                return 0
            address += len(chunk)

    def _write(self, block: int) -> int:
        """Returns the number of bytes that were not written."""
        handle, address, size = self._words(block, 3)
        file, data = self._file(handle), self._bytes(address, size)
        if file:
            return size - file.write(data)
        self._console.write(data)
        return 0

    def _read(self, block: int) -> int:
        """Returns the number of bytes that were not read."""
        handle, address, size = self._words(block, 3)
        file = self._file(handle)
        _require_memory(address, size)
        data = file.read(size) if file else self._input(size)
        self._bus.write(address, data)
        return size - len(data)

    def _input(self, size: int) -> bytes:
        data = self._console.read(size, _WAIT_SECONDS)
        if data is None:
            raise NoInputYetError
        self._empty_reads = 0 if data else self._empty_reads + 1
        return data

    def _seek(self, block: int) -> int:
        handle, position = self._words(block, 2)
        file = self._file(handle)
        if file is None:
            raise OSError(errno.ESPIPE, "the console has no position")
        file.seek(position)
        return 0

    def _length(self, block: int) -> int:
        file = self._file(*self._words(block, 1))
        if file is None:
            return 0
        position, length = file.tell(), file.seek(0, os.SEEK_END)
        file.seek(position)
        return min(length, _FAILED)

    def _remove(self, block: int) -> int:
        self._entry(self._name(*self._words(block, 2))).unlink()
        return 0

    def _rename(self, block: int) -> int:
        words = self._words(block, 4)
        self._entry(self._name(*words[:2])).rename(self._entry(self._name(*words[2:])))
        return 0

    def _command_line(self, block: int) -> int:
        address, room = self._words(block, 2)
        line = os.fsencode(self._settings.command_line)
        if len(line) >= room:
            self._findings.note(f"the command line has {len(line):,} bytes, and the firmware has room for {room - 1:,}")
            raise OSError(errno.E2BIG, "the command line is too long")
        self._store(address, line + b"\0")
        self._store(block + 4, struct.pack("<I", len(line)))
        return 0

    def _heap_info(self, pointer: int) -> int:
        self._store(self._words(pointer, 1)[0], struct.pack("<4I", *self._settings.heap_and_stack))
        return 0

    def _elapsed(self, address: int) -> int:
        self._store(address, struct.pack("<Q", int(1e6 * (time.monotonic() - self._started))))
        return 0

    def _file(self, handle: int) -> BinaryIO | None:
        if handle not in self._files:
            raise OSError(errno.EBADF, "no such handle")
        return self._files[handle]

    def _path(self, name: str) -> Path:
        """Links are followed first, so that none leads out of the folder."""
        return self._inside(Path(os.path.realpath(self._folder / name)), name)

    def _inside(self, path: Path, name: str) -> Path:
        if self._folder not in path.parents:
            self._findings.note(f"the firmware may not use '{name}', which is outside the folder {self._folder}")
            raise OSError(errno.EACCES, "it is outside the folder")
        self._findings.note(f"the firmware uses files in {self._folder}, and can reach no others")
        return path

    def _entry(self, name: str) -> Path:
        """A link itself, and not what it leads to. Both must lie in the folder."""
        self._path(name)
        given = self._folder / name
        return self._inside(Path(os.path.realpath(given.parent), given.name), name)

    def _name(self, address: int, length: int) -> str:
        return os.fsdecode(self._bytes(address, length).partition(b"\0")[0])

    def _words(self, address: int, count: int) -> list[int]:
        _require_memory(address, 4 * count)
        return self._bus.words(address, count)

    def _bytes(self, address: int, size: int) -> bytes:
        _require_memory(address, size)
        return self._bus.read(address, size)

    def _store(self, address: int, data: bytes) -> None:
        _require_memory(address, len(data))
        self._bus.write(address, data)


def _require_memory(address: int, size: int) -> None:
    if size and not corstone.memory_at(address, size):
        raise OSError(errno.EFAULT, "there is no memory there")


def _exit(reason: int, code: int) -> Ending:
    if reason == _APPLICATION_EXIT:
        return exit_with(code)
    return Ending(exit_with(code).status or FINDING, f"the firmware ended with the semihosting error {reason:#x}")
