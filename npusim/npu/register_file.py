"""The registers that say what the NPU is and what it is to run. They only hold words: writing one starts nothing."""

from functools import cache
from typing import Any

from npudriver.driver import AxiLimits, Pointer
from npudriver.isa import registers
from npudriver.isa.registers import Register
from npudriver.npus import Npu
from npusim.npu.records import Launch

WORD_BITS = 32
HIGH_WORD = 4  # bytes from a register that is wider than a word to its second word


@cache
def _writable_bits(npu: Npu) -> dict[int, int]:
    """By the offset of each setting."""
    settings = [registers.QCONFIG, registers.QSIZE, registers.REGIONCFG]
    if npu.is_u85:
        settings += [registers.POWER_CTRL, *registers.MEM_ATTR, *registers.AXI_PORT.values()]
    else:
        settings += [registers.LOCK, *registers.AXI_LIMIT]
    bits = {register.offset: register.defined_bits for register in settings}
    for address in (registers.QBASE, *registers.BASEP):
        bits[address.offset] = address.defined_bits
        bits[address.offset + HIGH_WORD] = (1 << npu.family.address_bits - WORD_BITS) - 1
    return bits


class RegisterFile:
    """As it is after a reset to `levels`, the word that was written to RESET."""

    def __init__(self, npu: Npu, levels: int) -> None:
        self._is_u85 = npu.is_u85
        self._writable_bits = _writable_bits(npu)
        self.words = dict.fromkeys(self._writable_bits, 0)  # by offset
        self.words[registers.ID.offset] = npu.family.id_word
        self.words[registers.CONFIG.offset] = npu.config_word
        self.words[registers.PROT.offset] = levels & registers.PROT.defined_bits
        self.words[registers.REVISION.offset] = 0

    def write(self, offset: int, value: int) -> None:
        """A register that can only be read ignores this."""
        if offset in self._writable_bits:
            self.words[offset] = value & self._writable_bits[offset]

    def launch(self) -> Launch:
        ports = self._ports_by_route()
        stream = Pointer(self._address(registers.QBASE), ports[self._fields(registers.QCONFIG)["route"]])
        routes = self._fields(registers.REGIONCFG).values()
        bases = {
            region: Pointer(self._address(registers.BASEP[region]), ports[route]) for region, route in enumerate(routes)
        }
        limits = {kind: self._limits(kind) for kind in registers.AXI_PORT}
        return Launch(stream, self.words[registers.QSIZE.offset], bases, limits)

    def _ports_by_route(self) -> tuple[str, ...]:
        if self._is_u85:
            return tuple(self._fields(register)["port"] for register in registers.MEM_ATTR)
        return registers.ROUTE_PORTS

    def _limits(self, kind: str) -> AxiLimits:
        if self._is_u85:
            fields = self._fields(registers.AXI_PORT[kind])
        else:  # of the port's two AXI_LIMIT registers, the first stands for both
            fields = self._fields(registers.AXI_LIMIT[registers.ROUTE_PORTS.index(kind)])
        longest = len(registers.BURST_BYTES) - 1  # the code above it is reserved
        burst_bytes = registers.BURST_BYTES[min(fields["max_beats"], longest)]
        return AxiLimits(fields["reads_m1"] + 1, fields["writes_m1"] + 1, burst_bytes)

    def _address(self, register: Register) -> int:
        return self.words[register.offset] | self.words[register.offset + HIGH_WORD] << WORD_BITS

    def _fields(self, register: Register) -> dict[str, Any]:
        return register.unpack(self.words[register.offset])
