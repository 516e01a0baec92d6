"""The host's side of the core's APB port."""

import logging
from types import SimpleNamespace

from cocotbext.axi import ApbBus, ApbMaster, AxiResp

from npudriver.errors import Error

_PINS = {"i": "psel penable pwrite paddr pwdata pstrb", "o": "prdata pready pslverr"}


class Host:
    """Reads and writes 32-bit registers. Like the model, it raises `Error` for an access that is refused."""

    def __init__(self, dut):
        pins = {name: getattr(dut, f"apb_{name}_{way}") for way, names in _PINS.items() for name in names.split()}
        logging.getLogger("cocotb.apb").setLevel(logging.ERROR)
        self.apb = ApbMaster(ApbBus.from_entity(SimpleNamespace(_name="apb", _log=dut._log, **pins)), dut.clk_i)

    async def read(self, offset):
        answer = await self.apb.read(offset, 4)
        if answer.resp != AxiResp.OKAY:
            raise Error(f"the core refused a read of the register at {offset:#x}")
        return int.from_bytes(answer.data, "little")

    async def write(self, offset, value):
        answer = await self.apb.write(offset, value.to_bytes(4, "little"))
        if answer.resp != AxiResp.OKAY:
            raise Error(f"the core refused {value:#x} for the register at {offset:#x}")
