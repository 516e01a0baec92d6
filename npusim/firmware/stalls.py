"""Finds out whether firmware that has fallen silent will ever go on, and if not, what it waits for."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from npusim.firmware import corstone
from npusim.firmware.attached import AttachedNpu
from npusim.firmware.console import Console
from npusim.firmware.cpu_faults import FAULTS, exception_number
from npusim.firmware.findings import Findings
from npusim.firmware.instructions import WFE, WFI, accesses, skipping, uses_other_registers
from npusim.firmware.qemu.debugger import PC, Debugger, Stop
from npusim.firmware.symbols import Symbols

_LONGEST_LOOP = 100  # instructions
_SYSTICK_CONTROL, _TICKS_AND_INTERRUPTS = 0xE000_E010, 0b11
_ENABLED_INTERRUPTS, _INTERRUPT_BYTES = 0xE000_E100, 16  # the NVIC's ISER
_FIRST_INTERRUPT = 16  # as an exception's number
_PATIENCE_SECONDS = 3  # with a wait that a timer might still end
_REMEDY = "--expect-output and --timeout end a run that has no exit of its own"


class _Step(NamedTuple):
    registers: tuple[int, ...]  # before it
    sleeps: bool = False
    reads_console: bool = False


Loop = frozenset[_Step]  # which changes nothing, so that only an interrupt or input can end it


class Stalls:
    def __init__(self, cpu: Debugger, npu: AttachedNpu, console: Console, symbols: Symbols, findings: Findings) -> None:
        self._cpu, self._npu, self._console, self._symbols, self._findings = cpu, npu, console, symbols, findings
        self._loop: Loop = frozenset()
        self._since = 0.0

    def forget(self) -> None:
        """The firmware has shown that it is alive."""
        self._loop = frozenset()

    def is_waiting(self) -> bool:
        """To see that, the CPU is run on a little."""
        loop = self._present_loop()
        if loop != self._loop:
            self._loop, self._since = loop, time.monotonic()
        return bool(loop)

    def has_settled(self) -> bool:
        """For a CPU that is waiting: whether no timer can end that, or none has for some time."""
        return not self._may_wake() or time.monotonic() - self._since >= _PATIENCE_SECONDS

    def why_polling_in_vain(self) -> str:
        """For a CPU that keeps reading a stopped NPU. It is empty if an interrupt or input may yet lead it on."""
        place = self._symbols.code_text(self._cpu.registers()[PC])
        if self._console.input_has_ended and not self._may_wake():
            return f"the firmware polls the NPU {place}, but that is stopped and stays so"
        self._findings.note("the firmware keeps polling the NPU while that is stopped, which is slow to simulate")
        return ""

    def why_for_ever(self) -> str:
        """For a CPU that is waiting. It is empty if there is hope, or if the firmware may mean to stay there."""
        registers = self._cpu.registers()
        place, number = self._symbols.code_text(registers[PC]), exception_number(registers)
        if number in FAULTS:
            return f"the {FAULTS[number]} handler never returns: it waits {place}"
        if number == _FIRST_INTERRUPT + corstone.NPU_INTERRUPT:
            return f"the handler of the NPU's interrupt never returns: it waits {place}; is that the default handler?"
        if not self.has_settled():
            return ""
        may_wake = self._may_wake()
        if any(step.reads_console for step in self._loop):
            waits = f"the firmware waits for the console {place}, and standard input has ended; {_REMEDY}"
            return waits if self._console.input_has_ended else ""
        sleeps = any(step.sleeps for step in self._loop)
        never = f"the firmware {'is asleep' if sleeps else 'waits'} {place}, on an interrupt that will never come"
        if self._npu.is_unheeded:
            return f"{never}: {self.why_unheeded()}"
        if self._findings.status:
            return f"the firmware has stopped {place}"
        if sleeps and not may_wake:
            return f"{never}: the NPU is not running, and no timer or other device can interrupt; {_REMEDY}"
        state = "has stood still for some seconds" if may_wake else "is in an endless loop"
        self._findings.note(f"the firmware {state}, and the NPU is not running; {_REMEDY}")
        return ""

    def why_unheeded(self) -> str:
        """Of an interrupt that the NPU has raised."""
        raised = f"the NPU has raised interrupt {corstone.NPU_INTERRUPT}"
        enabled = self._enabled()
        if enabled is None:
            return f"{raised}, and the firmware has not answered it"
        if corstone.NPU_INTERRUPT not in enabled:
            others = f", only {', '.join(map(str, sorted(enabled)))}" if enabled else ""
            return f"{raised}, but the firmware has not enabled that in the NVIC{others}"
        return f"{raised}, but PRIMASK or BASEPRI masks it, another handler holds it off, or its own ignores the NPU"

    def _may_wake(self) -> bool:
        """Whether anything but the NPU can interrupt."""
        enabled, systick = self._enabled(), self._cpu.word(_SYSTICK_CONTROL)
        if enabled is None or systick is None:
            return True
        silent = {corstone.NPU_INTERRUPT, *(corstone.CONSOLE_INTERRUPTS if self._console.input_has_ended else ())}
        return bool(enabled - silent) or systick & _TICKS_AND_INTERRUPTS == _TICKS_AND_INTERRUPTS

    def _enabled(self) -> set[int] | None:
        """The numbers of those interrupts. None if the CPU is not privileged to read them."""
        data = self._cpu.read(_ENABLED_INTERRUPTS, _INTERRUPT_BYTES)
        if data is None:
            return None
        bits = int.from_bytes(data, "little")
        return {number for number in range(bits.bit_length()) if bits >> number & 1}

    def _present_loop(self) -> Loop:
        """Empty unless two turns go just alike. A count in memory then cannot be changing, or a register would."""
        if self._cpu.is_asleep():
            return frozenset({_Step(tuple(self._cpu.registers()), sleeps=True)})
        steps = self._steps()
        turn: list[_Step] = []
        for step in islice(steps, _LONGEST_LOOP):
            if turn and step == turn[0]:
                return frozenset(turn) if list(islice(steps, len(turn) - 1)) == turn[1:] else frozenset()
            turn.append(step)
        return frozenset()

    def _steps(self) -> Iterator[_Step]:
        """They end before a breakpoint, and where the registers do not show all that may change."""
        while True:
            registers = self._cpu.registers()
            code = self._cpu.read(registers[PC], 4)
            if code is None or uses_other_registers(code) or self._cpu.has_breakpoint(registers[PC]):
                return
            if sleep := next((each for each in (*WFI, *WFE) if code.startswith(each)), None):
                yield _Step(tuple(registers), sleeps=True)
                self._cpu.set_registers(skipping(registers, len(sleep)))  # which the architecture allows
                continue
            reads_console = accesses(code, registers, corstone.CONSOLE_WINDOWS)
            if accesses(code, registers, corstone.DEVICES) and not reads_console:
                return
            yield _Step(tuple(registers), reads_console=reads_console)
            if self._cpu.step() != Stop.TRAPPED:
                return
