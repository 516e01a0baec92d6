"""From files and a grid to points: what each needs compiled, the system that it runs on, and what identifies it."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from npudriver.errors import Error
from npudriver.npus import Npu
from npudriver.program import CpuNode, Program
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.memory_modes import read_mode, usable_mode
from npusim.boards.parameters import parameters_of
from npusim.boards.settings import setting_named, value_of
from npusim.boards.system import System
from npusim.boards.system_files import find_system
from npusim.boards.toml_system import preset
from npusim.compiler import loading, vela
from npusim.compiler.settings import Settings
from npusim.compiler.vela_command import find_vela
from npusim.compiler.vela_config import split_options
from npusim.config import Config
from npusim.deployment.building import chosen_part, read_or_compile
from npusim.deployment.target import FoundSystems, Target
from npusim.explore.sweeps import keys
from npusim.explore.sweeps.grid import SYSTEM_KEYS, Grid
from npusim.results.data import installed_versions

# A point's id holds what these options lead to, so it is the same however they are spelt. It holds any other option
# as it was said, and only if it was, so that adding an option leaves the stored points to be found.
_IDENTIFIED_BY_EFFECT = {
    "npu",
    "system",
    "board",
    "weights",
    "arena",
    "memory_mode",
    "overrides",
    "vela_options",
    "retune",
    "delegate",
    "vela_command",
}
# The ids in version 1 of the store are digests of a program's `repr` with these words.
_STORED_WORDS = {"NpuNode(name=": "NpuStep(name=", "CpuNode(name=": "CpuStep(name=", "), nodes=(": "), steps=("}


class Model(NamedTuple):
    path: str
    digest: str
    npu: Npu | None  # only a compiled file has one


class Compilation(NamedTuple):
    """Points with equal ones share a program. Of a compiled file, it is only read."""

    model: Model
    npu: Npu
    settings: Settings
    config: Config  # without the system, which counts only through `settings`

    def program(self) -> Program:
        path = self.model.path
        program = read_or_compile(path, self.config, self.settings)
        if self.model.digest != _digest(loading.load(path, self.npu) if self.model.npu else loading.source_in(path)):
            raise Error(f"{path} changed during the sweep")
        # Timing has no use for the source, and each worker is sent a copy.
        return replace(chosen_part(program, self.config), source=b"")


class Job(NamedTuple):
    id: str  # a digest of all that the result depends on
    compilation: Compilation
    system: System


class Point(NamedTuple):
    settings: dict[str, keys.Value]  # the model and each key
    job: Job | str  # or why there can be none
    hypothetical: bool = False  # of a point with no job


def plan(paths: Sequence[str], grid: Grid, fixed: Config) -> list[Point]:
    """What is wrong for the whole sweep is raised. What is wrong for a point is that point's reason."""
    _refuse_clashes(grid, fixed)
    for command in grid.get("vela_command", ()):
        find_vela(str(command))
    models = [_model(path, grid, fixed) for path in paths]
    found: FoundSystems = {str(name): find_system(str(name), key) for key in SYSTEM_KEYS for name in grid.get(key, ())}
    return [point for model in models for point in _points(model, grid, fixed, found)]


def _refuse_clashes(grid: Grid, fixed: Config) -> None:
    given = {setting_named(key) for key in fixed.overrides}
    given |= fixed.said().keys()
    flags = {word.partition("=")[0] for word in fixed.vela_options}
    for key in grid:
        if key in given or keys.vela_flag(key) in flags:
            raise Error(f"{key} is both varied and given one value; leave out one of the two")


def _digest(content: Program | bytes | None) -> str:
    if not isinstance(content, Program):
        return hashlib.sha256(content or b"").hexdigest()
    parts = [node.payload.stream for node in content.npu_nodes]
    parts += [each.data or b"" for each in content.memories] + [each.data or b"" for each in content.tensors]
    if content.storage:  # which `repr` leaves out, with the kernels' arguments
        calls = [node.call for graph in content.graphs for node in graph.nodes if isinstance(node, CpuNode)]
        parts.append(repr((content.storage, calls)).encode(errors="replace"))
    text = repr(content)
    for ours, stored in _STORED_WORDS.items():
        text = text.replace(ours, stored)
    return hashlib.sha256(b"".join([text.encode(errors="replace"), *parts])).hexdigest()


def _model(path: str, grid: Grid, fixed: Config) -> Model:
    if source := loading.source_in(path):
        return Model(path, _digest(source), None)
    if needing := [key for key in grid if key in keys.SOURCE_KEYS]:
        raise Error(f"{path} is already compiled, so {', '.join(needing)} cannot be varied; give the source model")
    settings = Settings(options=fixed.vela_options, retune=fixed.retune, command=fixed.vela_command)
    program = read_or_compile(path, fixed, settings)
    return Model(path, _digest(loading.load(path, program.npu)), program.npu)


def _points(model: Model, grid: Grid, fixed: Config, found: FoundSystems) -> Iterator[Point]:
    for key, value in fixed.overrides.items():
        value_of(setting_named(key), value)
    recipe, split = cache(_recipe), cache(split_options)  # most points repeat their arguments
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        settings = {"model": model.path, **point}
        config = keys.config_at(point, fixed)
        target = Target(config, model.npu, found)
        npu = target.npu
        try:
            base_system = target.base_system
        except Error as error:
            if not _may_suit_another_point(config, grid, found):
                raise
            yield Point(settings, str(error), _is_hypothetical(point, npu))
            continue
        mode = config.memory_mode
        known = split(config.vela_options, npu, base_system.ini)[0]
        if mode and not grid.keys() & SYSTEM_KEYS:  # then an unknown name is a slip, and not one system's lack
            read_mode(mode, known)
        try:
            mode = mode and usable_mode(mode, npu, known).name
            system = target.system
        except Error as error:
            yield Point(settings, str(error), _is_hypothetical(point, npu))
            continue
        compilation = _compilation(model, target, mode)
        identity = json.dumps([recipe(compilation), *_all_about(system, npu)], sort_keys=True)
        yield Point(settings, Job(hashlib.sha256(identity.encode()).hexdigest()[:32], compilation, system))


def _may_suit_another_point(config: Config, grid: Grid, found: FoundSystems) -> bool:
    """Whether a refusal is for an NPU or a memory that one board lacks, while the sweep has other choices."""
    is_about_a_board = bool(config.weights or config.arena or found[config.board_or_system].as_board())
    return is_about_a_board and any(key in grid for key in (*SYSTEM_KEYS, "npu", "weights", "arena"))


def _all_about(system: System, npu: Npu) -> list[object]:
    """What came with boards is added only where it says something, so that the other points keep their ids."""
    about: list[object] = [system.settings(), system.assumptions]
    if system.board:
        about += [system.board.weights, system.board.arena]
    if system.accuracy != preset(DEFAULT_SYSTEM, npu).accuracy:  # it decides the range
        about.append(repr(system.accuracy))
    return about


def _is_hypothetical(point: Mapping[str, keys.Value], npu: Npu) -> bool:
    real = {f"npu.{name}": value for name, value in vars(parameters_of(npu)).items()}
    return any(real.get(key, value) != value for key, value in point.items())


def _compilation(model: Model, target: Target, memory_mode: str | None) -> Compilation:
    settings = replace(target.vela_settings(), memory_mode=memory_mode)
    if model.npu:  # a compiled file needs the system only for the memory modes in its .ini
        settings = replace(settings, system=target.base_system.ini)
    config = replace(target.config, system=DEFAULT_SYSTEM, board=None, weights=None, arena=None, overrides={})
    if target.named_npu:  # which may have come from the system
        config = replace(config, npu=target.named_npu.name)
    return Compilation(model, target.npu, settings, config)


def _recipe(compilation: Compilation) -> str:
    """All that a point's figures depend on, but for its system. A change to this text loses the stored points."""
    model, npu, settings, config = compilation
    tuning = settings.system
    ini_digests = vela.named_configs([*settings.with_vendors_defaults().options, *(tuning.files if tuning else ())])
    how = repr([tuning, find_vela(settings.command).identity]) if model.npu is None or tuning else ""
    what = [model.digest, npu.name, settings.memory_mode, settings.options, how, config.delegate]
    others = sorted(f"{name}={value}" for name, value in config.said().items() if name not in _IDENTIFIED_BY_EFFECT)
    vendor = [repr(settings.vendor)] if settings.vendor else []
    return json.dumps([installed_versions(), *what, ini_digests, *others, *vendor])
