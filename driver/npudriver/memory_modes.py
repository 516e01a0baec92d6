"""Which port each kind of memory lies behind. A command stream never says."""

from npudriver.errors import Error, choose
from npudriver.npus import Npu
from npudriver.program import Role

# The command stream lies with the constants.
MEMORY_MODES: dict[str, dict[Role, str]] = {
    "Sram_Only": {"constants": "sram", "arena": "sram", "fast": "sram"},
    "Shared_Sram": {"constants": "ext", "arena": "sram", "fast": "sram"},
    "Dedicated_Sram": {"constants": "ext", "arena": "ext", "fast": "sram"},
}


def memory_mode_named(name: str, npu: Npu) -> str:
    mode = choose(name, MEMORY_MODES, "memory mode")
    if MEMORY_MODES[mode]["arena"] == "ext" and not npu.family.ext_writable:
        raise Error(f"{mode} puts the arena behind the ext port, which is read-only on {npu.name}")
    return mode
