"""Settles all that a run needs, and notes what had to be assumed."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from npudriver import files
from npudriver.methods.doubts import REMEDY, doubts_on_orders, notes_on_inputs
from npudriver.methods.state import notes_on_state
from npudriver.program import Program, tensors_of
from npudriver.regions import with_regions
from npusim.boards.memory_modes import memory_mode_named
from npusim.boards.placement import Placed
from npusim.boards.settings import with_overrides
from npusim.boards.system import System
from npusim.boards.system_files import load_system
from npusim.compiler.in_memory import GivenModel, Model, model_of, name_of
from npusim.config import Config
from npusim.cpu.executorch.kernels import lacking_kernels
from npusim.deployment.building import build_for_target
from npusim.deployment.placing import placement_of
from npusim.deployment.target import Target
from npusim.ops.footprint import steps_of, with_sizes
from npusim.ops.parser import is_control

PICKS_ANOTHER = "--method picks another"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Deployment:
    """A program on a system, ready to run. Deploying `model` with `config` makes it again."""

    model: Model
    config: Config
    program: Program
    memory_mode: str  # a layout, even if neither the user nor the file gave one
    base_system: System  # before the overrides
    system: System

    @property
    def name(self) -> str:
        return name_of(self.model)

    @cached_property
    def placement(self) -> tuple[Placed, ...]:
        """Where each part of the program lies. It is empty unless the system is a board."""
        return placement_of(self.program, self.system.board)

    def on_system(self, system: files.PathLike | System) -> "Deployment":
        """The overrides, and the places of the weights and the arena, stay behind with the old system."""
        loaded = load_system(system, self.program.npu)
        npu = self.program.npu.name if self.system.board else self.config.npu  # which the old board gave
        config = replace(self.config, npu=npu, system=system, board=None, weights=None, arena=None, overrides={})
        return replace(self, config=config, base_system=loaded, system=loaded)

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Deployment":
        system = with_overrides(self.system, overrides)
        return replace(self, config=self.config.adding(overrides=overrides), system=system)


def deploy(given: GivenModel, config: Config) -> Deployment:
    model, target = model_of(given), Target(config)
    program = build_for_target(model, target)
    target = target.for_npu(program.npu)
    return deploy_built(model, config, program, target.base_system, target.system)


def deploy_built(model: Model, config: Config, program: Program, base_system: System, system: System) -> Deployment:
    """The rest of `deploy`, for a caller that has the program and the system already."""
    program = with_sizes(with_regions(program, config.regions))
    program = _noting_unmade_outputs(_noting_early_stops(program))
    program, mode = _with_memory_mode(program, matters=system.board is None and not config.cpu_only)
    program = _noting_missing_values(program).assuming(*notes_on_state(program), *notes_on_inputs(program))
    program = _warning_of_orders(program)
    if config.method is None:
        program = _noting_other_methods(program)
    if config.source is not None and not program.export:  # an ExecuTorch program has its names by now
        from npusim.compiler.pairing import with_source

        program = with_source(program, config.source, mode, config.vela_command)
    return Deployment(model, config, program, mode, base_system, system)


def _with_memory_mode(program: Program, matters: bool) -> tuple[Program, str]:
    """The program's layout. If it has none, then a guess, which the program that is returned owns up to if it matters.

    On a board it does not, since the board says where things lie.
    """
    mode = program.memory_mode
    if mode is None:
        uses_fast = any(memory.role == "fast" and memory.size for memory in program.memories)
        mode = "Dedicated_Sram" if uses_fast and program.npu.family.ext_writable else "Shared_Sram"
        reason = "uses" if uses_fast else "does not use"
        if matters:
            program = program.assuming(f"memory mode {mode}: the file does not say, and it {reason} region 2")
    return program, memory_mode_named(mode, program.npu)


def _noting_missing_values(program: Program) -> Program:
    if not program.has_constants:
        return program.assuming("the constants are missing, so this is timing only, with typical weights")
    if not program.why_no_values and (lacking := lacking_kernels(program)):
        program = replace(program, obstacle=lacking)
    return program.assuming(program.why_no_values) if program.why_no_values else program


def _warning_of_orders(program: Program) -> Program:
    """The reader has already noted those at the ends of delegates."""
    program = program.assuming(*(doubt for doubt in doubts_on_orders(program) if doubt not in program.assumptions))
    for note in program.assumptions:
        if note.endswith(REMEDY):
            _log.warning("%s", note)
    return program


def _noting_other_methods(program: Program) -> Program:
    """Those that only return a constant are not worth a word."""
    main, *others = (*program.graphs, *(method for method in program.cpu_methods if method.nodes))
    if not (main.method and others):
        return program
    names = ", ".join(f"'{method.name}'" for method in others)
    return program.assuming(f"the method '{main.name}' is the one to run; {PICKS_ANOTHER}: {names}")


def _noting_unmade_outputs(program: Program) -> Program:
    """Vela may merge an output's operator into the next one, and still list the output."""
    main = program.graphs[0]
    made = {*main.inputs, *program.storage, *(index for node in main.nodes for index in tensors_of(node.outputs))}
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
