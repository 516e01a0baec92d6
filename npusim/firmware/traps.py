"""The places at which the CPU is made to stop, and what is done for it at each."""

from npudriver.errors import Error
from npusim.firmware import corstone
from npusim.firmware.attached import AttachedNpu
from npusim.firmware.cpu_faults import CpuFaults
from npusim.firmware.driver_calls import DriverCalls
from npusim.firmware.findings import Ending, Findings, exit_with
from npusim.firmware.image import Image
from npusim.firmware.instructions import NOP, accesses, skipping, text_of, transfer_in
from npusim.firmware.journal import Journal
from npusim.firmware.qemu.debugger import PC, Registers, Stop
from npusim.firmware.qemu.emulator import Emulator
from npusim.firmware.semihosting import CALL, NoInputYetError, Semihosting, calls_in

_WATCHED = (*corstone.NPU_WINDOWS, *corstone.LATER_NPU_WINDOWS)
_EXITS = ("_exit", "_sys_exit")  # as the GNU and the Arm C libraries name it


class Traps:
    def __init__(
        self,
        emulator: Emulator,
        image: Image,
        npu: AttachedNpu,
        semihosting: Semihosting | None,
        driver_calls: DriverCalls,
        journal: Journal,
        findings: Findings,
    ) -> None:
        self.npu = npu
        self.driver_calls = driver_calls
        self.faults = CpuFaults(emulator, image.symbols, findings)
        self.served = 0  # accesses to the NPU, and semihosting calls
        self.exit: Ending | None = None  # once the C library's exit has been called, which may then only loop
        self.vain_polls = 0  # accesses in a row to a stopped NPU, between which no register has changed
        self._at_last_access: Registers = []
        self._emulator = emulator
        self._cpu = emulator.cpu
        self._symbols = image.symbols
        self._semihosting = semihosting
        self._journal = journal
        self._calls = set(calls_in(image)) if semihosting else set()
        self._exits = {symbol.address for symbol in image.symbols.functions_called(*_EXITS)}

    def lay(self) -> None:
        for window in _WATCHED:
            self._cpu.watch(window)
        for address in self._calls | self._exits | self.driver_calls.entries:
            self._cpu.add_breakpoint(address)
        self.faults.follow(self._cpu.registers())

    def serve(self, stop: Stop) -> Ending | None:
        """Leaves the CPU ready to go on."""
        registers = self._cpu.registers()
        address = registers[PC]
        code = self._cpu.read(address, 4) or b""
        if stop == Stop.RESET:
            place = self._symbols.code_text(address)
            raise Error(f"the system was reset {place}, by the firmware or a watchdog, which is not modelled")
        if stop == Stop.WATCHED:
            self._access_npu(code, registers)
        elif stop == Stop.PAUSED:
            self._settle_watch(code, registers)
        elif address in self._calls and code.startswith(CALL):
            return self._semihost(registers)
        elif address in self.faults.handlers:
            self.faults.examine(registers)
        elif address in self.driver_calls.entries:
            self.driver_calls.examine(registers)
            self._cpu.step()  # past the breakpoint
        elif address in self._exits:
            self._journal.exited(self._emulator.instructions())
            self.exit = exit_with(registers[0])
            self._exits.remove(address)
            self._cpu.remove_breakpoint(address)
        return None

    def is_mishap(self, stop: Stop) -> bool:
        """Whether the CPU has stopped for a reset or a fault."""
        return stop == Stop.RESET or (stop == Stop.TRAPPED and self._cpu.registers()[PC] in self.faults.handlers)

    def _settle_watch(self, code: bytes, registers: Registers) -> None:
        """Our pause may have overtaken a watch. QEMU aborts if another fires before it has reported that one."""
        if accesses(code, registers, _WATCHED) and not self._cpu.is_asleep():
            self._emulator.try_out(NOP)  # any step makes it report

    def _access_npu(self, code: bytes, registers: Registers) -> None:
        if any(self._cpu.watched in window for window in corstone.LATER_NPU_WINDOWS):
            raise Error(
                f"the firmware looks for its NPU at {self._cpu.watched:#010x}, {self._symbols.code_text(registers[PC])}"
                f", so it is built for the Corstone-310, 315 or 320. {corstone.ONLY_THE_300}"
            )
        transfer = transfer_in(code)
        if transfer is None or PC in transfer.data:
            place = self._symbols.code_text(registers[PC])
            raise Error(f"the NPU's registers are used by {text_of(code)} {place}, which is not modelled")
        is_vain = registers == self._at_last_access and not self.npu.is_running
        self.vain_polls = self.vain_polls + 1 if is_vain else 0
        self._at_last_access = registers
        self._carry_on(transfer.carry_out(registers, self.npu))

    def _semihost(self, registers: Registers) -> Ending | None:
        assert self._semihosting
        try:
            result = self._semihosting.serve(registers[0], registers[1])
        except NoInputYetError:
            return None
        if isinstance(result, Ending):
            self._journal.exited(self._emulator.instructions())
            return result
        self._carry_on(skipping([result, *registers[1:]], len(CALL)))
        return None

    def _carry_on(self, registers: Registers) -> None:
        """After an instruction that was done in the CPU's place."""
        self._cpu.set_registers(registers)
        self._emulator.carried_out += 1
        self.served += 1
