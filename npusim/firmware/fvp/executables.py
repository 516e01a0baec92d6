"""The FVPs that npusim stands in for, and the scripts that take their names."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.errors import Error


class Fvp(NamedTuple):
    family: str  # of its NPU
    macs: int  # unless a parameter says otherwise
    board: str  # what the keys of its board's parameters start with
    subsystem: str  # and those of its CPU's and its NPU's


FVPS = {
    "FVP_Corstone_SSE-300_Ethos-U55": Fvp("u55", 128, "mps3_board.", ""),
    "FVP_Corstone_SSE-300_Ethos-U65": Fvp("u65", 256, "mps3_board.", ""),
    "FVP_Corstone_SSE-320": Fvp("u85", 256, "mps4_board.", "mps4_board.subsystem."),
}
# Arm's and Zephyr's scripts refuse an FVP unless --version names a release that they know.
OPTIONS_RELEASE = "11.24.0"
_HEAD = b"#!/bin/sh\n# Written by 'npusim stand-in'. This is npusim, and not Arm's FVP.\n"


def write_executables(folder: Path, is_direct: bool = False) -> list[Path]:
    """They run this very Python, so they need no virtual environment to be active."""
    contents = {folder / name: _script(name, is_direct) for name in FVPS}
    for path in contents:
        if path.is_symlink() or (path.exists() and not _is_ours(path)):
            raise Error(f"{path} is already there and is not npusim's; give a folder of its own")
    files.write_files(contents)
    for path in contents:
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it
    return list(contents)


def _script(name: str, is_direct: bool) -> bytes:
    options = [f"--as={name}", *(["--direct"] if is_direct else [])]
    command = shlex.join([sys.executable, "-P", "-m", "npusim", "stand-in", *options, "--"])
    # A script may point PYTHONHOME at the Python that comes with the real FVP.
    return _HEAD + f'unset PYTHONHOME\nexec {command} "$@"\n'.encode(errors="surrogateescape")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD
