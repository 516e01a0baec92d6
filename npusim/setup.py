"""From a file and the user's options to a program, its memory mode and its system."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from npudriver import files
from npudriver.errors import Error, WrongNpuError
from npudriver.npus import Npu, npu_named
from npudriver.program import Program, tensors_of
from npudriver.regions import RegionSource, with_regions
from npusim.boards.memory_modes import memory_mode_named, read_mode
from npusim.boards.system import DEFAULT_SYSTEM, System, with_overrides
from npusim.boards.system_files import find_system, load_system
from npusim.boards.vela_ini import SystemConfig
from npusim.boards.vela_system import system_for_vela
from npusim.compiler import vela
from npusim.compiler.attribution import with_every_label
from npusim.compiler.loading import load
from npusim.ops.footprint import steps_of, with_sizes
from npusim.ops.parser import is_control
from npusim.ops.unfinished import finished_later, left_in_bricks

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    program: Program
    memory_mode: str
    system: System


def set_up(
    model: files.PathLike | Program,
    npu: str | None = None,
    system: files.PathLike | System = DEFAULT_SYSTEM,
    memory_mode: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    vela_options: Sequence[str] = (),
    retune: bool = False,
    regions: Mapping[int, RegionSource] | None = None,
    delegate: int | None = None,
    vela_command: files.PathLike | None = None,
) -> Setup:
    program = program_of(model, npu, system, memory_mode, overrides, vela_options, retune, delegate, vela_command)
    program = with_sizes(with_regions(program, regions or {}))
    program = _noting_unmade_outputs(_noting_early_stops(program))
    if program.memory_mode is None:
        uses_fast = any(memory.role == "fast" and memory.size for memory in program.memories)
        memory_mode = "Dedicated_Sram" if uses_fast and program.npu.family.ext_writable else "Shared_Sram"
        reason = "uses" if uses_fast else "does not use"
        program = program.assuming(f"memory mode {memory_mode}: the file does not say, and it {reason} region 2")
    if not program.has_constants:
        program = program.assuming("the constants are missing, so this is timing only, with typical weights")
    elif program.why_no_values:
        program = program.assuming(program.why_no_values)
    mode = memory_mode_named(program.memory_mode or memory_mode or "", program.npu)
    return Setup(program, mode, with_overrides(load_system(system, program.npu), overrides or {}))


def program_of(
    model: files.PathLike | Program,
    npu: str | None,
    system: files.PathLike | System,
    memory_mode: str | None,
    overrides: Mapping[str, Any] | None,
    vela_options: Sequence[str],
    retune: bool,
    delegate: int | None,
    vela_command: files.PathLike | None = None,
) -> Program:
    """Reads or compiles the model, and does not look into its streams."""
    requested = npu_named(npu) if npu else None
    if isinstance(model, Program):
        program = model
        if requested not in (None, program.npu):
            raise WrongNpuError(f"the program was compiled for {program.npu.name}, so it cannot run on {npu}")
        if retune:
            raise Error("the program is already compiled, so it cannot be retuned; give the source model")
        if memory_mode:
            program = _in_mode(program, memory_mode, load_system(system, program.npu).ini)
    else:
        found = find_system(system)
        target = requested or found.default_npu
        untouched = found.for_npu(target)
        overridden = with_overrides(untouched, overrides or {})  # a bad key is refused before Vela takes its time
        tuning = system_for_vela(overridden if retune else untouched, target, retune)
        settings = vela.Settings(memory_mode, tuning, words_of(vela_options), retune, vela_command)
        program = loaded(model, requested, settings)
    return program if delegate is None else _only_delegate(program, delegate)


def _only_delegate(whole: Program, number: int) -> Program:
    """Between its own streams, Vela may leave a tensor in a state that is not its values."""
    part = whole.only_delegate(number)
    graph = part.graphs[0]
    if in_bricks := sorted(left_in_bricks(whole) & {*graph.inputs, *graph.outputs}):
        name = whole.tensors[in_bricks[0]].name
        why = f"'{name}' passes between streams in the NPU's own layout, so this delegate alone can only be timed"
        return replace(part, obstacle=why)
    unfinished = (whole.tensors[index].name for index in finished_later(whole) if index in graph.outputs)
    return part.assuming(*(f"a later stream finishes '{name}', so only a part of it is valid" for name in unfinished))


def loaded(path: files.PathLike, npu: Npu | None, settings: vela.Settings) -> Program:
    """The file's program, in the memory mode that the settings name."""
    program = load(path, npu, settings)
    if program.compiler is None:
        if settings.command is not None:
            raise Error(f"{path}: it is already compiled, so --vela-command cannot apply; give the source model")
        return _in_mode(program, settings.memory_mode, settings.system) if settings.memory_mode else program
    program = with_every_label(program)
    return program if npu else program.assuming(f"the NPU is {program.npu.name}, the default; --npu names another")


def _in_mode(program: Program, name: str, system: SystemConfig | None) -> Program:
    mode = read_mode(name, system)
    return replace(program, memory_mode=mode.layout, mode_name=mode.name)


def words_of(vela_options: Sequence[str]) -> tuple[str, ...]:
    if isinstance(vela_options, str):
        raise Error("vela_options is a list of words, as in ['--optimise', 'Size'], not one string")
    return tuple(vela_options)


def _noting_unmade_outputs(program: Program) -> Program:
    """Vela may merge an output's operator into the next one, and still list the output."""
    main = program.graphs[0]
    made = {*main.inputs, *(index for node in main.nodes for index in tensors_of(node.outputs))}
    for index in main.outputs:
        tensor = program.tensors[index]
        if index not in made and tensor.nbytes and not (tensor.data or tensor.variable):
            note = f"no operator makes the output '{tensor.name}', so it has whatever its place in memory holds"
            _log.warning("%s", note)
            program = program.assuming(note)
    return program


def _noting_early_stops(program: Program) -> Program:
    for node in program.npu_nodes:
        for last in steps_of(program, node)[-1:]:
            if is_control(last, "stop") and any(node.payload.stream[last.offset + 4 :]):
                program = program.assuming(f"OP_STOP at {last.offset:#x} ends '{node.name}', though commands follow it")
    return program
