"""npu_top behind the driver's `Device` protocol.

The driver blocks, so it runs in a thread: call it through `cocotb.task.bridge`.
"""

import numpy as np
from cocotb.task import resume
from cocotb.triggers import First, Timer

from npudriver.driver import DEFAULT_LIMITS
from npudriver.isa.registers import CMD
from npusim.boards.system import RTL_CORE
from rtl_tb.support import clocking
from rtl_tb.support.host import Host
from rtl_tb.support.memory import AxiMemory

_PAGE = 4096


class RtlDevice:
    """Mapped buffers are copied to the RAM when a run starts, and back at an interrupt, as a cache would be."""

    def __init__(self, dut, system=RTL_CORE, patience=10_000):
        self.dut, self.host, self.patience = dut, Host(dut), patience  # cycles to wait for an interrupt
        self.limits = DEFAULT_LIMITS["u55"]
        sram = AxiMemory(dut, "axi0", system.sram, self.limits["sram"])
        self.ports = {"sram": sram, "ext": AxiMemory(dut, "axi1", system.ext, self.limits["ext"], sram.mem)}
        self._ram, self._buffers, self._next_address = sram, {}, _PAGE

    def read(self, offset):
        return resume(self.host.read)(offset)

    def write(self, offset, value):
        if offset == CMD.offset and CMD.unpack(value)["run"]:
            for address, buffer in self._buffers.items():
                self._ram.write(address, buffer.tobytes())
        resume(self.host.write)(offset, value)

    def map(self, buffer):
        address = self._next_address
        self._buffers[address] = buffer
        self._next_address += (len(buffer) // _PAGE + 1) * _PAGE
        for port in self.ports.values():
            port.unmapped = range(self._next_address, 1 << 32)
        return address

    def wait_for_interrupt(self):
        resume(self._interrupt)()
        self.copy_back()

    def copy_back(self):
        for address, buffer in self._buffers.items():
            if buffer.flags.writeable and len(buffer):
                buffer[:] = np.frombuffer(self._ram.read(address, len(buffer)), np.uint8)

    async def _interrupt(self):
        if not self.dut.irq_o.value:
            await First(self.dut.irq_o.rising_edge, Timer(self.patience * clocking.PERIOD_NS, "ns"))
        assert self.dut.irq_o.value, f"the core gave no interrupt in {self.patience:,} cycles"
