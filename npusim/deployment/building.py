"""Makes the `Program` that a `Config` asks for, by reading or compiling a model. Its streams are not looked into."""

from dataclasses import replace

from npudriver import files
from npudriver.errors import Error, WrongNpuError
from npudriver.npus import npu_named
from npudriver.program import Program
from npusim.boards.memory_modes import read_mode
from npusim.boards.vela_ini import SystemConfig
from npusim.compiler.in_memory import ChangedModel, GivenModel, model_of, name_of
from npusim.compiler.loading import ONLY_SOURCES_ARE_CUT, cut_source, load, load_uncompiled
from npusim.compiler.operator_names import with_operator_names
from npusim.compiler.settings import Settings
from npusim.config import Config
from npusim.deployment.target import Target
from npusim.ops.unfinished import finished_later, left_in_bricks

_NO_VELA_COMMAND = "it is already compiled, so --vela-command cannot apply; give the source model"


def build_program(model: GivenModel, config: Config) -> Program:
    return build_for_target(model, Target(config))


def build_for_target(given: GivenModel, target: Target) -> Program:
    model = model_of(given)
    program = _adopted(model, target) if isinstance(model, Program) else _read_for_target(model, target)
    if program.graphs[0].method or program.export:
        from npusim.deployment.export_names import with_names_from_export

        program = with_names_from_export(program, model, target.config)
    else:
        program = with_operator_names(program)
    return chosen_part(program, target.config)


def chosen_part(program: Program, config: Config) -> Program:
    """The method and the delegate that the options ask for."""
    if config.method is not None:
        program = program.with_method(config.method)
    return program if config.delegate is None else _only_delegate(program, config.delegate)


def _read_for_target(path: files.PathLike | bytes, target: Target) -> Program:
    config, settings = target.config, target.vela_settings()
    if config.npu or target.named_npu is None:
        return read_or_compile(path, config, settings)
    try:
        return read_or_compile(path, replace(config, npu=target.named_npu.name), settings)
    except WrongNpuError as error:
        raise WrongNpuError(f"{error} for {target.base_system.name}") from None


def read_or_compile(path: files.PathLike | bytes, config: Config, settings: Settings) -> Program:
    """The file's whole program. The system counts only through `settings`, so a sweep's points can share one."""
    if config.cut:
        cut = cut_source(path, config.cut)
        shorter = ChangedModel(cut.model).named(name_of(path))
        return read_or_compile(shorter, replace(config, cut=()), settings).assuming(*cut.notes)
    npu = npu_named(config.npu) if config.npu else None
    if config.cpu_only:
        is_for_vela = config.vela_options or config.vela_command or config.memory_mode or config.retune
        notes = ["Vela is not run for the CPU alone, so what was given for it is not used"] if is_for_vela else []
        return load_uncompiled(path, npu).assuming(*notes)
    program = load(path, npu, settings)
    if program.compiler is None:
        if settings.command is not None:
            raise Error(f"{name_of(path)}: {_NO_VELA_COMMAND}")
        return _in_mode(program, settings.memory_mode, settings.system) if settings.memory_mode else program
    from npusim.compiler.attribution import with_every_label

    program = with_every_label(program)
    if config.npu:
        return program
    return program.assuming(f"the NPU is {program.npu.name}, the default; --npu names another")


def _adopted(program: Program, target: Target) -> Program:
    """A program that the caller already has."""
    config = target.config
    if (wanted := target.named_npu) and wanted != program.npu:
        raise WrongNpuError(f"the program was compiled for {program.npu.name}, so it cannot run on {wanted.name}")
    if config.cpu_only and any(program.npu_nodes):
        raise Error("the program is already compiled, so it cannot run on the CPU alone; give the source model")
    if config.cut:
        raise Error(ONLY_SOURCES_ARE_CUT)
    if config.retune:
        raise Error("the program is already compiled, so it cannot be retuned; give the source model")
    if config.memory_mode:
        return _in_mode(program, config.memory_mode, target.for_npu(program.npu).base_system.ini)
    return program


def _in_mode(program: Program, name: str, system: SystemConfig | None) -> Program:
    mode = read_mode(name, system)
    return replace(program, memory_mode=mode.layout, mode_name=mode.name)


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
