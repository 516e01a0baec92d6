"""Finds the system that a user names: a preset, a TOML file or a Vela configuration."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import DEFAULT_NPU, Npu, default_npu_for
from npusim.boards.system import DEFAULT_SYSTEM, FILE_VERSION, KEYS, System, preset, with_overrides
from npusim.boards.vela_system import read_vela_system
from npusim.support.toml_text import parse_toml, pop_version


def _from_toml(path: Path, npu: Npu) -> System:
    """A file changes the preset that its `base` names, so it need list only what differs."""
    settings: dict[str, Any] = {}
    text = files.read_text(path)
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


def default_npu_on(system: System | files.PathLike) -> Npu:
    """The NPU for which a source model is compiled, if the user names none."""
    ini = load_system(system, DEFAULT_NPU).ini
    return default_npu_for(ini.name if ini else "")


def load_system(system: System | files.PathLike, npu: Npu) -> System:
    """Takes a preset's name, a TOML file, or a Vela configuration as FILE.ini or FILE.ini:SECTION."""
    if isinstance(system, System):
        return system
    if ini := re.fullmatch(r"(.*\.ini)(?::([^/\\]*))?", str(system), re.IGNORECASE):
        return read_vela_system(Path(ini[1]), ini[2], npu)
    path = Path(system)
    return _from_toml(path, npu) if path.suffix or path.is_file() else preset(str(system), npu)
