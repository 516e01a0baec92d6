"""Reads a system from a System_Config section of one of Vela's configuration files."""

import difflib
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from npudriver.errors import Error, choose
from npudriver.npus import NPUS, Npu
from npusim.boards import DEFAULT_SYSTEM, vela_ini
from npusim.boards.settings import number, with_overrides
from npusim.boards.system import Port, System
from npusim.boards.toml_system import preset
from npusim.boards.vela_ini import MODE, SYSTEM, SystemConfig, usual_ports_used

_AXI_PORTS = ("axi0_port", "axi1_port")
_MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_SAME_IN_BOTH = ("read_latency", "write_latency", "max_reads", "max_writes")  # in Vela's file and in a `Port`
_MEMORY_KEYS = ("clock_scale", "ports_used", "burst_length", *_SAME_IN_BOTH)
_KEYS = ("inherit", "core_clock", *_AXI_PORTS, *(f"{memory}_{key}" for memory in _MEMORIES for key in _MEMORY_KEYS))
_LIKENESS_OF_A_TYPO = 0.8  # to one of those keys
_SMALLEST_CAP = 50  # beats; a cap admits whole bursts, which would swamp a smaller one
_SMALLEST_SCALE = 1e-4
# An NPU that the default system gives each kind of external memory.
_NPU_WITH = {"OffChipFlash": NPUS["ethos-u55-256"], "Dram": NPUS["ethos-u65-256"]}


class IniSystem(NamedTuple):
    """A System_Config section as it is written. What it leaves out depends on the NPU."""

    path: Path
    origin: SystemConfig
    written: dict[str, str]  # its keys, with all that it inherits

    def for_npu(self, npu: Npu) -> System:
        try:
            return _Translation(self, npu).system()
        except Error as error:
            raise Error(f"system file {self.path}: {error}") from None


def read_ini_system(path: Path, section: str | None) -> IniSystem:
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
        inherits_from_arm = any(each not in own for each in vela_ini.lineage(name, sections, SYSTEM))
        own_file = str(path) if is_bundled else os.path.abspath(path)  # Vela looks for DIR/FILE among its own
        config_files = (vela_ini.ARMS_FILE, own_file) if inherits_from_arm else (own_file,)

        origin = SystemConfig(name, keys="", files=config_files, modes=modes)
        return IniSystem(path, origin, vela_ini.with_inherited(name, sections, SYSTEM))
    except Error as error:
        raise Error(f"system file {path}: {error}") from None


class _Translation:
    """Turns a section into settings for one NPU, and records what it had to assume on the way."""

    def __init__(self, section: IniSystem, npu: Npu) -> None:
        self._origin = section.origin
        self._name = section.origin.name
        self._npu = npu
        self._notes: list[str] = []
        self._assumed: list[str] = []
        self._settings: dict[str, float] = {}
        self._given = self._known_keys(section.written)

    def system(self) -> System:
        clock = self._clock()
        sram_memory, ext_memory = self._memories()
        sram = self._port("sram", sram_memory)
        ext = self._port("ext", ext_memory)
        system = with_overrides(System(self._name, clock, sram, ext), self._settings)

        keys = "\n".join(f"{key}={value}" for key, value in self._given.items())
        return replace(
            system,
            notes=tuple(dict.fromkeys(self._notes)),  # two ports with one kind of memory say the same
            assumed=tuple(self._assumed),
            ini=replace(self._origin, keys=keys, ext_memory=ext_memory),
            is_changed=False,
        )

    def _known_keys(self, written: dict[str, str]) -> dict[str, str]:
        """A key that is nearly one of Vela's is an error. Any other is a vendor's own."""
        given = {}
        for key, value in written.items():
            if difflib.get_close_matches(key, map(str.lower, _KEYS), cutoff=_LIKENESS_OF_A_TYPO):
                given[choose(key, _KEYS, "key")] = value
            else:
                self._notes.append(f"{self._name}: {key} is not one of Vela's keys, and is ignored")
        return given

    def _clock(self) -> float:
        if "core_clock" not in self._given:
            self._given["core_clock"] = str(preset(DEFAULT_SYSTEM, self._npu).clock)
            self._assumed.append("clock")
        self._settings["clock"] = number("core_clock", self._given["core_clock"])
        return self._settings["clock"]

    def _memories(self) -> list[str]:
        """Vela's names for what lies behind the sram port and the ext port."""
        memories = []
        for axi in _AXI_PORTS:
            if axi not in self._given:
                self._notes.append(f"{self._name} has no {axi}, so it is Sram, as in Vela")
            memories.append(choose(self._given.get(axi, "Sram"), _MEMORIES, f"memory for {axi}"))
        on_axi0, on_axi1 = memories
        if on_axi0 != "Sram" and on_axi1 == "Sram":
            self._notes.append(
                f"{self._name} has its SRAM on axi1_port, so that is simulated as the sram port, and axi0_port as ext"
            )
            memories.reverse()
        self._given.update(zip(_AXI_PORTS, memories, strict=True))
        return memories

    def _port(self, kind: str, memory: str) -> Port:
        """The usual port for this memory, at the section's bandwidth. Its other figures go among the settings."""
        values = {}
        for key in _MEMORY_KEYS:
            if (full_key := f"{memory}_{key}") in self._given:
                values[key] = number(full_key, self._given[full_key])

        for key in _SAME_IN_BOTH:
            if key in values:
                self._settings[f"{kind}.{key}"] = values[key]
            else:
                self._assumed.append(f"{kind}.{key}")
        self._assumed += [f"{kind}.max_burst", f"{kind}.path_latency"]

        scale = self._clock_scale(memory, values.get("clock_scale"))
        if scale < 1:
            self._assumed += [f"{kind}.pulse_on", f"{kind}.pulse_off"]

        usual = usual_ports_used(self._npu, kind)
        used = values.get("ports_used") or usual
        if used != usual:
            self._notes.append(
                f"{self._name}: the bandwidth of {used:g} {memory} port(s) is spread over the NPU's {usual}"
            )
        return _throttled(_typical_port(memory, self._npu), beats_per_cycle=min(1, scale * used / usual))

    def _clock_scale(self, memory: str, scale: float | None) -> float:
        key = f"{memory}_clock_scale"
        if scale is None:
            self._notes.append(f"{self._name} has no {key}, so it is 1, as in Vela")
            return 1
        if scale < _SMALLEST_SCALE:
            raise Error(f"{key} must be at least {_SMALLEST_SCALE}, not {scale:g}")
        if scale > 1:
            self._notes.append(f"{self._name}: {key} is {scale:g}, but a port moves at most one beat a cycle")
        return scale


def _typical_port(memory: str, npu: Npu) -> Port:
    """The default system's port for one of Vela's kinds of memory."""
    default = preset(DEFAULT_SYSTEM, npu)
    if memory in ("Sram", "OnChipFlash"):
        return default.sram
    its_own_memory = "Dram" if npu.family.ext_writable else "OffChipFlash"
    if memory == its_own_memory:
        return default.ext
    borrowed = preset(DEFAULT_SYSTEM, _NPU_WITH[memory]).ext
    return replace(borrowed, max_burst=default.ext.max_burst, path_latency=default.ext.path_latency)


def _throttled(port: Port, beats_per_cycle: float) -> Port:
    """The period is stretched until the cap is large enough, and the pulse until the cap can be reached."""
    stretch = math.ceil(_SMALLEST_CAP / (beats_per_cycle * port.period))
    period = port.period * stretch
    cap = round(beats_per_cycle * period)
    pulse_on = max(port.pulse_on * stretch, cap - 1)
    return replace(port, pulse_on=pulse_on, pulse_off=period - pulse_on, bandwidth_cap=cap)
