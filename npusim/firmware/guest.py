"""Lets the CPU run, looks at it every few milliseconds, and decides when the run is over."""

import time
from collections.abc import Callable

from npudriver.errors import Error
from npusim.firmware import corstone
from npusim.firmware.console import Console
from npusim.firmware.cpu_faults import FAULTS, exception_number
from npusim.firmware.findings import FINDING, FINE, UNMODELLED, Ending, Findings
from npusim.firmware.image import Image
from npusim.firmware.journal import Journal
from npusim.firmware.qemu.debugger import PC, SP, XPSR, Stop
from npusim.firmware.qemu.emulator import Emulator
from npusim.firmware.stalls import Stalls
from npusim.firmware.traps import Traps

_THUMB_STATE = 1 << 24  # in XPSR
# The seconds between looks at the CPU: while the NPU runs, while functions are sampled, and otherwise.
_WAITING_PERIOD, _SAMPLING_PERIOD, _USUAL_PERIOD = 0.0001, 0.002, 0.01
_FIRST_SILENCE, _LONGEST_PAUSE = 0.25, 1.0  # seconds before a silent CPU is examined, and between examinations
_LAST_WORDS = 20_000  # instructions in which firmware that has signalled its end can still give its status
_MOST_VAIN_POLLS = 500


class Guest:
    def __init__(
        self, emulator: Emulator, image: Image, traps: Traps, console: Console, journal: Journal, findings: Findings
    ) -> None:
        self._emulator = emulator
        self._cpu = emulator.cpu
        self._image = image
        self._traps = traps
        self._npu = traps.npu
        self._console = console
        self._signs = console.signs
        self._journal = journal
        self._findings = findings
        self._stalls = Stalls(emulator.cpu, traps.npu, console, image.symbols, findings)
        self._activity = 0  # as it was at the last look
        self._silent_since = self._examined = time.monotonic()
        self._signalled_at: int | None = None  # the CPU's instructions, when the console said that the run is over

    def run(self, outside_ending: Callable[[], Ending | None]) -> Ending:
        """`outside_ending` is asked at each look whether the run must be cut short."""
        self._reset()
        try:
            return self._finish(self._run_to_an_end(outside_ending))
        except Error as error:  # what the firmware has done so far is still worth its dumps and its trace
            return Ending(UNMODELLED, str(error))

    def _reset(self) -> None:
        for piece in self._image.pieces:
            writer = self._cpu if corstone.is_flash(piece.address) else self._emulator.bus
            writer.write(piece.address, piece.data)
        registers = self._cpu.registers()
        registers[SP], registers[PC] = self._emulator.bus.words(corstone.BOOT_ADDRESS, 2)
        registers[XPSR] = _THUMB_STATE
        self._cpu.set_registers(registers)
        self._traps.lay()

    def _run_to_an_end(self, outside_ending: Callable[[], Ending | None]) -> Ending:
        looked = time.monotonic()
        while True:
            self._cpu.resume()
            stop = self._cpu.stop_within(self._period())
            self._console.drain()
            if self._journal.keeps_runs:
                self._sample(stop)
            if self._signs.is_over and self._traps.is_mishap(stop):  # what comes after the end does not count
                return self._signalled_ending()
            ending = self._traps.serve(stop)
            if not ending and (stop == Stop.PAUSED or time.monotonic() > looked + _USUAL_PERIOD):
                ending = self._look() or self._cut_short(outside_ending())
                looked = time.monotonic()
            if ending:
                return ending

    def _period(self) -> float:
        if self._npu.is_running or self._signs.is_over:
            return _WAITING_PERIOD
        return _SAMPLING_PERIOD if self._journal.keeps_runs else _USUAL_PERIOD

    def _sample(self, stop: Stop) -> None:
        """Only a pause comes at a random place. Where else the CPU stops says nothing of what it has been doing."""
        function = self._image.symbols.function_at(self._cpu.registers()[PC]) if stop == Stop.PAUSED else ""
        self._journal.sample(self._emulator.instructions(), function)

    def _look(self) -> Ending | None:
        self._console.exchange()
        self._npu.catch_up()
        if self._signs.is_over:
            return self._signalled_ending() if self._has_had_its_say() else None
        self._traps.faults.follow(self._cpu.registers())
        if self._traps.vain_polls > _MOST_VAIN_POLLS and (cause := self._stalls.why_polling_in_vain()):
            return Ending(FINDING, cause)
        return self._examine_silence() if self._is_due_for_examination() else None

    def _signalled_ending(self) -> Ending:
        """A sign with no status may still come from an exit that has one."""
        ending = self._signs.ending()
        return ending if ending.status else self._traps.exit or ending

    def _has_had_its_say(self) -> bool:
        if self._signs.has_expected:
            return True
        executed = self._emulator.instructions()
        if self._signalled_at is None:
            self._signalled_at = executed
        return executed - self._signalled_at >= _LAST_WORDS or self._cpu.is_asleep()

    def _is_due_for_examination(self) -> bool:
        """That slows a CPU which is only busy, so the longer a silence lasts, the less often it is done."""
        now = time.monotonic()
        activity = self._console.traffic + self._traps.served
        if activity != self._activity or self._npu.is_running:
            self._activity = activity
            self._silent_since = self._examined = now
            self._stalls.forget()
        pause = min(max(_FIRST_SILENCE, self._examined - self._silent_since), _LONGEST_PAUSE)
        return now - self._examined >= pause

    def _examine_silence(self) -> Ending | None:
        self._examined = time.monotonic()
        self._signs.search_unfinished_line()
        if self._signs.is_over or not self._stalls.is_waiting():
            return None
        if self._traps.exit or (self._signs.has_parted and self._stalls.has_settled()):
            return self._signalled_ending()
        cause = self._stalls.why_for_ever()
        return Ending(FINDING, cause) if cause else None

    def _cut_short(self, ending: Ending | None) -> Ending | None:
        if ending is None:
            return None
        unheeded = f"; {self._stalls.why_unheeded()}" if self._npu.is_unheeded else ""
        return ending._replace(cause=f"{ending.cause}, with the CPU {self._place()}{unheeded}")

    def _finish(self, ending: Ending) -> Ending:
        self._console.drain()
        if self._signs.has_expected:  # the run was over then, however soon the firmware did more
            ending = Ending(FINE, is_cut_short=True)
        self._signs.search_unfinished_line()
        self._journal.sample(self._emulator.instructions(), "")
        self._traps.driver_calls.explain_refusal(self._npu, ending.is_cut_short)
        registers = self._cpu.registers()
        number = exception_number(registers)
        is_entering = registers[PC] in self._traps.faults.handlers  # and so has faulted only after its end
        if number in FAULTS and not (ending.cause or is_entering):
            self._traps.faults.follow(registers)
            self._findings.damage(f"the firmware ended in its {FAULTS[number]} handler")
        return ending

    def _place(self) -> str:
        return self._image.symbols.code_text(self._cpu.registers()[PC])
