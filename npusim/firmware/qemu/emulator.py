"""Starts QEMU, and makes sure that it ends."""

import ctypes
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

from npudriver.errors import Error
from npusim.firmware.qemu.bus import Bus
from npusim.firmware.qemu.debugger import PC, Debugger, Registers
from npusim.firmware.qemu.link import Link, QemuEndedError

PROGRAM = "qemu-system-arm"
_MISSING = (
    f"{PROGRAM} is not on the PATH, and it runs the firmware's CPU. Install QEMU 7.2 or newer: "
    "'sudo apt-get install qemu-system-arm' on Debian or Ubuntu, 'sudo dnf install qemu-system-arm' on Fedora, "
    "or 'brew install qemu' on macOS"
)
_OPTIONS = (
    *("-machine", "mps3-an547", "-accel", "tcg", "-nodefaults", "-no-user-config", "-display", "none", "-S"),
    # Each instruction takes 32 ns of the guest's time, which is about one cycle of its 32 MHz clock.
    *("-icount", "shift=5"),
    *("-action", "reboot=shutdown,shutdown=pause"),
    *("-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"),
    *("-gdb", "chardev:gdb", "-qtest", "chardev:qtest", "-qtest-log", "none", "-mon", "chardev=qmp,mode=control"),
)
_OTHER_UARTS = range(1, 6)
_SET_PARENT_DEATH_SIGNAL = 1  # Linux's PR_SET_PDEATHSIG
_LOCKUP = re.compile(r"Lockup: .*R15=(\w+)", re.DOTALL)


class LockupError(Error):
    """The CPU met a fault while it could take none. QEMU ends at that."""

    def __init__(self, address: int) -> None:
        super().__init__(f"the CPU locked up at {address:#010x}")
        self.address = address


class Serial(NamedTuple):
    """The file descriptors from which the first UART reads, and to which it writes."""

    reads: int
    writes: int
    joined_uarts: Sequence[int] = ()  # others that write there too


class Emulator:
    def __init__(self, gdb: Link, qtest: Link, qmp: Link) -> None:
        self._qmp = qmp
        self._execute("qmp_capabilities")
        self.cpu = Debugger(gdb)
        self.bus = Bus(qtest)
        self.carried_out = 0  # instructions that we have done in the CPU's place

    def instructions(self) -> int:
        """How many the CPU has executed."""
        return self._execute("query-replay")["icount"] + self.carried_out

    def try_out(self, instruction: bytes) -> Registers:
        """The registers as an instruction of our own would leave them. The guest sees nothing of it."""
        before = self.cpu.registers()
        original = self.bus.read(before[PC], len(instruction))
        self.cpu.write(before[PC], instruction)
        self.cpu.step()
        after = self.cpu.registers()
        self.cpu.write(before[PC], original)
        self.cpu.set_registers(before)
        self.carried_out -= 1
        return after

    def _execute(self, command: str) -> Any:
        self._qmp.send(json.dumps({"execute": command}).encode() + b"\n")
        while "return" not in (message := json.loads(self._qmp.read_until(b"\n"))):  # events come unasked
            if "error" in message:
                raise Error(f"QEMU cannot do {command}: {message['error']['desc']}")
        return message["return"]


@contextmanager
def emulator(serial: Serial) -> Iterator[Emulator]:
    """With its CPU stopped and its memory empty."""
    program = shutil.which(PROGRAM)
    if program is None:
        raise Error(_MISSING)
    with ExitStack() as stack:
        links = {name: stack.enter_context(closing(Link())) for name in ("gdb", "qtest", "qmp")}
        log = stack.enter_context(tempfile.TemporaryFile())
        process = stack.enter_context(_start(program, serial, links, log))
        stack.callback(process.kill)
        for link in links.values():
            link.theirs.close()
        try:
            yield Emulator(**links)
        except QemuEndedError as error:
            raise _why_it_ended(error, log) from None


def _start(program: str, serial: Serial, links: dict[str, Link], log: IO[bytes]) -> subprocess.Popen:
    command = [program, *_OPTIONS]
    for name, link in links.items():
        command += ["-chardev", f"socket,id={name},fd={link.theirs.fileno()}"]
    for uart in _OTHER_UARTS:
        command += ["-serial", "file:/dev/stdout" if uart in serial.joined_uarts else "null"]
    return subprocess.Popen(
        command,
        stdin=serial.reads,
        stdout=serial.writes,
        stderr=log,
        pass_fds=[link.theirs.fileno() for link in links.values()],
        start_new_session=True,  # so Ctrl-C comes to us alone, and we can still read the guest's memory
        preexec_fn=partial(_tie_to, os.getpid(), ctypes.CDLL(None)),
    )


def _tie_to(parent: int, libc: ctypes.CDLL) -> None:
    """Runs in the new process. On Linux, not even a SIGKILL of ours then leaves it behind."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a lockup aborts it
    if sys.platform == "linux":
        libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)


def _why_it_ended(error: QemuEndedError, log: IO[bytes]) -> Error:
    log.seek(0)
    text = log.read().decode(errors="replace")
    if lockup := _LOCKUP.search(text):
        return LockupError(int(lockup[1], 16))
    said = next((line for line in text.splitlines() if line.strip() and "warning:" not in line), "nothing")
    return Error(f"{error}. It said: {said}. npusim needs QEMU 7.2 or newer")
