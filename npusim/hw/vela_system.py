"""A memory system in the terms of Vela's configuration files."""

import configparser
import difflib
import math
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import Npu
from npusim.hw.system import DEFAULT_SYSTEM, PORTS, Port, System, number, preset, typical_port, with_overrides

_PREFIX = "System_Config."
_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_SAME_IN_BOTH = ("read_latency", "write_latency", "max_reads", "max_writes")
_OF_A_MEMORY = ("clock_scale", "ports_used", "burst_length", *_SAME_IN_BOTH)
_KEYS = ("inherit", "core_clock", "axi0_port", "axi1_port", *(f"{m}_{key}" for m in _MEMORIES for key in _OF_A_MEMORY))
_SMALLEST_CAP = 50  # beats; a cap admits whole bursts, which would swamp a smaller one
_SMALLEST_SCALE = 1e-4


def _ports_used(npu: Npu, kind: str) -> int:
    """As Arm's own configurations count them."""
    return npu.ports(kind) if kind == "sram" or npu.macs > 1024 else 1


def vela_system_config(system: System, npu: Npu) -> str:
    """The keys of a System_Config section that tunes Vela's schedule to this system."""
    if system.vela_section:
        return system.vela_section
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


def read_vela_system(path: Path, section: str | None, npu: Npu) -> System:
    """`section` may be left out if the file has only one. As in Vela, `Arm/vela.ini` names Vela's own file."""
    bundled = Path(str(metadata.distribution("ethos-u-vela").locate_file("ethosu/config_files")))
    own = _sections(bundled / path if not path.exists() and (bundled / path).is_file() else path)
    try:
        if not own:
            raise Error(f"it has no [{_PREFIX}NAME] section")
        if not section and len(own) > 1:
            raise Error(f"it describes several systems; choose one, as in {path}:NAME, from: {', '.join(own)}")
        name = choose(_unprefixed(section), own, "section") if section else next(iter(own))
        # Vendors inherit from Arm's file, and give Vela both.
        return _system(name, _inherited(name, _sections(bundled / "Arm" / "vela.ini") | own), npu)
    except Error as error:
        raise Error(f"system file {path}: {error}") from None


def _unprefixed(section: str) -> str:
    section = section.strip("[] ")
    return section[len(_PREFIX) :] if section.lower().startswith(_PREFIX.lower()) else section


def _sections(path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        # An indented line would continue the value above it, and no value of Vela's has two lines.
        parser.read_file((line.strip() for line in files.read_text(path).splitlines()), path.name)
    except configparser.MissingSectionHeaderError as error:
        raise Error(
            f"system file {path} is not a valid .ini: line {error.lineno}, {error.line[:60]!r}, stands above the first "
            f"[{_PREFIX}NAME]; a title or a comment starts with ;"
        ) from None
    except configparser.Error as error:
        raise Error(f"system file {path} is not a valid .ini: {' '.join(str(error).split())}") from None
    sections: dict[str, dict[str, str]] = {}
    for title in parser.sections():
        if title.strip().lower().startswith(_PREFIX.lower()):
            if (name := _unprefixed(title)).lower() in map(str.lower, sections):
                raise Error(f"system file {path}: two sections are named {name}, letter case aside")
            sections[name] = {key: value.rstrip("; ").strip("\"'") for key, value in parser[title].items()}
    return sections


def _inherited(name: str, sections: dict[str, dict[str, str]]) -> dict[str, str]:
    keys, visited = dict(sections[name]), [name]
    while parent := keys.pop("inherit", ""):
        parent = choose(_unprefixed(parent), sections, "section to inherit from")
        if parent in visited:
            raise Error(f"its sections inherit in a circle: {', '.join([*visited, parent])}")
        visited.append(parent)
        keys = sections[parent] | keys
    return keys


def _system(name: str, written: dict[str, str], npu: Npu) -> System:
    given, notes = {}, []
    for key, value in written.items():
        if difflib.get_close_matches(key, map(str.lower, _KEYS), cutoff=0.8):
            given[choose(key, _KEYS, "key")] = value
        else:
            notes.append(f"{name}: {key} is not one of Vela's keys, and is ignored")
    ports, assumed = {}, [] if "core_clock" in given else ["clock"]
    default = preset(DEFAULT_SYSTEM, npu)
    settings = {"clock": number("core_clock", given.setdefault("core_clock", str(default.clock)))}
    for axi, kind in zip(("axi0_port", "axi1_port"), PORTS, strict=True):
        if axi not in given:
            notes.append(f"{name} has no {axi}, so it is Sram, as in Vela")
        memory = given[axi] = choose(given.get(axi, "Sram"), _MEMORIES, f"memory for {axi}")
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
    section = "\n".join(f"{key}={value}" for key, value in given.items())
    return replace(system, notes=tuple(dict.fromkeys(notes)), assumed=tuple(assumed), vela_section=section)


def _throttled(port: Port, beats_per_cycle: float) -> Port:
    stretch = math.ceil(_SMALLEST_CAP / (beats_per_cycle * port.period))
    period = port.period * stretch
    cap = round(beats_per_cycle * period)
    pulse_on = max(port.pulse_on * stretch, cap - 1)
    return replace(port, pulse_on=pulse_on, pulse_off=period - pulse_on, bandwidth_cap=cap)
