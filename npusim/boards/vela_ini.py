"""Vela's configuration files: their sections, and what each inherits."""

import configparser
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import Npu

SYSTEM, MODE = "System_Config", "Memory_Mode"
ARMS_FILE = os.path.join("Arm", "vela.ini")  # as --config names the file that comes with Vela
_WIDE_GAP = re.compile(r"\s{20,}")  # the parser's time grows as the square of its width

Keys = Mapping[str, str]
Sections = Mapping[str, Keys]  # of one kind, by their names without the kind


@dataclass(frozen=True)
class SystemConfig:
    """The system that Vela is to compile for."""

    name: str
    keys: str  # as a section would list them, with all that it inherits
    files: tuple[str, ...] = ()  # for --config; none if the section is not one that the user has
    ext_memory: str = ""  # Vela's name for the memory behind the ext port, if the user's file says
    modes: Sections = field(default_factory=dict, hash=False)  # the Memory_Mode sections of that file


def usual_ports_used(npu: Npu, kind: str) -> int:
    """As Arm's own configurations count the ports of a kind: a second ext port counts only on the largest U85."""
    return npu.ports(kind) if kind == "sram" or npu.macs > 1024 else 1


def is_bundled(path: files.PathLike) -> bool:
    return not os.path.exists(path) and os.path.isfile(_bundled(path))


def _bundled(path: files.PathLike) -> Path:
    from importlib import metadata  # slow to import, and the quick commands seldom need it

    return Path(str(metadata.distribution("ethos-u-vela").locate_file("ethosu/config_files")), path)


class IniFile:
    """A configuration file, parsed. As in Vela, `Arm/vela.ini` names Vela's own."""

    def __init__(self, path: files.PathLike) -> None:
        self._path = path
        self._parser = _parsed(path)

    def sections(self, kind: str) -> dict[str, Keys]:
        sections: dict[str, Keys] = {}
        for title in self._parser.sections():
            if not title.strip().lower().startswith(f"{kind}.".lower()):
                continue
            name = name_in(title, kind)
            if name.lower() in map(str.lower, sections):
                raise Error(f"system file {self._path}: two sections are named {name}, letter case aside")
            sections[name] = {key: value.rstrip("; ").strip("\"'") for key, value in self._parser[title].items()}
        return sections


def _parsed(path: files.PathLike) -> configparser.ConfigParser:
    text = files.read_text(_bundled(path) if is_bundled(path) else path)
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        # An indented line would continue the value above it, and no value of Vela's has two lines.
        parser.read_file((_WIDE_GAP.sub(" ", line.strip()) for line in text.splitlines()), Path(path).name)
    except configparser.MissingSectionHeaderError as error:
        raise Error(
            f"system file {path} is not a valid .ini: line {error.lineno}, {error.line[:60]!r}, stands above the first "
            f"[{SYSTEM}.NAME]; a title or a comment starts with ;"
        ) from None
    except configparser.Error as error:
        raise Error(f"system file {path} is not a valid .ini: {' '.join(str(error).split())}") from None
    return parser


@cache
def _arms_file() -> IniFile:
    return IniFile(_bundled(ARMS_FILE))


def arms_sections(kind: str) -> dict[str, Keys]:
    return _arms_file().sections(kind)


def name_in(title: str, kind: str) -> str:
    """'Board' of '[System_Config.Board]', or of any shorter way to write that."""
    title = title.strip("[] ")
    prefix = f"{kind}."
    return title[len(prefix) :] if title.lower().startswith(prefix.lower()) else title


def lineage(name: str, sections: Sections, kind: str) -> list[str]:
    """A section, its parent, and so on."""
    names = [name]
    while parent := sections[names[-1]].get("inherit"):
        parent = choose(name_in(parent, kind), sections, "section to inherit from")
        if parent in names:
            raise Error(f"its sections inherit in a circle: {', '.join([*names, parent])}")
        names.append(parent)
    return names


def with_inherited(name: str, sections: Sections, kind: str) -> dict[str, str]:
    keys: dict[str, str] = {}
    for ancestor in reversed(lineage(name, sections, kind)):
        keys.update(sections[ancestor])
    keys.pop("inherit", None)
    return keys


def section_text(kind: str, name: str, keys: str) -> str:
    return f"[{kind}.{name}]\n{keys}\n"
