"""npu_command_check against the tables of npudriver.isa."""

import cocotb
from cocotb.triggers import Timer

from npudriver.isa.commands import HAS_PAYLOAD, PARAMETER
from npudriver.isa.u55 import COMMANDS
from rtl_tb.support.compare import same_values
from rtl_tb.support.subset import in_subset, probes

_OPCODES = 1 << 10


async def _is_supported(dut, code, operand):
    parameter, payload = divmod(operand, 1 << PARAMETER) if code & HAS_PAYLOAD else (operand, 0)
    dut.code_i.value, dut.parameter_i.value, dut.payload_top_i.value = code, parameter, payload >> 20
    await Timer(1, "ns")
    return bool(dut.supported_o.value)


@cocotb.test
async def every_field_of_every_command(dut):
    for probe in probes():
        supported = await _is_supported(dut, probe.command.code, probe.operand)
        same_values(f"support for {probe.command.name} {probe.operand:#x}", supported, in_subset(probe))


@cocotb.test
async def codes_that_mean_nothing(dut):
    codes = {opcode | flag for opcode in range(_OPCODES) for flag in (0, HAS_PAYLOAD)}
    codes |= {code ^ 1 << bit for code in COMMANDS.by_code for bit in range(16)}
    for code in sorted(codes - set(COMMANDS.by_code)):
        same_values(f"support for the code {code:#06x}", await _is_supported(dut, code, 0), False)
