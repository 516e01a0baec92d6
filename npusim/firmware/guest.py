"""Lets the CPU run, and serves it wherever it stops, until the run is over."""

import time
from collections.abc import Callable

from npudriver.errors import Error
from npusim.firmware import corstone
from npusim.firmware.attached import AttachedNpu
from npusim.firmware.console import Console
from npusim.firmware.cpu_faults import FAULTS, CpuFaults, exception_number
from npusim.firmware.driver_calls import DriverCalls
from npusim.firmware.findings import FINDING, FINE, UNMODELLED, Ending, Findings
from npusim.firmware.image import Image
from npusim.firmware.instructions import NOP, accesses, skipping, text_of, transfer_in
from npusim.firmware.journal import Journal
from npusim.firmware.qemu.debugger import PC, SP, XPSR, Registers, Stop
from npusim.firmware.qemu.emulator import Emulator
from npusim.firmware.semihosting import CALL, NoInputYetError, Semihosting, calls_in
from npusim.firmware.signs import Signs
from npusim.firmware.stalls import Stalls

_THUMB_STATE = 1 << 24  # in XPSR
_WATCHED = (*corstone.NPU_WINDOWS, *corstone.LATER_NPU_WINDOWS)
# The seconds between looks at the CPU: while the NPU runs, while functions are sampled, and otherwise.
_WAITING_PERIOD, _SAMPLING_PERIOD, _USUAL_PERIOD = 0.001, 0.002, 0.01
_FIRST_SILENCE, _LONGEST_PAUSE = 0.25, 1.0  # seconds before a silent CPU is examined, and between examinations
_LAST_WORDS = 20_000  # instructions in which firmware that has signalled its end can still give its status
_MOST_VAIN_POLLS = 5_000


class Guest:
    def __init__(
        self,
        emulator: Emulator,
        image: Image,
        npu: AttachedNpu,
        console: Console,
        signs: Signs,
        semihosting: Semihosting | None,
        driver_calls: DriverCalls,
        journal: Journal,
        findings: Findings,
    ) -> None:
        self._emulator, self._cpu, self._image, self._symbols = emulator, emulator.cpu, image, image.symbols
        self._npu, self._console, self._signs, self._semihosting = npu, console, signs, semihosting
        self._driver_calls, self._journal, self._findings = driver_calls, journal, findings
        self._faults = CpuFaults(emulator, image.symbols, findings)
        self._stalls = Stalls(emulator.cpu, npu, console, image.symbols, findings)
        self._calls = set(calls_in(image)) if semihosting else set()
        self._exits = {symbol.address for symbol in image.symbols.functions_called("_exit", "_sys_exit")}
        self._served_calls = 0
        self._activity = (0, 0, 0)  # as it was at the last look
        self._silent_since = self._examined = time.monotonic()
        self._signalled_at: int | None = None  # the CPU's instructions, when the console said that the run is over

    def run(self, outside_ending: Callable[[], Ending | None]) -> Ending:
        """`outside_ending` is asked now and then whether the run must be cut short."""
        self._reset()
        try:
            return self._finish(self._run_to_an_end(outside_ending))
        except Error as error:  # what the firmware has done so far is still worth its dumps and its trace
            return Ending(UNMODELLED, str(error))

    def _run_to_an_end(self, outside_ending: Callable[[], Ending | None]) -> Ending:
        looked = time.monotonic()
        while True:
            self._cpu.resume()
            stop = self._cpu.stop_within(looked + self._period() - time.monotonic())
            self._console.drain()
            ending = self._serve(stop)
            if not ending and (stop == Stop.PAUSED or time.monotonic() > looked + _USUAL_PERIOD):
                ending = self._look() or self._cut_short(outside_ending())
                looked = time.monotonic()
            if ending:
                return ending

    def _reset(self) -> None:
        for piece in self._image.pieces:
            self._emulator.bus.write(piece.address, piece.data)
        registers = self._cpu.registers()
        registers[SP], registers[PC] = self._emulator.bus.words(corstone.BOOT_ADDRESS, 2)
        registers[XPSR] = _THUMB_STATE
        self._cpu.set_registers(registers)
        for window in _WATCHED:
            self._cpu.watch(window)
        for address in self._calls | self._exits | self._driver_calls.entries:
            self._cpu.add_breakpoint(address)
        self._faults.follow(registers)

    def _period(self) -> float:
        if self._npu.is_running or self._signs.is_over:
            return _WAITING_PERIOD
        return _SAMPLING_PERIOD if self._journal.keeps_runs else _USUAL_PERIOD

    def _serve(self, stop: Stop) -> Ending | None:
        if stop == Stop.RESET:
            raise Error(f"the system was reset {self._place()}, by the firmware or a watchdog, which is not modelled")
        registers = self._cpu.registers()
        code = self._cpu.read(registers[PC], 4) or b""
        if stop == Stop.PAUSED and not self._cpu.is_asleep() and accesses(code, registers, _WATCHED):
            # Our pause may have overtaken a watch, and QEMU aborts if one fires before the last has been reported.
            # Any step makes it report.
            self._emulator.try_out(NOP)
        elif stop == Stop.WATCHED:
            self._access_npu(code, registers)
        elif stop == Stop.PAUSED:
            self._sample(registers)
        elif registers[PC] in self._calls and code.startswith(CALL):
            return self._semihost(registers)
        elif registers[PC] in self._faults.handlers:
            self._faults.examine(registers)
        else:
            if registers[PC] in self._driver_calls.entries:
                self._driver_calls.examine(registers)
            elif registers[PC] in self._exits:
                self._journal.exited(self._emulator.instructions())
            self._cpu.step()  # past the breakpoint
        return None

    def _access_npu(self, code: bytes, registers: Registers) -> None:
        place = self._symbols.code_text(registers[PC])
        if any(self._cpu.watched in window for window in corstone.LATER_NPU_WINDOWS):
            raise Error(
                f"the firmware looks for its NPU at {self._cpu.watched:#010x}, {place}, so it is built for the "
                f"Corstone-310, 315 or 320. {corstone.ONLY_THE_300}"
            )
        transfer = transfer_in(code)
        if transfer is None or PC in transfer.data:
            raise Error(f"the NPU's registers are used by {text_of(code)} {place}, which is not modelled")
        self._cpu.set_registers(transfer.carry_out(registers, self._npu))
        self._emulator.carried_out += 1

    def _semihost(self, registers: Registers) -> Ending | None:
        assert self._semihosting
        try:
            result = self._semihosting.serve(registers[0], registers[1])
        except NoInputYetError:
            return None
        if isinstance(result, Ending):
            self._journal.exited(self._emulator.instructions())
            return result
        self._served_calls += 1
        self._cpu.set_registers(skipping([result, *registers[1:]], len(CALL)))
        self._emulator.carried_out += 1
        return None

    def _sample(self, registers: Registers) -> None:
        if self._journal.keeps_runs:
            self._journal.sample(self._emulator.instructions(), self._symbols.function_at(registers[PC]))

    def _look(self) -> Ending | None:
        """What is done now and then, whatever the CPU is at."""
        self._console.exchange()
        if self._signs.is_over:
            return self._signalled_ending()
        self._npu.catch_up()
        self._faults.follow(self._cpu.registers())
        if self._npu.vain_polls > _MOST_VAIN_POLLS:
            return Ending(
                FINDING, f"the firmware polls the NPU {self._place()}, but that is stopped and will not change"
            )
        now = time.monotonic()
        activity = (self._console.traffic, self._npu.accesses, self._served_calls)
        if activity != self._activity or self._npu.is_running:
            self._activity, self._silent_since, self._examined = activity, now, now
            self._stalls.forget()
        pause = min(max(_FIRST_SILENCE, self._examined - self._silent_since), _LONGEST_PAUSE)
        if now - self._examined < pause:
            return None
        self._examined = now
        return self._examine_silence()

    def _signalled_ending(self) -> Ending | None:
        if self._signs.has_expected:
            return Ending(FINE)
        executed = self._emulator.instructions()
        if self._signalled_at is None:
            self._signalled_at = executed
        if executed - self._signalled_at < _LAST_WORDS and not self._cpu.is_asleep():
            return None
        return self._signs.ending()

    def _examine_silence(self) -> Ending | None:
        self._signs.search_unfinished_line()
        if self._signs.is_over or not self._stalls.is_waiting():
            return None
        if parting := self._signs.parting():
            return parting
        cause = self._stalls.why_for_ever()
        return Ending(FINDING, cause) if cause else None

    def _cut_short(self, ending: Ending | None) -> Ending | None:
        if ending is None:
            return None
        unheeded = f"; {self._stalls.why_unheeded()}" if self._npu.is_unheeded else ""
        return ending._replace(cause=f"{ending.cause}, with the CPU {self._place()}{unheeded}")

    def _finish(self, ending: Ending) -> Ending:
        self._console.drain()
        self._signs.search_unfinished_line()
        self._journal.sample(self._emulator.instructions(), "")
        if not ending.cause or ending.status == FINDING:
            self._driver_calls.explain_idleness(self._npu.accesses > 0, self._npu.has_been_written)
        registers = self._cpu.registers()
        self._faults.follow(registers)
        if (number := exception_number(registers)) in FAULTS and not ending.cause:
            self._findings.damage(f"the firmware ended in its {FAULTS[number]} handler")
        return ending

    def _place(self) -> str:
        return self._symbols.code_text(self._cpu.registers()[PC])
