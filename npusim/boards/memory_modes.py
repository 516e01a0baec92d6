"""Vela's memory modes: which layout each has, and which of them an NPU and a system allow."""

from dataclasses import dataclass

from npudriver.errors import Error, choose
from npudriver.layouts import LAYOUTS
from npudriver.npus import Npu
from npudriver.program import Role
from npusim.boards.vela_ini import MODE, Keys, SystemConfig, arms_sections, name_in, with_inherited

AREA_KEYS: dict[Role, str] = {"constants": "const_mem_area", "arena": "arena_mem_area", "fast": "cache_mem_area"}
_AREAS = {"sram": "Axi0", "ext": "Axi1"}
_SIZE_KEY = "arena_cache_size"


@dataclass(frozen=True)
class MemoryMode:
    """A Memory_Mode section."""

    name: str
    layout: str  # one of LAYOUTS
    sram_limit: int | None = None  # the bytes that Vela may plan with

    @property
    def keys(self) -> str:
        lines = [f"{AREA_KEYS[role]}={_AREAS[port]}" for role, port in LAYOUTS[self.layout].items()]
        return "\n".join(lines if self.sram_limit is None else [*lines, f"{_SIZE_KEY}={self.sram_limit}"])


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
        for key in keys.keys() - AREA_KEYS.values():
            choose(key, (*AREA_KEYS.values(), _SIZE_KEY, "inherit"), "key")
        size = keys.get(_SIZE_KEY)
        if size is not None and not size.replace("_", "").isdecimal():
            raise Error(f"{_SIZE_KEY} must be a whole number of bytes, as in 393216, not {size!r}")
        return MemoryMode(name, layout_of(keys), None if size is None else int(size.replace("_", "")))
    except Error as error:
        raise Error(f"[{MODE}.{name}]: {error}") from None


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
    by_memory = {"Sram": "Sram_Only", "OnChipFlash": "Shared_Sram", "OffChipFlash": "Shared_Sram"}
    layout = by_memory.get(system.ext_memory if system else "", npu.family.default_memory_mode)
    usual = usual_mode(layout)
    own = (read_mode(name, system) for name in (system.modes if system else ()))
    usable = [mode for mode in own if not _obstacle(mode, npu, system)] or [read_mode(usual)]
    return max(usable, key=lambda mode: (mode.layout == layout, mode.name == usual))


def _obstacle(mode: MemoryMode, npu: Npu, system: SystemConfig | None) -> str:
    if LAYOUTS[mode.layout]["arena"] == "sram":
        return ""
    if not npu.family.ext_writable:
        return f"{mode.name} puts the arena behind the ext port, which is read-only on {npu.name}"
    if system and system.ext_memory.endswith("Flash"):
        return f"{mode.name} puts the arena behind the ext port, where {system.name} has {system.ext_memory}"
    return ""
