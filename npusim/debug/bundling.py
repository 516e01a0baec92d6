"""The program that `npusim compile` stores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from npudriver import files
from npudriver.formats import bundle
from npudriver.program import Program
from npusim.boards.memory_modes import memory_mode_named
from npusim.boards.system import DEFAULT_SYSTEM, System
from npusim.ops.footprint import with_sizes
from npusim.setup import program_of


def program_to_store(path: files.PathLike | Program, memory_mode: str | None, **options: Any) -> Program:
    """Without a simulator's guesses, such as a compiled file's memory mode: those are for each run to make."""
    program = with_sizes(program_of(path, memory_mode=memory_mode, **options))
    mode = program.memory_mode
    return replace(program, memory_mode=mode and memory_mode_named(mode, program.npu))


def write_bundle(
    path: files.PathLike | Program,
    output: files.PathLike,
    npu: str | None = None,
    system: files.PathLike | System = DEFAULT_SYSTEM,
    memory_mode: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    vela_options: Sequence[str] = (),
    retune: bool = False,
    delegate: int | None = None,
    vela_command: files.PathLike | None = None,
) -> list[Path]:
    """Compiles a source model, or unpacks a compiled file, into the folder `output`. Returns the files written."""
    options: dict[str, Any] = {
        "overrides": overrides,
        "vela_options": vela_options,
        "retune": retune,
        "delegate": delegate,
    }
    options["vela_command"] = vela_command
    return bundle.write_bundle(program_to_store(path, memory_mode, npu=npu, system=system, **options), output)
