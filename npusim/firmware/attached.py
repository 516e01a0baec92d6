"""The NPU and its timing adapters on the CPU's bus, with the passing of the NPU's time.

The two clocks are not tied, since instructions are not cycles. The NPU's time passes when the CPU waits for it.
"""

import time
from collections import Counter

from npudriver.errors import Error
from npudriver.isa import registers
from npusim.firmware import adapters, corstone
from npusim.firmware.findings import Findings
from npusim.firmware.journal import Journal
from npusim.firmware.launcher import Launcher
from npusim.firmware.qemu.emulator import Emulator
from npusim.npu.peripheral import Peripheral

_WORD_BYTES = 4
_FIRST_STRIDE = 64  # cycles that pass when a register is first polled; each further poll doubles them
_LONGEST_STRIDE = 1 << 40
_IDLE_READS = 64  # of one register, before a stopped NPU is taken to be polled
_WAKING_SECONDS = 1
_HEAD_START = 2_000  # instructions in which the CPU can get from starting the NPU to waiting for it


class AttachedNpu:
    def __init__(self, emulator: Emulator, launcher: Launcher, journal: Journal, findings: Findings) -> None:
        self._emulator, self._launcher, self._journal = emulator, launcher, journal
        self._findings = findings
        self._npu = Peripheral(launcher.npu, launcher.run, findings.unmodelled)
        self.has_been_read = False
        self.has_been_written = False
        self.is_running = False
        self.interrupt = False
        self.is_unheeded = False  # it has interrupted, and the firmware has not touched it since
        self._reads: Counter[int] = Counter()  # of each register, since the last write
        self._stride = _FIRST_STRIDE
        self._started_at = 0  # the CPU's instructions, at the run's start or its latest interrupt
        self._raised_at = 0.0

    def load(self, address: int, size: int) -> int:
        offset, byte = divmod(_offset_of(address), _WORD_BYTES)
        if byte + size > _WORD_BYTES:
            raise Error(f"the firmware reads across two of the NPU's registers, at {address:#010x}")
        return self._read(offset * _WORD_BYTES) >> 8 * byte & (1 << 8 * size) - 1

    def store(self, address: int, size: int, value: int) -> None:
        if size != _WORD_BYTES or address % _WORD_BYTES:
            raise Error(f"a write to a part of a register, as at {address:#010x}, is not modelled; write whole words")
        offset = _offset_of(address)
        if adapter := self._adapter_at(offset):
            adapter.write(offset % adapters.WINDOW_BYTES, value)
            return
        self.has_been_written = True
        self.is_unheeded = False
        self._reads.clear()
        self._stride = _FIRST_STRIDE
        if offset == registers.CMD.offset and not self.is_running:
            self._started_at = self._emulator.instructions()
        if offset == registers.RESET.offset and self.is_running:
            self._findings.failure("the firmware reset the NPU in mid-run, which on hardware leaves no result")
        self._npu.write(offset, value)
        self._follow()

    def catch_up(self) -> None:
        """For a CPU that is paused. If it has had its chance to get ready, the run goes on to its next interrupt."""
        if not self.is_running:
            return
        remaining = self._npu.cycles_to_signal
        executed = self._emulator.instructions() - self._started_at
        # After an interrupt in mid-run, a CPU that is asleep may only not have woken yet.
        may_be_waking = self.is_unheeded and time.monotonic() < self._raised_at + _WAKING_SECONDS
        if executed >= min(remaining, _HEAD_START) or (self._emulator.cpu.is_asleep() and not may_be_waking):
            self._npu.advance(remaining)
            self._follow()

    def _read(self, offset: int) -> int:
        if adapter := self._adapter_at(offset):
            return adapter.read(offset % adapters.WINDOW_BYTES)
        self._reads[offset] += 1
        if self._reads[offset] > (1 if self.is_running else _IDLE_READS):
            # Never past the run's end, or the PMU would count idle cycles that hang on how the firmware polls.
            self._npu.advance(min(self._stride, self._npu.cycles_to_signal) if self.is_running else _FIRST_STRIDE)
            self._stride = min(2 * self._stride, _LONGEST_STRIDE)
            self._follow()
        self.has_been_read = True
        self.is_unheeded = False
        return self._npu.read(offset)

    def _adapter_at(self, offset: int) -> adapters.Adapter | None:
        start = offset - offset % adapters.WINDOW_BYTES
        ports = (port for port, its_start in corstone.ADAPTER_OFFSETS.items() if its_start == start)
        return next((self._launcher.adapters[port] for port in ports), None)

    def _follow(self) -> None:
        """Passes on what has changed in the NPU."""
        was_running, self.is_running = self.is_running, self._npu.cycles_to_signal > 0
        if was_running and not self.is_running:
            self._journal.npu_stopped(self._emulator.instructions())
        if self._npu.interrupt != self.interrupt:
            self.interrupt = self.is_unheeded = self._npu.interrupt
            self._emulator.bus.set_interrupt(corstone.NPU_INTERRUPT, self.interrupt)
            if self.interrupt and self.is_running:
                self._started_at, self._raised_at = self._emulator.instructions(), time.monotonic()


def _offset_of(address: int) -> int:
    for window in corstone.NPU_WINDOWS:
        if address in window:
            return address - window.start
    raise Error(f"one instruction uses both the NPU's registers and {address:#010x}, which is not modelled")
