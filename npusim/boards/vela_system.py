"""A memory system in the terms of Vela's configuration files."""

import difflib
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from npudriver.errors import Error, choose
from npudriver.npus import Npu
from npusim.boards import vela_ini
from npusim.boards.system import (
    DEFAULT_SYSTEM,
    PATH_LATENCIES,
    PORTS,
    Port,
    System,
    number,
    preset,
    typical_port,
    with_overrides,
)
from npusim.boards.vela_ini import MODE, SYSTEM, SystemConfig

_AXI_PORTS = ("axi0_port", "axi1_port")
_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_SAME_IN_BOTH = ("read_latency", "write_latency", "max_reads", "max_writes")
_OF_A_MEMORY = ("clock_scale", "ports_used", "burst_length", *_SAME_IN_BOTH)
_KEYS = ("inherit", "core_clock", *_AXI_PORTS, *(f"{m}_{key}" for m in _MEMORIES for key in _OF_A_MEMORY))
_SMALLEST_CAP = 50  # beats; a cap admits whole bursts, which would swamp a smaller one
_SMALLEST_SCALE = 1e-4


def _ports_used(npu: Npu, kind: str) -> int:
    """As Arm's own configurations count them."""
    return npu.ports(kind) if kind == "sram" or npu.macs > 1024 else 1


def system_for_vela(system: System, npu: Npu, retune: bool) -> SystemConfig | None:
    """None for Arm's own platforms, which Vela's defaults are for, unless the user asks to retune."""
    if system.ini and not system.is_changed:
        return system.ini
    if not retune and system in (preset(name, npu) for name in PATH_LATENCIES):
        return None
    # Vela takes the bus to be an Ethos-U55's only if the section's name starts like this.
    name = f"Ethos_{npu.family.name.upper()}_npusim"
    return replace(system.ini or SystemConfig("", ""), name=name, keys=vela_system_config(system, npu), files=())


def vela_system_config(system: System, npu: Npu) -> str:
    """The keys of a System_Config section that tunes Vela's schedule to this system."""
    if system.ini and not system.is_changed:
        return system.ini.keys
    ext_memory = "Dram" if npu.family.ext_writable else "OffChipFlash"
    lines = [f"core_clock={system.clock}", "axi0_port=Sram", f"axi1_port={ext_memory}"]
    # To Vela a burst length is the size below which a transfer is wasteful. These are the ones Arm tunes it with.
    for memory, kind, burst in (("Sram", "sram", 64 if npu.is_u85 else 32), (ext_memory, "ext", 128)):
        port = system.port(kind)
        settings = {
            "clock_scale": port.beats_per_cycle,
            "ports_used": _ports_used(npu, kind),
            "burst_length": burst,
            "read_latency": port.read_latency,
            "write_latency": port.write_latency,
            "max_reads": port.max_reads or 64,
            "max_writes": port.max_writes or 32,
        }
        lines += [f"{memory}_{key}={value}" for key, value in settings.items()]
    return "\n".join(lines)


class VelaSystem(NamedTuple):
    """A System_Config section as it is written. What it leaves out depends on the NPU."""

    path: Path
    origin: SystemConfig
    written: dict[str, str]  # its keys, with all that it inherits

    def for_npu(self, npu: Npu) -> System:
        try:
            return _system(self.origin, self.written, npu)
        except Error as error:
            raise Error(f"system file {self.path}: {error}") from None


def read_vela_system(path: Path, section: str | None) -> VelaSystem:
    """`section` may be left out if the file has only one. As in Vela, `Arm/vela.ini` names Vela's own file."""
    file = vela_ini.IniFile(path)
    own = file.sections(SYSTEM)
    is_bundled = vela_ini.is_bundled(path)
    modes = {} if is_bundled else file.sections(MODE)
    try:
        if not own:
            raise Error(f"it has no [{SYSTEM}.NAME] section")
        if not section and len(own) > 1:
            raise Error(f"it describes several systems; choose one, as in {path}:NAME, from: {', '.join(own)}")
        name = choose(vela_ini.name_in(section, SYSTEM), own, "section") if section else next(iter(own))
        # Vendors inherit from Arm's file, and give Vela both.
        sections = vela_ini.arms_sections(SYSTEM) | own
        arms_file = (vela_ini.ARMS_FILE,) if vela_ini.lineage(name, sections, SYSTEM) - own.keys() else ()
        own_file = str(path) if is_bundled else os.path.abspath(path)  # Vela looks for DIR/FILE among its own
        origin = SystemConfig(name, "", (*arms_file, own_file), modes=modes)
        return VelaSystem(path, origin, vela_ini.with_inherited(name, sections, SYSTEM))
    except Error as error:
        raise Error(f"system file {path}: {error}") from None


def _system(origin: SystemConfig, written: dict[str, str], npu: Npu) -> System:
    name, given, notes = origin.name, {}, []
    for key, value in written.items():
        if difflib.get_close_matches(key, map(str.lower, _KEYS), cutoff=0.8):
            given[choose(key, _KEYS, "key")] = value
        else:
            notes.append(f"{name}: {key} is not one of Vela's keys, and is ignored")
    ports, assumed = {}, [] if "core_clock" in given else ["clock"]
    default = preset(DEFAULT_SYSTEM, npu)
    settings = {"clock": number("core_clock", given.setdefault("core_clock", str(default.clock)))}
    notes += [f"{name} has no {axi}, so it is Sram, as in Vela" for axi in _AXI_PORTS if axi not in given]
    memories = [choose(given.get(axi, "Sram"), _MEMORIES, f"memory for {axi}") for axi in _AXI_PORTS]
    if memories[0] != "Sram" and memories[1] == "Sram":
        notes.append(f"{name} has its SRAM on axi1_port, so that is simulated as the sram port, and axi0_port as ext")
        memories.reverse()
    given |= dict(zip(_AXI_PORTS, memories, strict=True))
    for memory, kind in zip(memories, PORTS, strict=True):
        values = {
            key: number(f"{memory}_{key}", given[f"{memory}_{key}"])
            for key in _OF_A_MEMORY
            if f"{memory}_{key}" in given
        }
        if "clock_scale" not in values:
            notes.append(f"{name} has no {memory}_clock_scale, so it is 1, as in Vela")
        if (scale := values.get("clock_scale", 1)) < _SMALLEST_SCALE:
            raise Error(f"{memory}_clock_scale must be at least {_SMALLEST_SCALE}, not {scale:g}")
        if scale > 1:
            notes.append(f"{name}: {memory}_clock_scale is {scale:g}, but a port moves at most one beat a cycle")
        usual = _ports_used(npu, kind)
        if (used := values.get("ports_used") or usual) != usual:
            notes.append(f"{name}: the bandwidth of {used:g} {memory} port(s) is spread over the NPU's {usual}")
        ports[kind] = _throttled(typical_port(memory, npu), min(1, scale * used / usual))
        settings |= {f"{kind}.{key}": values[key] for key in _SAME_IN_BOTH if key in values}
        assumed += [f"{kind}.{key}" for key in (*_SAME_IN_BOTH, "max_burst", "path_latency") if key not in values]
        if scale < 1:
            assumed += [f"{kind}.pulse_on", f"{kind}.pulse_off"]
    system = with_overrides(System(name, default.clock, ports["sram"], ports["ext"]), settings)
    keys = "\n".join(f"{key}={value}" for key, value in given.items())
    ini = replace(origin, keys=keys, ext_memory=memories[1])
    return replace(system, notes=tuple(dict.fromkeys(notes)), assumed=tuple(assumed), ini=ini, is_changed=False)


def _throttled(port: Port, beats_per_cycle: float) -> Port:
    stretch = math.ceil(_SMALLEST_CAP / (beats_per_cycle * port.period))
    period = port.period * stretch
    cap = round(beats_per_cycle * period)
    pulse_on = max(port.pulse_on * stretch, cap - 1)
    return replace(port, pulse_on=pulse_on, pulse_off=period - pulse_on, bandwidth_cap=cap)
