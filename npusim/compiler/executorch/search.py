"""Finds the files that an export left behind. It only lists folders, so it costs nothing where there are none."""

import fnmatch
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from npudriver import files
from npudriver.errors import Error
from npudriver.formats import tosa
from npudriver.formats.found import ZIP
from npusim.compiler.in_memory import CarriedFile

_TOSA_FILES, _RECORD_FILES = "*.tosa", "*etrecord*"
_WHAT_TO_GIVE = "give a delegate's TOSA file, the folder of dump_intermediate_artifacts_to, or an ETRecord"

File = TypeVar("File", covariant=True)


@dataclass(frozen=True)
class Files(Generic[File]):
    """Of one kind. The user named them in `given`, or else they were come upon, and may be of anything."""

    paths: Sequence[File]
    given: str = ""


class Sources(NamedTuple):
    tosa: Files[Path]
    records: Files[Path | CarriedFile]


def find_sources(source: files.PathLike | None, model: Path | None, recorded: Sequence[str]) -> Sources:
    """`recorded` are the folders that the program names. They are searched for each kind that `source` lacks."""
    near = _in_folders(_likely_folders(model, recorded))
    if source is None:
        return near
    if not isinstance(source, str | os.PathLike):
        raise Error(f"the source is a path, not {type(source).__name__}; save it, and give its path")
    given = _given(Path(source))
    return Sources(
        Files(given.tosa.paths, os.fspath(source)) if given.tosa.paths else near.tosa,
        Files(given.records.paths, os.fspath(source)) if given.records.paths else near.records,
    )


def _likely_folders(model: Path | None, recorded: Sequence[str]) -> list[Path]:
    """A recorded folder may have moved with the program, and a relative one may have been relative to it."""
    folders = [Path(folder) for folder in recorded]
    if model is None:
        return folders
    beside = model.parent
    return [beside, *(place for folder in folders for place in (beside / folder.name, beside / folder, folder))]


def _in_folders(folders: Sequence[Path]) -> Sources:
    return Sources(*(Files(_matching(folders, pattern)) for pattern in (_TOSA_FILES, _RECORD_FILES)))


def _matching(folders: Sequence[Path], pattern: str) -> list[Path]:
    found: dict[str, Path] = {}
    for folder in folders:
        with suppress(OSError, ValueError):
            for name in sorted(fnmatch.filter(os.listdir(folder), pattern)):
                if os.path.isfile(folder / name):  # a pipe would block its reader
                    found.setdefault(os.path.realpath(folder / name), folder / name)
    return list(found.values())


def _given(source: Path) -> Sources:
    if os.path.isdir(source):
        found = _in_folders([source])
        if not (found.tosa.paths or found.records.paths):
            raise Error(f"{source} holds no {_TOSA_FILES} and no {_RECORD_FILES}; {_WHAT_TO_GIVE}")
        return found
    data = files.read_bytes(source)
    if data[4:8] == tosa.IDENTIFIER:
        return Sources(Files([source]), Files([]))
    if data.startswith(ZIP):
        return Sources(Files([]), Files([source]))
    raise Error(f"{source} is not the source of an ExecuTorch program; {_WHAT_TO_GIVE}")
