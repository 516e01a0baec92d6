"""Turns a source model into a `Program`, by way of Vela."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from npudriver.errors import Error, LimitError, WrongNpuError
from npudriver.formats import npz, tosa
from npudriver.formats.found import ZIP
from npudriver.npus import Npu
from npudriver.program import Compiler, Label, Program, Tensor
from npusim.boards.memory_modes import MemoryMode
from npusim.compiler import debug_database, vela, vela_config
from npusim.compiler.placement import log_placement
from npusim.compiler.settings import Settings
from npusim.compiler.sources import tflite_model
from npusim.compiler.vela_command import find_vela

_log = logging.getLogger(__name__)

_FLOAT_MODEL = "it is a float model, and an Ethos-U runs only integers; quantise it to int8 or int16"


def compile_source(data: bytes, npu: Npu, settings: Settings) -> Program:
    settings = settings.with_vendors_defaults()
    if data[4:8] == tosa.IDENTIFIER:
        return _compile_tosa(data, npu, settings)
    source = tflite_model(data)
    if any(label.operator == "edgetpu-custom-op" for label in source.labels[0]):
        raise Error("it was compiled for the Edge TPU; give the quantised model that it was made from")
    compilation = vela.compile_model(data, ".tflite", npu, settings.memory_mode, settings)
    try:
        program = _read_output(compilation.output, npu)
    except WrongNpuError:  # as from Vela 3.0, which marks a U65's stream as a U55's
        marked = _read_output(compilation.output, None).npu.name
        raise Error(
            f"{find_vela(settings.command)} marks its stream for {marked}, so an {npu.name} refuses it"
        ) from None
    except LimitError:
        raise
    except Error as error:
        raise Error(f"{find_vela(settings.command)} made an unusable file of it: {error}") from None
    if not any(program.npu_nodes) and _is_float(program):
        raise Error(_FLOAT_MODEL)
    program = noting_lost_outputs(replace(program, source=data), source.outputs)
    return _as_compiled_here(program, settings, compilation, source.labels[0])


def lost_outputs(program: Program, expected: Sequence[Tensor]) -> list[Tensor]:
    """The source model's outputs that Vela left out of its file. They are known by their names."""
    names = {tensor.name for tensor in program.outputs}
    lost = [tensor for tensor in expected if tensor.name not in names]
    return lost if len(program.outputs) + len(lost) == len(expected) else []


def noting_lost_outputs(program: Program, expected: Sequence[Tensor]) -> Program:
    notes = [f"Vela left the output '{tensor.name}' out of its file" for tensor in lost_outputs(program, expected)]
    for note in notes:
        _log.warning("%s", note)
    return program.assuming(*notes)


def _is_float(program: Program) -> bool:
    """Whether it works on floats and on nothing quantised. Quantised weights alone do not help."""
    computed = [tensor for tensor in program.tensors if not tensor.data]
    quantised = (tensor for tensor in computed if tensor.quantization and tensor.dtype.kind in "iu")
    return any(tensor.dtype.kind == "f" for tensor in computed) and not any(quantised)


def _compile_tosa(data: bytes, npu: Npu, settings: Settings) -> Program:
    source = tosa.TosaModel(data)
    if any(tensor.dtype.kind == "f" for tensor in (*source.inputs, *source.outputs)):
        raise Error(_FLOAT_MODEL)
    raw_output = replace(settings, options=(*settings.options, "--output-format", "raw"))
    compilation = vela.compile_model(data, ".tosa", npu, settings.memory_mode, raw_output)
    program = source.as_source_of(_read_output(compilation.output, npu))
    return _as_compiled_here(program, settings, compilation, source.labels)


def _as_compiled_here(
    program: Program, settings: Settings, compilation: vela.Compilation, source: Sequence[Label]
) -> Program:
    used, mode = find_vela(settings.command), vela_config.reported_mode(compilation.log)
    if mode is None:
        raise Error(f"{used} does not say which memory mode it used; compile with it yourself, and give the result")
    is_named = settings.memory_mode or (settings.system and settings.system.modes)
    program = replace(
        program,
        memory_mode=mode.layout,
        mode_name=mode.name if is_named else "",
        compiler=Compiler(used.version, mode.sram_limit, compilation.output, compilation.log),
    )
    if settings.command is not None:
        program = program.assuming(f"the stream is that of {used}")
    elif settings.vendor and settings.vendor.release and not used.version.startswith(f"{settings.vendor.release}."):
        vendors = f"the board's vendor compiles with {settings.vendor.release}"
        program = program.assuming(f"the stream is that of Vela {used.version}, and {vendors}; see --vela-command")
    if settings.system and settings.system.files and not settings.memory_mode:
        program = program.assuming(f"memory mode {mode.name}, which suits {settings.system.name}; see --memory-mode")
    if not vela.is_given("--arena-cache-size", settings.options):
        program = program.assuming(*_on_the_sram(mode))
    program = program.assuming(*compilation.notes)
    program = debug_database.with_names(program, compilation.debug_database) or program
    log_placement(program, source, compilation.log)
    return program


def _on_the_sram(mode: MemoryMode) -> list[str]:
    """A limit on SRAM changes the stream, and the user may not know that the mode has one."""
    has_cache = mode.layout == "Dedicated_Sram"
    if mode.sram_limit is None:
        return [f"{mode.name} puts no cap on the cache in SRAM; --arena-cache-size sets one"] if has_cache else []
    capped = "the cache is capped at" if has_cache else "Vela aims for an arena of at most"
    return [f"{capped} {mode.sram_limit / 1024:.10g} KiB in mode {mode.name}; --arena-cache-size changes that"]


def _read_output(output: bytes, npu: Npu | None) -> Program:
    """Vela writes a .tflite, unless the user's options ask for its raw format."""
    from npudriver.formats.tflite import TfliteModel

    if output.startswith(ZIP):
        return npz.read_npz(output).program("model", npu)
    return TfliteModel(output).program(npu)
