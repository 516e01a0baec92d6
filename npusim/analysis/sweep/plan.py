"""From files and a grid to points: what each needs compiled, the system that it runs on, and what identifies it."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from npudriver import files, loader, vela
from npudriver.errors import Error, choose
from npudriver.memory_modes import memory_mode_named
from npudriver.npus import DEFAULT_NPU, Npu, npu_named
from npudriver.program import Program
from npusim.analysis.sweep import keys
from npusim.analysis.sweep.grid import Grid
from npusim.hw import system as systems
from npusim.hw.parameters import parameters_of
from npusim.hw.system import DEFAULT_SYSTEM, System, with_overrides
from npusim.hw.system_files import load_system
from npusim.hw.vela_system import vela_system_config
from npusim.trace.result import installed_versions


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


class Model(NamedTuple):
    path: str
    digest: str
    npu: Npu | None  # only a compiled file has one


class Compilation(NamedTuple):
    """Points with equal ones share a program. Of a compiled file, it is only read."""

    model: Model
    npu: Npu
    memory_mode: str | None
    options: tuple[str, ...]
    tuning: str
    delegate: int | None

    def program(self) -> Program:
        program = loader.load(self.model.path, self.npu, vela.Settings(self.memory_mode, self.tuning, self.options))
        if self.model.digest != _digest(program if self.model.npu else loader.source_in(self.model.path)):
            raise Error(f"{self.model.path} changed during the sweep")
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
    models = [_model(path, grid, fixed) for path in paths]
    return [point for model in models for point in _points(model, grid, fixed)]


def _refuse_clashes(grid: Grid, fixed: Fixed) -> None:
    given = {choose(key, systems.KEYS, "setting") for key in fixed.overrides}
    given |= {key for key in ("npu", "memory_mode") if getattr(fixed, key)}
    given |= {"system"} if fixed.system != DEFAULT_SYSTEM else set()
    flags = {word.partition("=")[0] for word in fixed.vela_options}
    for key in grid:
        if key in given or keys.vela_flag(key) in flags:
            raise Error(f"{key} is both varied and given one value; leave out one of the two")


def _digest(content: Program | bytes | None) -> str:
    if not isinstance(content, Program):
        return hashlib.sha256(content or b"").hexdigest()
    parts = [step.payload.stream for step in content.npu_steps]
    parts += [each.data or b"" for each in content.memories] + [each.data or b"" for each in content.tensors]
    return hashlib.sha256(b"".join([repr(content).encode(errors="replace"), *parts])).hexdigest()


def _model(path: str, grid: Grid, fixed: Fixed) -> Model:
    if source := loader.source_in(path):
        return Model(path, _digest(source), None)
    if needing := [key for key in grid if key in keys.SOURCE_KEYS]:
        raise Error(f"{path} is already compiled, so {', '.join(needing)} cannot be varied; give the source model")
    settings = vela.Settings(options=fixed.vela_options, retune=fixed.retune)
    program = loader.load(path, npu_named(fixed.npu) if fixed.npu else None, settings)
    return Model(path, _digest(loader.load(path, program.npu)), program.npu)


def _points(model: Model, grid: Grid, fixed: Fixed) -> Iterator[Point]:
    @cache
    def base(varied: str | None, npu: Npu) -> System:
        return load_system(varied or fixed.system, npu)

    @cache
    def tuning(system: System, section: str, npu: Npu) -> str:  # systems are equal whatever their `vela_section`
        return "" if model.npu else vela_system_config(system, npu)

    @cache
    def recipe(compilation: Compilation) -> str:
        configs = vela.named_configs(compilation.options)
        return json.dumps([installed_versions(), model.digest, compilation.npu.name, *compilation[2:], configs])

    for key, value in fixed.overrides.items():
        systems.number(key, value)
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        npu = model.npu or npu_named(str(point.get("npu") or fixed.npu or DEFAULT_NPU.name))
        untouched = base(point.get("system"), npu)
        overrides = {**fixed.overrides, **{key: value for key, value in point.items() if key in systems.KEYS}}
        mode = point.get("memory_mode") or fixed.memory_mode or (None if model.npu else npu.family.default_memory_mode)
        settings = {"model": model.path, **point}
        try:
            mode = memory_mode_named(str(mode), npu) if mode else None
            system = with_overrides(untouched, overrides)
        except Error as error:
            real = {f"npu.{name}": value for name, value in vars(parameters_of(npu)).items()}
            yield Point(settings, str(error), any(real.get(key, value) != value for key, value in point.items()))
            continue
        tuned = system if fixed.retune else untouched
        options = (*keys.vela_options(point), *fixed.vela_options)
        compilation = Compilation(model, npu, mode, options, tuning(tuned, tuned.vela_section, npu), fixed.delegate)
        identity = json.dumps([recipe(compilation), system.settings(), system.assumptions], sort_keys=True)
        yield Point(settings, Job(hashlib.sha256(identity.encode()).hexdigest()[:32], compilation, system))
