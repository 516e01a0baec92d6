"""The commands and field values that the core is to run, in the terms of npudriver.isa, and words that probe them."""

import re

from npudriver.isa.commands import HAS_PAYLOAD
from npudriver.isa.stream import Instruction
from npudriver.isa.u55 import COMMANDS

_LEFT_OUT = re.compile("POOL|ELEMENTWISE|PMU_MASK|PARALLEL|IFM2|OP[AB]_SCALE|OFM_SCALE|WEIGHT1|SCALE1|SIZE|SKIP")
_INT8 = {"value": {value % (1 << 16) for value in range(-128, 128)}}
_INT8_MAP = {"signed": [1], "precision": ["b8"]}
_ONLY = {
    "SET_IFM_PRECISION": _INT8_MAP | {"scaling": ["both_16_bit"], "rounding": ["double"]},
    "SET_OFM_PRECISION": _INT8_MAP | {"global_scale": [0]},
    "SET_IFM_UPSCALE": {"mode": ["none"]},
    "SET_ACC_FORMAT": {"format": ["i32"]},
    "SET_KERNEL_STRIDE": {"decomposition": ["d8x8"]},
    "SET_ACTIVATION": {"function": ["relu", *(f"table{n}" for n in range(8))], "clip_range": ["ofm", "int8"]},
    "SET_DMA0_SRC_REGION": {"internal": [0], "dimensions": ["1d"]},
    "SET_DMA0_DST_REGION": {"dimensions": ["1d"]},
    "SET_DMA0_LEN": {"value": range(1 << 32)},
    **{f"SET_{name}": _INT8 for name in ("IFM_ZERO_POINT", "OFM_ZERO_POINT", "ACTIVATION_MIN", "ACTIVATION_MAX")},
}


def in_subset(instruction):
    command, fields = instruction.command, instruction.fields
    undefined = any(field.meanings and isinstance(fields[field.name], int) for field in command.fields)
    if _LEFT_OUT.search(command.name) or instruction.reserved_bits or undefined:
        return False
    if fields.get("internal") and not fields["region"] & 1:  # a mask that leaves out the only core
        return False
    return all(fields[name] in values for name, values in _ONLY.get(command.name, {}).items())


def probes():
    """Each command with each bit flipped, and with each value of each narrow field, and the ends of int8."""
    for command in COMMANDS.by_code.values():
        usual = command.pack(signed=1) if "PRECISION" in command.name else 0
        operands = {usual, *(usual ^ 1 << bit for bit in range(48 if command.code & HAS_PAYLOAD else 16))}
        for field in command.fields:
            values = range(1 << field.width) if field.width <= 5 else (127, 128, -128, -129, -1)
            operands |= {usual & ~field.mask | value << field.low_bit & field.mask for value in values}
        if "DMA0" in command.name and "REGION" in command.name:
            operands |= {command.pack(internal=1, region=mask) for mask in range(8)}
        yield from (Instruction(command, operand) for operand in sorted(operands))
