"""Turns any file that a user has into a `Program`: it compiles a source model, and reads a compiled one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from npudriver import files, payload
from npudriver.errors import ChoiceError, DamagedStreamError, Error, LimitError, WrongNpuError
from npudriver.executorch import IDENTIFIERS
from npudriver.finding import find_model
from npudriver.formats import bundle, names
from npudriver.formats.found import TFLITE, Found, container_of
from npudriver.formats.mistakes import fades_into_zeros, unfilled_end
from npudriver.npus import Npu, default_npu_for
from npudriver.program import Program
from npudriver.reading import read_compiled, require_start_of_stream, require_streams
from npusim.boards.memory_modes import memory_mode_named
from npusim.compiler.in_memory import ChangedModel, data_files_of, name_of
from npusim.compiler.settings import Settings
from npusim.compiler.sources import is_source, tflite_model

if TYPE_CHECKING:
    from npusim.compiler.editing.cutting import Cut

ONLY_SOURCES_ARE_CUT = (
    "--cut needs a .tflite model that Vela has not compiled; of a compiled file, --delegate N runs one stream alone"
)


def load(model: files.PathLike | bytes, npu: Npu | None = None, settings: Settings | None = None) -> Program:
    """Reads a compiled file, or compiles a source model with `settings`. FILE:NAME picks one of a file's models."""
    settings = settings or Settings()
    path, choice = (None, "") if isinstance(model, bytes) else files.split_path(model)
    manifest = path and bundle.manifest_of(path)
    if path and not manifest and os.path.isdir(path):
        raise Error(f"{path} is a folder with no {bundle.MANIFEST}; name a model file, or a folder that compile wrote")
    name = path or Path(name_of(model))
    found = Found(model if isinstance(model, bytes) else b"" if manifest else files.read_bytes(name))
    try:
        if manifest:
            program = _read_bundle(manifest, npu)
        else:
            is_assembled = bool(path and names.describes(path, found.data))
            if not (is_assembled or isinstance(model, ChangedModel)):
                found = find_model(found.data, name, choice, npu)
            notes = [found.note] if found.note else []
            target = npu or default_npu_for(settings.system.name if settings.system else "")
            if is_source(found.data):
                from npusim.compiler.compiling import compile_source

                return compile_source(found.data, target, settings).assuming(*notes)
            if not is_assembled and not container_of(found.data):
                require_start_of_stream(found.data, npu)
            program = read_compiled(found.data, name.stem, npu, partial(data_files_of, model)).assuming(*notes)
            program = names.with_names(_with_names_from_beside(program, path), path) if path else program
            is_alone = found.data[:4] in payload.MAGICS or not container_of(found.data)
            require_streams(program, name, is_alone)
        if any(fades_into_zeros(node.payload.stream) for node in program.npu_nodes):
            raise Error("a command stream turns into zeros before its OP_STOP; is the file truncated?")
        if settings.retune:
            raise Error("it is already compiled, so it cannot be retuned; give the source model")
        if settings.options:
            raise Error("it is already compiled, so Vela's options cannot apply; give the source model")
        return program
    except DamagedStreamError:
        raise
    except Error as error:
        raise _about(name, error, unfilled_end(found.data)) from None


def _read_bundle(manifest: Path, npu: Npu | None) -> Program:
    program = bundle.read_bundle(manifest, npu)
    if program.memory_mode:
        program = replace(program, memory_mode=memory_mode_named(program.memory_mode, program.npu))
    for assembled in sorted(manifest.parent.glob("cmdstream*.bin")):
        program = names.with_names(program, assembled)
    return program


def load_uncompiled(model: files.PathLike | bytes, npu: Npu | None) -> Program:
    """A source model as it is, or an ExecuTorch program with no delegate: every operator is on the CPU."""
    from npudriver.formats.pte import read_pte
    from npudriver.formats.tflite import TfliteModel

    name = Path(name_of(model))
    data = model if isinstance(model, bytes) else _only_model_in(model)
    try:
        if data[4:8] == TFLITE and not (source := TfliteModel(data)).is_compiled:
            return replace(source.program(npu), source=data, assumptions=())
        if data[4:8] in IDENTIFIERS:
            beside = partial(data_files_of, model)
            program = read_pte(data, npu, beside, if_undelegated=npu or default_npu_for(""))
            if not any(program.npu_nodes):
                return program
        raise Error("only a .tflite model that Vela has not compiled can run on the CPU alone, or an undelegated .pte")
    except Error as error:
        raise _about(name, error) from None


def cut_source(model: files.PathLike | bytes, tensors: Sequence[str]) -> "Cut":
    from npusim.compiler.editing.cutting import cut_at

    data = model if isinstance(model, bytes) else _only_model_in(model)
    try:
        if data[4:8] != TFLITE or (source := tflite_model(data)).is_compiled:
            raise Error(ONLY_SOURCES_ARE_CUT)
        return cut_at(source, tensors)
    except Error as error:
        raise _about(Path(name_of(model)), error) from None


def model_in(path: files.PathLike) -> bytes:
    """The bytes of the model in a file, or of the whole file if it holds none."""
    file, choice = files.split_path(path)
    data = files.read_bytes(file)
    try:
        return find_model(data, file, choice, None).data
    except Error as error:
        raise _about(file, error) from None


def source_in(path: str) -> bytes | None:
    """The source model in a file, or None if it holds none, or several models of which none is picked."""
    file, _ = files.split_path(path)
    data = _only_model_in(path)
    try:
        return data if is_source(data) else None
    except Error as error:
        raise _about(file, error) from None


def _only_model_in(path: files.PathLike) -> bytes:
    """It is empty for a folder or a bundle, or if none of several models is picked."""
    file, _ = files.split_path(path)
    if os.path.isdir(file) or bundle.manifest_of(file):
        return b""
    try:
        return model_in(path)
    except ChoiceError:
        return b""


def _about(path: Path, error: Error, hint: str = "") -> Error:
    if isinstance(error, ChoiceError):
        return ChoiceError(f"{path}: {error.lines[0]}", *error.lines[1:])
    if isinstance(error, WrongNpuError | LimitError):
        return type(error)(f"{path}: {error}")
    return Error(f"{path}: {error}{hint}")


def _with_names_from_beside(program: Program, path: Path) -> Program:
    own = f"{path.stem.partition('_vela')[0]}_debug.xml"
    for database in sorted(path.parent.glob("*_debug.xml"), key=lambda other: (other.name != own, other.name)):
        from npusim.compiler import debug_database

        if named := debug_database.with_names(program, files.read_bytes(database).decode(errors="replace")):
            return named
    return program
