"""How Vela is told the system and the memory mode, and what it says that it understood.

Vela reads more into a configuration than its values: it takes the bus width from a section's name, and merges sections
of the same name. So it gets the user's own files and names, and no option that the plain command would not have.
"""

import os
import re
from argparse import ArgumentError, ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from npudriver.errors import Error
from npudriver.npus import Npu
from npusim.boards.memory_modes import AREA_KEYS, MemoryMode, default_mode, layout_of, usable_mode
from npusim.boards.vela_ini import (
    ARMS_FILE,
    MODE,
    SYSTEM,
    IniFile,
    SystemConfig,
    arms_sections,
    lineage,
    section_text,
)
from npusim.compiler.vela_command import Vela

_DEFAULT_SYSTEMS = {
    "u55": "Ethos_U55_High_End_Embedded",
    "u65": "Ethos_U65_Client_Server",
    "u85": "Ethos_U85_SYS_DRAM_Mid",
}
_ADDRESS_SPACE = 1 << 32  # which is how Vela says that there is no limit


class Configuration(NamedTuple):
    words: tuple[str, ...] = ()
    own_file: str = ""  # the sections that none of the user's files has, to be given before those files


def split_options(
    options: Sequence[str], npu: Npu, system: SystemConfig | None
) -> tuple[SystemConfig | None, list[str]]:
    """The system as --config and --system-config among the options leave it, and the other options."""
    reader = ArgumentParser(add_help=False, exit_on_error=False)
    reader.add_argument("--config", action="append", default=[])
    reader.add_argument("--system-config")
    try:
        given, others = reader.parse_known_args(options)
    except ArgumentError as error:
        raise Error(f"Vela's {error}") from None
    if given.system_config:
        known = system if system and system.files else SystemConfig("", "", () if given.config else (ARMS_FILE,))
        system = replace(known, name=given.system_config, keys="", ext_memory="")
    elif given.config and system is None:
        system = SystemConfig(_DEFAULT_SYSTEMS[npu.family.name], "", (ARMS_FILE,))
    if system is None:
        return None, others
    for path in filter(os.path.isfile, given.config):  # any other is one of Vela's own
        system = replace(system, modes={**system.modes, **IniFile(path).sections(MODE)})
    if system.keys and not system.files:  # a section that npusim writes
        return system, [*(f"--config={path}" for path in given.config), *others]
    return replace(system, files=(*system.files, *given.config)), others


def mode_for(name: str | None, npu: Npu, system: SystemConfig | None) -> MemoryMode:
    return usable_mode(name, npu, system) if name else default_mode(npu, system)


def without_system(vela: Vela, mode: MemoryMode | None) -> Configuration:
    """Leaves to Vela's defaults whatever the user did."""
    if mode is None:
        return Configuration()
    if not vela.is_before(4):  # from when it reads its own file unasked
        return Configuration(("--memory-mode", mode.name))
    arms = () if vela.is_before(3, 4) else ("--config", ARMS_FILE)
    return Configuration((*arms, "--memory-mode", mode.name), section_text(MODE, mode.name, mode.keys))


def from_files(system: SystemConfig, mode: MemoryMode) -> Configuration:
    paths, own_file = system.files, ""
    if mode.name not in system.modes:
        own_file = section_text(MODE, mode.name, mode.keys)
    elif lineage(mode.name, {**arms_sections(MODE), **system.modes}, MODE) - system.modes.keys():
        paths = (ARMS_FILE, *paths)
    configs = (word for path in dict.fromkeys(paths) for word in ("--config", path))
    return Configuration((*configs, "--system-config", system.name, "--memory-mode", mode.name), own_file)


def written_out(system: SystemConfig, mode: MemoryMode) -> Configuration:
    own_file = section_text(SYSTEM, system.name, system.keys) + section_text(MODE, mode.name, mode.keys)
    return Configuration(("--system-config", system.name, "--memory-mode", mode.name), own_file)


def reported_mode(log: str) -> MemoryMode | None:
    """What --verbose-config prints. Defaults differ from release to release, and a vendor's Vela has its own."""
    section = re.search(r"^Memory Mode \((.*)\):\n((?: .*\n)+)", log, re.MULTILINE)
    if not section:
        return None
    keys = dict(re.findall(r"(\w+) = (\w+)", section[2]))
    if "Changing const_mem_area from Sram" in log:  # Vela's books call constants in SRAM on-chip flash
        keys[AREA_KEYS["constants"]] = keys[AREA_KEYS["fast"]]
    size = int(keys.get("arena_cache_size", _ADDRESS_SPACE))
    return MemoryMode(section[1], layout_of(keys), size if size < _ADDRESS_SPACE else None)


def without_report(log: str) -> str:
    """The log, but for what --verbose-config prints and the remarks on defaults that go with it."""
    headings = r"(?:Configuration files|System Configuration \(.*\)|Memory Mode \(.*\)|Architecture Settings):"
    return re.sub(rf"(?m)^(?:{headings}\n(?: .*\n)*|Warning: No .* specified\. Using a default.*\n)", "", log)
