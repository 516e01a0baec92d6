"""Finds the system that a user names: a preset, a TOML file or a Vela configuration."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import DEFAULT_NPU, Npu, default_npu_for
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.system import FILE_VERSION, KEYS, System, preset, with_overrides
from npusim.boards.vela_system import read_vela_system
from npusim.support.toml_text import parse_toml, pop_version


def _from_toml(path: Path, text: str, npu: Npu) -> System:
    """A file changes the preset that its `base` names, so it need list only what differs."""
    settings: dict[str, Any] = {}
    try:
        for key, value in parse_toml(text).items():
            entries = (
                {f"{key}.{inner}": item for inner, item in value.items()} if isinstance(value, dict) else {key: value}
            )
            for spelling, item in entries.items():
                if (name := choose(spelling, ("version", "name", "base", *KEYS), "setting")) in settings:
                    raise Error(f"it gives {name} twice")
                settings[name] = item
        if not settings:
            raise Error("it has no settings")
        pop_version(settings, FILE_VERSION)
        base = replace(preset(settings.pop("base", DEFAULT_SYSTEM), npu), name=str(settings.pop("name", path.stem)))
        return with_overrides(base, settings)
    except Error as error:
        raise Error(f"system file {path}: {error}") from None


class FoundSystem(NamedTuple):
    """A system whose file, if it has one, has been read. Its figures depend on the NPU."""

    for_npu: Callable[[Npu], System]
    default_npu: Npu = DEFAULT_NPU  # for which a source model is compiled, if the user names none


def find_system(system: System | files.PathLike) -> FoundSystem:
    """Takes a preset's name, a TOML file, or a Vela configuration as FILE.ini or FILE.ini:SECTION."""
    if isinstance(system, System):
        return FoundSystem(lambda npu: system, default_npu_for(system.ini.name if system.ini else ""))
    if ini := re.fullmatch(r"(.*\.ini)(?::([^/\\]*))?", str(system), re.IGNORECASE):
        section = read_vela_system(Path(ini[1]), ini[2])
        return FoundSystem(cache(section.for_npu), default_npu_for(section.origin.name))
    path = Path(system)
    if path.suffix or path.is_file():
        return FoundSystem(cache(partial(_from_toml, path, files.read_text(path))))
    return FoundSystem(cache(partial(preset, str(system))))


def load_system(system: System | files.PathLike, npu: Npu) -> System:
    return find_system(system).for_npu(npu)
