"""Carries out a load or a store in the CPU's place. Capstone decodes it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import capstone
from capstone import arm

from npusim.firmware.qemu.debugger import PC, XPSR, Registers

NOP = b"\x00\xbf"
WFI, WFE = (b"\x30\xbf", b"\xaf\xf3\x03\x80"), (b"\x20\xbf", b"\xaf\xf3\x02\x80")  # each has two encodings

_WORD = 0xFFFF_FFFF
_NUMBERS = {getattr(arm, f"ARM_REG_R{number}"): number for number in range(16)}


class _Kind(NamedTuple):
    is_store: bool
    size: int = 4  # of each register's part, in bytes
    is_signed: bool = False


_KINDS = {
    getattr(arm, f"ARM_INS_{name}"): kind
    for names, kind in {
        "LDR LDRT LDA LDRD LDM LDMDB": _Kind(is_store=False),
        "LDRB LDRBT LDAB": _Kind(is_store=False, size=1),
        "LDRH LDRHT LDAH": _Kind(is_store=False, size=2),
        "LDRSB LDRSBT": _Kind(is_store=False, size=1, is_signed=True),
        "LDRSH LDRSHT": _Kind(is_store=False, size=2, is_signed=True),
        "STR STRT STL STRD STM STMDB": _Kind(is_store=True),
        "STRB STRBT STLB": _Kind(is_store=True, size=1),
        "STRH STRHT STLH": _Kind(is_store=True, size=2),
    }.items()
    for name in names.split()
}


class Device(Protocol):
    def load(self, address: int, size: int) -> int: ...

    def store(self, address: int, size: int, value: int) -> None: ...


class Transfer(NamedTuple):
    """A load or store of core registers, which lie one after another in memory."""

    length: int  # of the instruction, in bytes
    kind: _Kind
    data: Sequence[int]  # the registers
    base: int
    offset: int = 0
    indexed_by: int | None = None  # a register that is added to the base, after a shift
    shift: int = 0
    step: int = 0  # what the base then gains

    def address(self, registers: Registers) -> int:
        indexed = 0 if self.indexed_by is None else registers[self.indexed_by] << self.shift
        return registers[self.base] + self.offset + indexed & _WORD

    def carry_out(self, registers: Registers, device: Device) -> Registers:
        """Returns the registers as the instruction leaves them."""
        after = skipping(registers, self.length)
        after[self.base] = registers[self.base] + self.step & _WORD
        size = self.kind.size
        for position, register in enumerate(self.data):
            address = self.address(registers) + position * size
            if self.kind.is_store:
                device.store(address, size, registers[register] % (1 << 8 * size))
            else:
                loaded = device.load(address, size).to_bytes(size, "little")
                after[register] = int.from_bytes(loaded, "little", signed=self.kind.is_signed) & _WORD
        return after


@lru_cache(maxsize=4096)
def transfer_in(code: bytes) -> Transfer | None:
    """None if the code starts with any other instruction."""
    found = _decoded(code)
    if found is None or found.id not in _KINDS:
        return None
    listed = [_NUMBERS[operand.reg] for operand in found.operands if operand.type == arm.ARM_OP_REG]
    memory = next((operand for operand in found.operands if operand.type == arm.ARM_OP_MEM), None)
    if memory is None:  # a base, and then a list of registers
        base, *data = listed
        falls = found.id in (arm.ARM_INS_LDMDB, arm.ARM_INS_STMDB)
        step = 4 * len(data) * (-1 if falls else 1)
        return Transfer(found.size, _KINDS[found.id], data, base, min(step, 0), step=step if found.writeback else 0)
    last = found.operands[-1]
    step = last.imm if last.type == arm.ARM_OP_IMM else memory.mem.disp  # the first is added only afterwards
    return Transfer(
        found.size,
        _KINDS[found.id],
        listed,
        _NUMBERS[memory.mem.base],
        memory.mem.disp,
        _NUMBERS.get(memory.mem.index),
        memory.shift.value,
        step if found.writeback else 0,
    )


def accesses(code: bytes, registers: Registers, windows: Sequence[range]) -> bool:
    """Whether the code starts with a load or a store in one of those ranges of addresses."""
    transfer = transfer_in(code)
    return transfer is not None and any(transfer.address(registers) in window for window in windows)


def uses_other_registers(code: bytes) -> bool:
    """Whether the code starts with a floating-point or Helium instruction. All are encoded as a coprocessor's."""
    return code[1] & 0xEC == 0xEC


def text_of(code: bytes) -> str:
    found = _decoded(code)
    return f"'{found.mnemonic} {found.op_str}'" if found else f"the instruction {code.hex()}"


def _decoded(code: bytes) -> capstone.CsInsn | None:
    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8)
    decoder.detail = True
    return next(decoder.disasm(code, 0, count=1), None)


def skipping(registers: Registers, length: int) -> Registers:
    """The registers after an instruction that does nothing. It still uses up its place in an IT block."""
    after = list(registers)
    after[PC] += length
    status = registers[XPSR]
    # The block's state lies in two pieces. Its low five bits move up, until none of the low three is left.
    state = (status >> 10 & 0x3F) << 2 | status >> 25 & 0x3
    state = state & 0xE0 | state << 1 & 0x1F if state & 0x7 else 0
    after[XPSR] = status & ~(0x3F << 10 | 0x3 << 25) | (state >> 2) << 10 | (state & 0x3) << 25
    return after
