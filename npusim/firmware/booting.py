"""One boot: puts the parts together, runs the firmware, and keeps what it leaves."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from npudriver import files
from npudriver.errors import Error
from npusim.deployment.target import Target
from npusim.firmware.attached import AttachedNpu
from npusim.firmware.console import Console, as_serial_terminal
from npusim.firmware.driver_calls import DriverCalls
from npusim.firmware.findings import FINDING, Ending, Findings
from npusim.firmware.guest import Guest
from npusim.firmware.image import read_image
from npusim.firmware.journal import Journal, Traced
from npusim.firmware.launcher import Launcher
from npusim.firmware.models import Models
from npusim.firmware.plan import Plan
from npusim.firmware.qemu.emulator import LockupError, Serial, emulator
from npusim.firmware.semihosting import Semihosting
from npusim.firmware.signs import Signs
from npusim.firmware.timing import Timing
from npusim.firmware.traps import Traps
from npusim.results.records import Stretch

_SIGNAL_STATUS = 128  # to which a shell adds the signal's number
_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Booted(NamedTuple):
    status: int
    npu: str
    timing: Timing | None  # of the first inference
    stretches: list[Stretch]
    traced: Traced | None  # if the plan asked for it


def boot(plan: Plan, source: int | None, sink: BinaryIO, say: Callable[[str], None]) -> Booted:
    """The console reads from the file descriptor `source` and writes to `sink`. Our own words go to `say`."""
    image = read_image(plan.image).with_data(plan.data)
    models = Models(image, plan.sources)
    findings = Findings(say)
    target = _target(plan, models, findings)
    journal, signs = Journal(keeps_runs=plan.is_traced), Signs(plan.wishes)
    try:
        with ExitStack() as stack:
            console = stack.enter_context(closing(Console(source, sink, signs)))
            stack.callback(console.drain)
            received = stack.enter_context(_deferred_signals())
            qemu = stack.enter_context(emulator(Serial(console.uart_reads, console.uart_writes, plan.joined_uarts)))
            stack.enter_context(as_serial_terminal(source))
            launcher = Launcher(qemu, target, models, image.symbols, journal, findings)
            npu = AttachedNpu(qemu, launcher, journal, findings)
            calls = DriverCalls(qemu.bus, image.symbols, models, launcher, findings)
            semihosting = None
            if plan.semihosting:
                semihosting = Semihosting(plan.semihosting, qemu.bus, console, findings, models.add_file)
                stack.callback(semihosting.close)
            traps = Traps(qemu, image, npu, semihosting, calls, journal, findings)
            guest = Guest(qemu, image, traps, console, journal, findings)
            ending = guest.run(_outside_ending(plan.timeout, received))
            files.write_files({Path(each.path): qemu.bus.read(each.address, each.size) for each in plan.dumps})
    except LockupError as lockup:
        lost = ", and its memory cannot be dumped" if plan.dumps else ""
        cause = "it met a fault while it handled another, as happens when the stack has overflowed"
        ending = Ending(FINDING, f"the CPU locked up {image.symbols.code_text(lockup.address)}{lost}: {cause}")

    if ending.cause:
        findings.note(ending.cause)
    if plan.wishes.expected and not signs.has_expected:
        findings.damage(f"the output never matched '{plan.wishes.expected.pattern}'")
    for path, why in models.refusals.items():
        findings.note(f"{path} gave no names: {why}")
    traced = journal.traced(plan.image, target, list(findings.said)) if plan.is_traced else None
    return Booted(ending.status or findings.status, target.npu.name, journal.first_timing, journal.stretches(), traced)


def _target(plan: Plan, models: Models, findings: Findings) -> Target:
    """Unless the user or a board names the NPU, it is the one that the models are for."""
    target = Target(plan.config)
    if target.named_npu is None:
        wanted = {each.npu.name: each for each in models.sightings if each.npu}
        if len(wanted) > 1:
            raise Error(f"the models are for different NPUs ({', '.join(wanted)}); name one with --npu")
        target = Target(replace(plan.config, npu=next(iter(wanted), None)))
        reason = f"for which '{wanted[target.npu.name].name}' is compiled" if wanted else "the default"
        findings.note(f"the NPU is {target.npu.name}, {reason}; --npu names another")
    target.system  # noqa: B018 (a bad setting is refused now, and not at the first inference)
    return target


def _outside_ending(timeout: float | None, received: list[int]) -> Callable[[], Ending | None]:
    started = time.monotonic()

    def ending() -> Ending | None:
        if received:
            return Ending(_SIGNAL_STATUS + received[0], "interrupted", is_cut_short=True)
        if timeout is not None and time.monotonic() - started > timeout:
            cause = f"timeout: the firmware has not ended in the time limit of {timeout:g} s"
            return Ending(FINDING, cause, is_cut_short=True)
        return None

    return ending


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Yields a list that gains each signal to stop, so that the run can end in order. A second one acts at once."""
    received: list[int] = []
    handlers = {number: signal.getsignal(number) for number in _STOPPING_SIGNALS}
    heeded = {number: handler for number, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}

    def receive(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    for number in heeded:
        signal.signal(number, receive)
    try:
        yield received
    finally:
        for number, handler in heeded.items():
            signal.signal(number, handler)
