"""Finds the programs and the source files that a bench needs."""

import os
import re
import shutil
import sys
from pathlib import Path

from tests.missing import give_up

ROOT = Path(__file__).resolve().parents[1]
RTL = Path(os.environ.get("NPUSIM_RTL") or ROOT / "rtl").resolve()  # another copy, such as one with a planted fault
_BREW_NAMES = {"iverilog": "icarus-verilog"}


def require(program):
    """Skips the test if the program is missing. In CI, nothing may be skipped."""
    if shutil.which(program):
        return
    if sys.platform == "darwin":
        command = f"brew install {_BREW_NAMES.get(program, program)}"
    else:
        command = f"sudo apt-get install {program}"
    give_up(f"{program} is not installed. Run: {command}")


def code_of(path):
    """A source file without its comments."""
    return re.sub(r"//.*|/\*.*?\*/", "", path.read_text())


def sources(toplevel):
    """The packages, then the files of a module and of all that it names. A bench's own wrapper lies in benches/."""
    files = {path.stem: path for folder in (ROOT / "benches", RTL) for path in folder.glob("*.sv")}
    needed = sorted(RTL.glob("*_pkg.sv"))
    seen = {path.stem for path in needed}

    def visit(name):
        seen.add(name)
        for word in re.findall(r"\w+", code_of(files[name])):
            if word in files and word not in seen:
                visit(word)
        needed.append(files[name])

    visit(toplevel)
    return needed
