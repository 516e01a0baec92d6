"""Vela's memory modes: which layout each has, and which of them an NPU and a system allow."""

import re
from dataclasses import dataclass

from npudriver.errors import Error, choose
from npudriver.layouts import LAYOUTS
from npudriver.npus import Npu
from npudriver.program import Role
from npusim.boards.vela_ini import MODE, Keys, SystemConfig, arms_sections, name_in, with_inherited

AREA_KEYS: dict[Role, str] = {"constants": "const_mem_area", "arena": "arena_mem_area", "fast": "cache_mem_area"}
_AREAS = {"sram": "Axi0", "ext": "Axi1"}
_SIZE_KEY = "arena_cache_size"
_KEYS = (*AREA_KEYS.values(), _SIZE_KEY, "inherit")
# By the memory behind the ext port. With DRAM there, the NPU's family decides.
_SUITABLE_LAYOUTS = {"Sram": "Sram_Only", "OnChipFlash": "Shared_Sram", "OffChipFlash": "Shared_Sram"}


@dataclass(frozen=True)
class MemoryMode:
    """A Memory_Mode section."""

    name: str
    layout: str  # one of LAYOUTS
    sram_limit: int | None = None  # the bytes that Vela may plan with

    @property
    def keys(self) -> str:
        lines = [f"{AREA_KEYS[role]}={_AREAS[port]}" for role, port in LAYOUTS[self.layout].items()]
        if self.sram_limit is not None:
            lines.append(f"{_SIZE_KEY}={self.sram_limit}")
        return "\n".join(lines)


def memory_mode_named(name: str, npu: Npu) -> str:
    """The layout of one of Vela's own modes."""
    return usable_mode(name, npu).layout


def usable_mode(name: str, npu: Npu, system: SystemConfig | None = None) -> MemoryMode:
    mode = read_mode(name, system)
    if obstacle := _obstacle(mode, npu, system):
        raise Error(obstacle)
    return mode


def read_mode(name: str, system: SystemConfig | None = None) -> MemoryMode:
    """A mode of the system's own file, or else of Vela's."""
    sections = {**arms_sections(MODE), **(system.modes if system else {})}
    name = choose(name_in(str(name), MODE), sections, "memory mode")
    try:
        keys = with_inherited(name, sections, MODE)
        for key in keys:
            choose(key, _KEYS, "key")  # refuses any other
        sram_limit = _sram_limit(keys)
        return MemoryMode(name, layout_of(keys), sram_limit)
    except Error as error:
        raise Error(f"[{MODE}.{name}]: {error}") from None


def _sram_limit(keys: Keys) -> int | None:
    if _SIZE_KEY not in keys:
        return None
    digits = keys[_SIZE_KEY].replace("_", "")
    if not re.fullmatch(r"\d{1,20}", digits):
        raise Error(f"{_SIZE_KEY} must be a whole number of bytes, as in 393216, not {keys[_SIZE_KEY]!r}")
    return int(digits)


def layout_of(keys: Keys) -> str:
    """Vela keeps the cache in SRAM, so whatever shares its port is in SRAM too."""
    areas = {role: choose(keys.get(key, "Axi0"), _AREAS.values(), f"port for {key}") for role, key in AREA_KEYS.items()}
    ports = {role: "sram" if area == areas["fast"] else "ext" for role, area in areas.items()}
    for layout, its_ports in LAYOUTS.items():
        if its_ports == ports:
            return layout
    raise Error("it keeps the constants in SRAM and the arena outside it, which Vela refuses")


def usual_mode(layout: str) -> str:
    """The name of Vela's first choice among its modes with this layout."""
    return "Dedicated_Sram_384KB" if layout == "Dedicated_Sram" else layout


def default_mode(npu: Npu, system: SystemConfig | None) -> MemoryMode:
    """Vela's default, as far as the system allows it. The modes of a vendor's file come before Vela's."""
    if system is None:
        return read_mode(usual_mode(npu.family.default_memory_mode))
    layout = _SUITABLE_LAYOUTS.get(system.ext_memory, npu.family.default_memory_mode)
    usual = usual_mode(layout)
    own = [read_mode(name, system) for name in system.modes]
    usable = [mode for mode in own if not _obstacle(mode, npu, system)]
    if not usable:
        return read_mode(usual)
    # The suitable layout counts most, then the usual name, then the order in the file.
    return max(usable, key=lambda mode: (mode.layout == layout, mode.name == usual))


def _obstacle(mode: MemoryMode, npu: Npu, system: SystemConfig | None) -> str:
    """Why a mode cannot be used; empty if it can."""
    if LAYOUTS[mode.layout]["arena"] == "sram":
        return ""
    if not npu.family.ext_writable:
        return f"{mode.name} puts the arena behind the ext port, which is read-only on {npu.name}"
    if system and system.ext_memory.endswith("Flash"):
        return f"{mode.name} puts the arena behind the ext port, where {system.name} has {system.ext_memory}"
    return ""
