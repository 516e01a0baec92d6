"""Describes a system to Vela, as a System_Config section."""

from dataclasses import replace

from npudriver.npus import Npu
from npusim.boards.system import Port, System
from npusim.boards.toml_system import preset
from npusim.boards.vela_ini import SystemConfig, usual_ports_used

_ARMS_PLATFORMS = ("corstone-fvp", "corstone-fpga")
# To Vela a burst length is the size below which a transfer is wasteful. These are the ones Arm tunes it with.
_SRAM_BURST_BYTES = {"u55": 32, "u65": 32, "u85": 64}
_EXT_BURST_BYTES = 128
# For a port that has no limit, which Vela cannot be told: the most that any NPU has outstanding.
_MOST_READS = 64
_MOST_WRITES = 32


def system_for_vela(system: System, npu: Npu, retune: bool) -> SystemConfig | None:
    """None for Arm's own platforms, which Vela's defaults are for, unless the user asks to retune."""
    if system.ini and not system.is_changed:
        return system.ini
    if not retune and any(system == preset(name, npu) for name in _ARMS_PLATFORMS):
        return None
    # Vela takes the bus to be an Ethos-U55's only if the section's name starts like this.
    name = f"Ethos_{npu.family.name.upper()}_npusim"
    keys = vela_system_config(system, npu)
    if system.ini:  # its file's memory modes still hold
        return replace(system.ini, name=name, keys=keys, files=())
    return SystemConfig(name, keys)


def vela_system_config(system: System, npu: Npu) -> str:
    """The keys of a System_Config section that tunes Vela's schedule to this system."""
    if system.ini and not system.is_changed:
        return system.ini.keys
    ext_memory = "Dram" if npu.family.ext_writable else "OffChipFlash"
    lines = [
        f"core_clock={system.clock}",
        "axi0_port=Sram",
        f"axi1_port={ext_memory}",
        *_memory_lines("Sram", system.sram, usual_ports_used(npu, "sram"), _SRAM_BURST_BYTES[npu.family.name]),
        *_memory_lines(ext_memory, system.ext, usual_ports_used(npu, "ext"), _EXT_BURST_BYTES),
    ]
    return "\n".join(lines)


def _memory_lines(memory: str, port: Port, ports_used: int, burst_bytes: int) -> list[str]:
    return [
        f"{memory}_clock_scale={port.beats_per_cycle}",
        f"{memory}_ports_used={ports_used}",
        f"{memory}_burst_length={burst_bytes}",
        f"{memory}_read_latency={port.read_latency}",
        f"{memory}_write_latency={port.write_latency}",
        f"{memory}_max_reads={port.max_reads or _MOST_READS}",
        f"{memory}_max_writes={port.max_writes or _MOST_WRITES}",
    ]
