"""npu_top behind the driver's `Device` protocol.

The driver blocks, so it runs in a thread: call it through `cocotb.task.bridge`.
"""

import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.task import resume
from cocotb.triggers import First, Timer

from npudriver.driver import DEFAULT_LIMITS
from npudriver.isa.registers import CMD
from rtl_tb.support import clocking
from rtl_tb.support.host import Host
from rtl_tb.support.memory import AxiMemory
from rtl_tb.support.system import RTL_CORE

_PAGE = 4096


class RtlDevice:
    """The host's buffers are copied to the RAM when a run starts, and back after a wait, as a cache would be."""

    def __init__(self, dut, allocations, system=RTL_CORE, patience=10_000):
        self.dut, self.host, self.patience = dut, Host(dut), patience  # cycles to wait for an interrupt
        self.limits = DEFAULT_LIMITS["u55"]
        sram = AxiMemory(dut, "axi0", system.sram, self.limits["sram"])
        self.ports = {"sram": sram, "ext": AxiMemory(dut, "axi1", system.ext, self.limits["ext"], sram.mem)}
        self._ram, self._allocations = sram, allocations
        last_page = max(each.address + len(each.buffer) for each in allocations) // _PAGE
        for port in self.ports.values():
            port.unmapped = range((last_page + 1) * _PAGE, 1 << 32)

    @property
    def interrupt(self):
        return bool(self.dut.irq_o.value)

    def read(self, offset):
        return resume(self.host.read)(offset)

    def write(self, offset, value):
        if offset == CMD.offset and CMD.unpack(value)["run"]:
            for each in self._allocations:
                self._ram.write(each.address, each.buffer.tobytes())
        resume(self.host.write)(offset, value)

    def advance(self, cycles):
        passed = resume(self._wait)(min(cycles, self.patience))
        assert self.interrupt or passed == cycles, f"the core gave no interrupt in {self.patience:,} cycles"
        self.copy_back()
        return passed

    def copy_back(self):
        for each in self._allocations:
            if each.buffer.flags.writeable and len(each.buffer):
                each.buffer[:] = np.frombuffer(self._ram.read(each.address, len(each.buffer)), np.uint8)

    async def _wait(self, cycles):
        start = get_sim_time("ns")
        if cycles:
            await First(self.dut.irq_o.rising_edge, Timer(cycles * clocking.PERIOD_NS, "ns"))
        return round((get_sim_time("ns") - start) / clocking.PERIOD_NS)
