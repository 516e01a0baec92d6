"""Which registers of a stream hold signed numbers. For some, that depends on their tensor's type."""

import re
from collections.abc import Sequence

from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.stream import Instruction

_ALWAYS_SIGNED = re.compile(r"STRIDE[_01]|SKIP|BASE\d")  # addresses wrap, so these may count backwards
_TENSOR_OF = {
    "SET_IFM_ZERO_POINT": "IFM",
    "SET_IFM2_ZERO_POINT": "IFM2",
    "SET_IFM2_SCALAR": "IFM2",
    "SET_OFM_ZERO_POINT": "OFM",
    "SET_ACTIVATION_MIN": "OFM",
    "SET_ACTIVATION_MAX": "OFM",
}


def signed_commands(commands: Sequence[Instruction]) -> set[int]:
    """Their offsets. A tensor's type is that which the next operation finds, since it may be set later."""
    signed = {found.offset for found in commands if _ALWAYS_SIGNED.search(found.command.name)}
    wide_and_unsigned: dict[str, bool] = {}  # only such a tensor has a use for values past 32,767
    waiting: list[Instruction] = []
    for found in commands:
        name = found.command.name
        if name in _TENSOR_OF:
            waiting.append(found)
        elif name.endswith("_PRECISION"):
            tensor = name.split("_")[1]
            wide_and_unsigned[tensor] = not found.fields["signed"] and found.fields["precision"] != "b8"
        if name in KERNEL_COMMANDS or found is commands[-1]:
            signed.update(each.offset for each in waiting if not wide_and_unsigned.get(_TENSOR_OF[each.command.name]))
            waiting.clear()
    return signed
