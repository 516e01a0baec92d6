"""Reads a system from a TOML file. A preset is such a file, and can say nothing that a user's cannot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import NPUS, Npu, npu_named
from npusim.boards import DEFAULT_SYSTEM, FILE_VERSION
from npusim.boards.constants import FAMILIES
from npusim.boards.presets import PRESET_FILES
from npusim.boards.settings import setting_named, with_overrides
from npusim.boards.system import Port, System
from npusim.boards.toml_board import ACCURACY_KEYS, BOARD_KEYS, SECTION, is_for_board, read_accuracy, read_board
from npusim.support.toml_text import parse_toml, pop_version

BASE_OF_BOARDS = "corstone-unset"  # its ports add nothing to what a board's memories take

_FILE_KEYS = ("version", "name", "base", "npu", "npus", "variant", *BOARD_KEYS, *ACCURACY_KEYS)  # not settings
_ON_REPEAT = 'a key may stand once, and beside constants such as npu.mac_rate the NPU is named as npus = ["u55-128"]'
_NO_LIMITS = Port(read_latency=0, write_latency=0, max_reads=0, max_writes=0, pulse_on=0, pulse_off=0, bandwidth_cap=0)
_BLANK = System(name="", clock=0, sram=_NO_LIMITS, ext=_NO_LIMITS)


class _Variant(NamedTuple):
    """Settings that hold only on some NPUs."""

    npus: tuple[str, ...]
    settings: dict[str, Any]


class _Entry(NamedTuple):
    spelling: str
    value: Any
    source: str = ""


class TomlSystem(NamedTuple):
    """A system file as it is written. It lists only what differs from its base."""

    path: Path
    name: str
    base: str | None  # a preset; None only in the default one, from which all others start
    npus: tuple[str, ...]  # that it runs streams for
    entries: dict[str, Any]
    sources: dict[str, str]
    variants: list[_Variant]

    @property
    def only_npu(self) -> Npu | None:
        return NPUS[self.npus[0]] if len(self.npus) == 1 else None

    def for_npu(self, npu: Npu) -> System:
        require_among(npu, self.npus, self.name)
        entries = dict(self.entries)
        for variant in self.variants:
            if npu.name in variant.npus:
                entries |= variant.settings
        try:
            return self._system(_BLANK if self.base is None else _base(self.base, npu), entries, npu)
        except Error as error:
            raise Error(f"system file {self.path}: {error}") from None

    def _system(self, base: System, entries: dict[str, Any], npu: Npu) -> System:
        of_board = {key: entries.pop(key) for key in list(entries) if is_for_board(key)}
        of_accuracy = {key: entries.pop(key) for key in ACCURACY_KEYS if key in entries}
        board = read_board(of_board, base.board and replace(base.board, npu=npu.name), npu)
        if board and not base.board and "clock" not in entries:
            raise Error('a board must give the clock of its NPU, as in clock = "400MHz", above the first [section]')
        system = with_overrides(replace(base, name=self.name, board=board), entries)

        # The base's measurements say nothing of a system that differs from it.
        is_same = system.settings() == base.settings() and npu.name in _npus_of(self.base)
        inherited = base.accuracy if is_same else None
        accuracy = read_accuracy(of_accuracy, board) if of_accuracy else inherited
        sources = {key: source for key, source in system.sources.items() if key not in of_board} | self.sources
        return replace(system, accuracy=accuracy, sources=sources, is_changed=False)


def require_among(npu: Npu, npus: Sequence[str], system: str) -> None:
    if npu.name not in npus:
        raise Error(f"the system {system} runs streams for {', '.join(npus)} only, not for {npu.name}")


def preset(name: str, npu: Npu) -> System:
    return _preset(choose(name, PRESET_FILES, "system"), npu)


@cache
def _preset(name: str, npu: Npu) -> System:
    system = _preset_file(name).for_npu(npu)
    # A rate of 8 must not read 8.0, since a stored sweep knows a point by the text of its settings.
    constants = {key: int(value) if value == int(value) else value for key, value in system.npu.items()}
    return replace(system, npu=constants)


def _base(name: str, npu: Npu) -> System:
    """A board can be the base of one with another NPU."""
    written = preset_file(name)
    is_board = written.only_npu is not None and preset(name, written.only_npu).board is not None
    return preset(name, written.only_npu if is_board and written.only_npu else npu)


def _npus_of(base: str | None) -> tuple[str, ...]:
    return tuple(NPUS) if base is None else preset_file(base).npus


def preset_file(name: str, called: str = "system") -> TomlSystem:
    return _preset_file(choose(name, PRESET_FILES, called))


@cache
def _preset_file(name: str) -> TomlSystem:
    return parse_system(files.read_text(PRESET_FILES[name]), PRESET_FILES[name], is_root=name == DEFAULT_SYSTEM)


def read_toml_system(path: Path) -> TomlSystem:
    return parse_system(files.read_text(path), path)


def parse_system(text: str, path: Path, is_root: bool = False) -> TomlSystem:
    try:
        found = _entries(parse_toml(text, _ON_REPEAT), _FILE_KEYS)
        if not found:
            raise Error("it has no settings")
        entries = {key: entry.value for key, entry in found.items()}
        pop_version(entries, FILE_VERSION)
        name = str(entries.pop("name", path.stem))
        has_memories = any(key.startswith("memory.") for key in entries)
        base = None if is_root else str(entries.pop("base", BASE_OF_BOARDS if has_memories else DEFAULT_SYSTEM))
        npus = _own_npus(entries) or _npus_of(base)
        if has_memories and len(npus) > 1:
            raise Error('a board has one NPU; name it, as in npu = "ethos-u55-256"')
        variants = _variants(entries.pop("variant", []))
    except Error as error:
        raise Error(f"system file {path}: {error}") from None
    sources = {key: entry.source for key, entry in found.items() if entry.source}
    if "npu" in sources:
        sources["npus"] = sources.pop("npu")
    return TomlSystem(path, name, base, npus, entries, sources, variants)


def _own_npus(entries: dict[str, Any]) -> tuple[str, ...]:
    """`npu` reads better in a board's file, but TOML allows no table [npu] of constants beside it."""
    given = [entries.pop(key) for key in ("npu", "npus") if key in entries]
    if len(given) > 1:
        raise Error("it gives both npu and npus")
    return _npus(given[0]) if given else ()


def _entries(table: Mapping[str, Any], other_keys: tuple[str, ...]) -> dict[str, _Entry]:
    """A table's values, under the usual spelling of their keys."""
    entries = {}
    for entry in _flattened(table):
        if entry.spelling.lower().startswith(SECTION):
            key = SECTION + entry.spelling[len(SECTION) :]
        else:
            key = setting_named(entry.spelling, other_keys)
        if key in entries:
            raise Error(f"it gives {key} twice")
        entries[key] = entry
    return entries


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[_Entry]:
    """`read_latency` in the section [ext] is the key `ext.read_latency`."""
    for key, value in table.items():
        if not isinstance(value, dict) or key.lower() == "variant":
            yield _Entry(prefix + key, value)
        elif "value" in map(str.lower, value):
            parts = {choose(part, ("value", "source"), f"part of {prefix}{key}:"): text for part, text in value.items()}
            yield _Entry(prefix + key, parts["value"], str(parts.get("source", "")))
        else:
            yield from _flattened(value, f"{prefix}{key}.")


def _variants(tables: Any) -> list[_Variant]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise Error("each variant starts with the line [[variant]], in double brackets")
    variants = []
    for table in tables:
        settings = {key: entry.value for key, entry in _entries(table, ("npus",)).items()}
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
