"""Catches the CPU as it enters a fault handler, and says which fault it met and where."""

from npusim.firmware import corstone
from npusim.firmware.findings import Findings
from npusim.firmware.qemu.debugger import LR, PC, SP, XPSR, Registers
from npusim.firmware.qemu.emulator import Emulator
from npusim.firmware.symbols import Symbols

FAULTS = {3: "HardFault", 4: "MemManage", 5: "BusFault", 6: "UsageFault", 7: "SecureFault"}  # by exception number
_VTOR, _CFSR, _HFSR, _MMFAR, _BFAR = 0xE000_ED08, 0xE000_ED28, 0xE000_ED2C, 0xE000_ED34, 0xE000_ED38
# By their bits in CFSR.
_KINDS = {
    0: "a memory protection fault, on fetching an instruction",
    1: "a memory protection fault, on an access to {mmfar}",
    3: "a memory protection fault, on restoring registers from the stack",
    4: "a memory protection fault, on saving registers to the stack, which may have overflowed",
    5: "a memory protection fault, on saving the floating-point registers",
    8: "a bus fault, on fetching an instruction",
    9: "a bus fault, on an access to {bfar}",
    10: "a bus fault, on an earlier write",
    11: "a bus fault, on restoring registers from the stack",
    12: "a bus fault, on saving registers to the stack, which may have overflowed",
    13: "a bus fault, on saving the floating-point registers",
    16: "a usage fault: an undefined instruction",
    17: "a usage fault: a jump to an even address, as through a null or damaged function pointer",
    18: "a usage fault: a return from an exception with a damaged link register",
    19: "a usage fault: a floating-point or Helium instruction, while CPACR has that unit turned off",
    20: "a usage fault: a stack overflow",
    24: "a usage fault: an unaligned access",
    25: "a usage fault: a division by zero",
}
_NO_FRAME = 1 << 4 | 1 << 12 | 1 << 20  # the faults that keep the CPU from saving where it was
_BAD_VECTOR = 1 << 1  # in HFSR
_BREAKPOINT = b"\xbe"  # the second byte of any BKPT
_ON_PROCESS_STACK = 1 << 2  # in the link register of a handler
_READ_PROCESS_STACK = b"\xef\xf3\x09\x80"  # the instruction MRS r0, PSP
_SAVED_LR, _SAVED_PC = 5, 6  # among the words that the CPU saves on the stack
_SEARCHED_WORDS = 256


def exception_number(registers: Registers) -> int:
    """Of the handler that the CPU is in, or 0 if it is in none."""
    return registers[XPSR] & 0x1FF


class CpuFaults:
    def __init__(self, emulator: Emulator, symbols: Symbols, findings: Findings) -> None:
        self._emulator, self._cpu, self._bus = emulator, emulator.cpu, emulator.bus
        self._symbols, self._findings = symbols, findings
        self.handlers: set[int] = set()  # at which there are breakpoints
        self._is_explained = False  # the fault that is being handled

    def follow(self, registers: Registers) -> None:
        """Keeps up with the vector table, which firmware may move or change."""
        number = exception_number(registers)
        if number in FAULTS and not self._is_explained:  # it came before its new handler was known
            self._explain(number, "at a place that is no longer known", saved_pc=None)
        table = None if number else self._cpu.word(_VTOR)
        if table is not None and corstone.memory_at(table, 4 * (max(FAULTS) + 1)):
            vectors = self._bus.words(table + 4 * min(FAULTS), len(FAULTS))
            self._break_at({vector - 1 for vector in vectors if vector % 2})
            self._is_explained = False

    def examine(self, registers: Registers) -> None:
        """For a CPU that has just entered one of the handlers. Firmware often has one for interrupts too."""
        self._break_at(self.handlers - {registers[PC]})
        number = exception_number(registers)
        if number not in FAULTS:
            return
        stack = registers[SP]
        if registers[LR] & _ON_PROCESS_STACK:  # QEMU 7.2 does not show that register
            stack = self._emulator.try_out(_READ_PROCESS_STACK)[0]
        if (self._cpu.word(_CFSR) or 0) & _NO_FRAME or not corstone.memory_at(stack, 4 * (_SAVED_PC + 1)):
            self._explain(number, self._deepest_caller(stack), saved_pc=None)
            return
        frame = self._bus.words(stack, _SAVED_PC + 1)
        place = self._symbols.code_text(frame[_SAVED_PC])
        caller = self._symbols.function_at(frame[_SAVED_LR] - 2)
        if caller and not self._symbols.function_at(frame[_SAVED_PC]):
            place += f", called from '{caller}'"
        self._explain(number, place, frame[_SAVED_PC])

    def _break_at(self, handlers: set[int]) -> None:
        for address in self.handlers - handlers:
            self._cpu.remove_breakpoint(address)
        for address in handlers - self.handlers:
            self._cpu.add_breakpoint(address)
        self.handlers = handlers

    def _explain(self, number: int, place: str, saved_pc: int | None) -> None:
        self._is_explained = True
        self._findings.note(f"the CPU took a {FAULTS[number]} {place}. It is {self._kind(number, saved_pc)}")

    def _kind(self, number: int, saved_pc: int | None) -> str:
        status = self._cpu.word(_CFSR) or 0
        addresses = {"mmfar": self._address_in(_MMFAR), "bfar": self._address_in(_BFAR)}
        if kinds := [kind.format(**addresses) for bit, kind in _KINDS.items() if status >> bit & 1]:
            return ", and ".join(kinds)
        if saved_pc is not None and self._cpu.read(saved_pc + 1, 1) == _BREAKPOINT:
            return "a breakpoint instruction, with no debugger or semihosting to serve it"
        if (self._cpu.word(_HFSR) or 0) & _BAD_VECTOR:
            return "a bus fault, on reading the vector table"
        return "a breach of the security state" if number == max(FAULTS) else "an exception that could not be taken"

    def _address_in(self, register: int) -> str:
        address = self._cpu.word(register) or 0
        if corstone.memory_at(address):
            return self._symbols.data_text(address)
        return f"{address:#010x}, where QEMU's Corstone-300 has no memory and no device that answers"

    def _deepest_caller(self, stack: int) -> str:
        """The first return address that is left on the stack."""
        for address in range(stack, stack + 4 * _SEARCHED_WORDS, 4):
            word = self._bus.words(address, 1)[0] if corstone.memory_at(address, 4) else 0
            if word % 2 and (function := self._symbols.function_at(word)):
                return f"in or below '{function}'"
        return "at a place that it could not save"
