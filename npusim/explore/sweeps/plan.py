"""From files and a grid to points: what each needs compiled, the system that it runs on, and what identifies it."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.npus import Npu, npu_named
from npudriver.program import Program
from npusim.boards import system as systems
from npusim.boards.memory_modes import read_mode, usable_mode
from npusim.boards.parameters import parameters_of
from npusim.boards.system import DEFAULT_SYSTEM, System, with_overrides
from npusim.boards.system_files import find_system, load_system
from npusim.boards.vela_system import system_for_vela
from npusim.compiler import loading, vela
from npusim.compiler.vela_command import find_vela
from npusim.compiler.vela_config import split_options
from npusim.explore.sweeps import keys
from npusim.explore.sweeps.grid import Grid
from npusim.results.data import installed_versions
from npusim.setup import loaded


@dataclass(frozen=True)
class Fixed:
    """What all points share, under the names that `Simulator` gives them."""

    npu: str | None
    system: files.PathLike | System
    memory_mode: str | None
    overrides: Mapping[str, Any]
    vela_options: tuple[str, ...]
    retune: bool
    delegate: int | None
    vela_command: files.PathLike | None = None


class Model(NamedTuple):
    path: str
    digest: str
    npu: Npu | None  # only a compiled file has one


class Compilation(NamedTuple):
    """Points with equal ones share a program. Of a compiled file, it is only read."""

    model: Model
    npu: Npu
    settings: vela.Settings
    delegate: int | None
    is_npu_named: bool

    def program(self) -> Program:
        path = self.model.path
        program = loaded(path, self.npu if self.is_npu_named else None, self.settings)
        if self.model.digest != _digest(loading.load(path, self.npu) if self.model.npu else loading.source_in(path)):
            raise Error(f"{path} changed during the sweep")
        # Timing has no use for the source, and each worker is sent a copy.
        return replace(program if self.delegate is None else program.only_delegate(self.delegate), source=b"")


class Job(NamedTuple):
    id: str  # a digest of all that the result depends on
    compilation: Compilation
    system: System


class Point(NamedTuple):
    settings: dict[str, keys.Value]  # the model and each key
    job: Job | str  # or why there can be none
    hypothetical: bool = False  # of a point with no job


def plan(paths: Sequence[str], grid: Grid, fixed: Fixed) -> list[Point]:
    """What is wrong for the whole sweep is raised. What is wrong for a point is that point's reason."""
    _refuse_clashes(grid, fixed)
    for command in grid.get("vela_command", ()):
        find_vela(str(command))
    models = [_model(path, grid, fixed) for path in paths]
    return [point for model in models for point in _points(model, grid, fixed)]


def _refuse_clashes(grid: Grid, fixed: Fixed) -> None:
    given = {choose(key, systems.KEYS, "setting") for key in fixed.overrides}
    given |= {key for key in ("npu", "memory_mode", "vela_command") if getattr(fixed, key)}
    given |= {"system"} if fixed.system != DEFAULT_SYSTEM else set()
    flags = {word.partition("=")[0] for word in fixed.vela_options}
    for key in grid:
        if key in given or keys.vela_flag(key) in flags:
            raise Error(f"{key} is both varied and given one value; leave out one of the two")


def _digest(content: Program | bytes | None) -> str:
    if not isinstance(content, Program):
        return hashlib.sha256(content or b"").hexdigest()
    parts = [node.payload.stream for node in content.npu_nodes]
    parts += [each.data or b"" for each in content.memories] + [each.data or b"" for each in content.tensors]
    return hashlib.sha256(b"".join([repr(content).encode(errors="replace"), *parts])).hexdigest()


def _model(path: str, grid: Grid, fixed: Fixed) -> Model:
    if source := loading.source_in(path):
        return Model(path, _digest(source), None)
    if needing := [key for key in grid if key in keys.SOURCE_KEYS]:
        raise Error(f"{path} is already compiled, so {', '.join(needing)} cannot be varied; give the source model")
    settings = vela.Settings(options=fixed.vela_options, retune=fixed.retune, command=fixed.vela_command)
    program = loaded(path, npu_named(fixed.npu) if fixed.npu else None, settings)
    return Model(path, _digest(loading.load(path, program.npu)), program.npu)


def _points(model: Model, grid: Grid, fixed: Fixed) -> Iterator[Point]:
    @cache
    def base(varied: str | None, npu: Npu) -> System:
        return load_system(varied or fixed.system, npu)

    @cache
    def default_npu(varied: str | None) -> Npu:
        return find_system(varied or fixed.system).default_npu

    @cache
    def recipe(compilation: Compilation) -> str:
        settings, tuning = compilation.settings, compilation.settings.system
        configs = vela.named_configs([*settings.options, *(tuning.files if tuning else ())])
        how = repr([tuning, find_vela(settings.command).identity]) if model.npu is None or tuning else ""
        what = [model.digest, compilation.npu.name, settings.memory_mode, settings.options, how, compilation.delegate]
        return json.dumps([installed_versions(), *what, configs])

    for key, value in fixed.overrides.items():
        systems.number(key, value)
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        npu = model.npu or npu_named(str(point.get("npu") or fixed.npu or default_npu(point.get("system")).name))
        untouched = base(point.get("system"), npu)
        overrides = {**fixed.overrides, **{key: value for key, value in point.items() if key in systems.KEYS}}
        mode = str(point.get("memory_mode") or fixed.memory_mode or "")
        options = (*keys.vela_options(point), *fixed.vela_options)
        settings = {"model": model.path, **point}
        known = split_options(options, npu, untouched.ini)[0]
        if mode and "system" not in grid:  # then an unknown name is a slip, and not one system's lack
            read_mode(mode, known)
        try:
            mode = mode and usable_mode(mode, npu, known).name
            system = with_overrides(untouched, overrides)
        except Error as error:
            real = {f"npu.{name}": value for name, value in vars(parameters_of(npu)).items()}
            yield Point(settings, str(error), any(real.get(key, value) != value for key, value in point.items()))
            continue
        tuning = (
            untouched.ini if model.npu else system_for_vela(system if fixed.retune else untouched, npu, fixed.retune)
        )
        command = str(point["vela_command"]) if "vela_command" in point else fixed.vela_command
        is_npu_named = bool(model.npu or fixed.npu or "npu" in point)
        how = vela.Settings(mode or None, tuning, options, command=command)
        compilation = Compilation(model, npu, how, fixed.delegate, is_npu_named)
        identity = json.dumps([recipe(compilation), system.settings(), system.assumptions], sort_keys=True)
        yield Point(settings, Job(hashlib.sha256(identity.encode()).hexdigest()[:32], compilation, system))
