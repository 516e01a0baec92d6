"""The program that `npusim compile` stores."""

from dataclasses import replace
from pathlib import Path

from npudriver import files
from npudriver.formats import bundle
from npudriver.program import Program
from npusim.boards.memory_modes import memory_mode_named
from npusim.config import Config
from npusim.deployment.building import build_program
from npusim.keywords import takes_options
from npusim.ops.footprint import with_sizes


def program_to_store(path: files.PathLike | Program, config: Config) -> Program:
    """Without a simulator's guesses, such as a compiled file's memory mode: those are for each run to make."""
    program = with_sizes(build_program(path, config))
    mode = program.memory_mode
    return replace(program, memory_mode=mode and memory_mode_named(mode, program.npu))


@takes_options()
def write_bundle(path: files.PathLike | Program, output: files.PathLike, config: Config) -> list[Path]:
    """Compiles a source model, or unpacks a compiled file, into the folder `output`. Returns the files written."""
    return bundle.write_bundle(program_to_store(path, config), output)
