"""Finds the system that a user names: a preset, a TOML file or a Vela configuration."""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.npus import DEFAULT_NPU, NPUS, Npu, default_npu_for
from npusim.boards.system import System
from npusim.boards.toml_system import preset, preset_file, read_toml_system, require_among

_INI_SECTION = re.compile(r"(?P<file>.*\.ini)(?::(?P<section>[^/\\]*))?", re.IGNORECASE)


class FoundSystem(NamedTuple):
    """A system whose file, if it has one, has been read. Its figures depend on the NPU."""

    for_npu: Callable[[Npu], System]
    default_npu: Npu = DEFAULT_NPU  # for which a source model is compiled, if the user names none
    only_npu: Npu | None = None  # if it has no other

    def as_board(self) -> System | None:
        """None unless it names its memories, in which case it has only one NPU."""
        system = self.for_npu(self.only_npu) if self.only_npu else None
        return system if system and system.board else None


def find_system(system: System | files.PathLike, called: str = "system") -> FoundSystem:
    """Takes a preset's name, a TOML file, or a Vela configuration as FILE.ini or FILE.ini:SECTION."""
    if isinstance(system, System):
        return _given(system)
    if ini := _INI_SECTION.fullmatch(str(system)):
        from npusim.boards.ini_system import read_ini_system

        section = read_ini_system(Path(ini["file"]), ini["section"])
        return FoundSystem(cache(section.for_npu), default_npu_for(section.origin.name))
    path = Path(system)
    if path.suffix or os.path.isfile(path):
        written = read_toml_system(path)
        return FoundSystem(cache(written.for_npu), written.only_npu or DEFAULT_NPU, written.only_npu)
    written = preset_file(str(system), called)
    return FoundSystem(partial(preset, str(system)), written.only_npu or DEFAULT_NPU, written.only_npu)


def _given(system: System) -> FoundSystem:
    """A system that was built in Python."""
    if system.board is None:
        return FoundSystem(lambda npu: system, default_npu_for(system.ini.name if system.ini else ""))
    own = NPUS[system.board.npu]

    def for_npu(npu: Npu) -> System:
        require_among(npu, (own.name,), system.name)
        return system

    return FoundSystem(for_npu, own, own)


def load_system(system: System | files.PathLike, npu: Npu) -> System:
    return find_system(system).for_npu(npu)
