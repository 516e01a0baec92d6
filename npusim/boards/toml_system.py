"""Reads a system from a TOML file. A preset is such a file, and can say nothing that a user's cannot."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import NPUS, Npu, npu_named
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.constants import FAMILIES
from npusim.boards.presets import PRESET_FILES
from npusim.boards.settings import setting_named, with_overrides
from npusim.boards.system import FILE_VERSION, Port, System
from npusim.support.toml_text import parse_toml, pop_version

_FILE_KEYS = ("version", "name", "base", "npus", "variant")  # that are not settings
_NO_LIMITS = Port(read_latency=0, write_latency=0, max_reads=0, max_writes=0, pulse_on=0, pulse_off=0, bandwidth_cap=0)
_BLANK = System(name="", clock=0, sram=_NO_LIMITS, ext=_NO_LIMITS)


class _Variant(NamedTuple):
    """Settings that hold only on some NPUs."""

    npus: tuple[str, ...]
    settings: dict[str, Any]


class TomlSystem(NamedTuple):
    """A system file as it is written. It lists only what differs from its base."""

    path: Path
    name: str
    base: str | None  # a preset; None only in the default one, from which all others start
    npus: tuple[str, ...]  # that it runs streams for
    settings: dict[str, Any]
    variants: list[_Variant]

    def for_npu(self, npu: Npu) -> System:
        if npu.name not in self.npus:
            raise Error(f"the system {self.name} runs streams for {', '.join(self.npus)} only, not for {npu.name}")
        settings = dict(self.settings)
        for variant in self.variants:
            if npu.name in variant.npus:
                settings |= variant.settings
        try:
            base = _BLANK if self.base is None else preset(self.base, npu)
            return with_overrides(replace(base, name=self.name), settings)
        except Error as error:
            raise Error(f"system file {self.path}: {error}") from None


def preset(name: str, npu: Npu) -> System:
    return _preset(choose(name, PRESET_FILES, "system"), npu)


@cache
def _preset(name: str, npu: Npu) -> System:
    system = _preset_file(name).for_npu(npu)
    # A rate of 8 must not read 8.0, since a stored sweep knows a point by the text of its settings.
    constants = {key: int(value) if value == int(value) else value for key, value in system.npu.items()}
    return replace(system, npu=constants, is_changed=False)


@cache
def _preset_file(name: str) -> TomlSystem:
    written = read_toml_system(PRESET_FILES[name])
    return written._replace(base=None) if name == DEFAULT_SYSTEM else written


def read_toml_system(path: Path) -> TomlSystem:
    text = files.read_text(path)
    try:
        entries = _entries(parse_toml(text), _FILE_KEYS)
        if not entries:
            raise Error("it has no settings")
        pop_version(entries, FILE_VERSION)
        name = str(entries.pop("name", path.stem))
        base = entries.pop("base", DEFAULT_SYSTEM)
        npus = _npus(entries.pop("npus", list(NPUS)))
        variants = _variants(entries.pop("variant", []))
    except Error as error:
        raise Error(f"system file {path}: {error}") from None
    return TomlSystem(path, name, base, npus, entries, variants)


def _entries(table: Mapping[str, Any], other_keys: tuple[str, ...]) -> dict[str, Any]:
    """A table's values, under the usual spelling of their keys."""
    entries = {}
    for spelling, value in _flattened(table):
        key = setting_named(spelling, other_keys)
        if key in entries:
            raise Error(f"it gives {key} twice")
        entries[key] = value
    return entries


def _flattened(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """`read_latency` in the section [ext] is the key `ext.read_latency`."""
    for key, value in table.items():
        if isinstance(value, dict) and key.lower() != "variant":
            for inner_key, inner_value in value.items():
                yield f"{key}.{inner_key}", inner_value
        else:
            yield key, value


def _variants(tables: Any) -> list[_Variant]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise Error("each variant starts with the line [[variant]], in double brackets")
    variants = []
    for table in tables:
        settings = _entries(table, ("npus",))
        if "npus" not in settings:
            raise Error('a [[variant]] must say which NPUs it is for, as in npus = ["u55", "u85-128"]')
        npus = _npus(settings.pop("npus"))
        variants.append(_Variant(npus, settings))
    return variants


def _npus(given: Any) -> tuple[str, ...]:
    """Their full names. A family stands for all its sizes."""
    words = [given] if isinstance(given, str) else given
    if not isinstance(words, list) or not words:
        raise Error(f'npus must list NPUs or families, as in npus = ["u55", "u85-128"], not {given!r}')
    names: list[str] = []
    for word in map(str, words):
        family = word.lower().removeprefix("ethos-")
        if family in FAMILIES:
            names += [name for name, npu in NPUS.items() if npu.family.name == family]
        else:
            names.append(npu_named(word).name)
    return tuple(dict.fromkeys(names))
