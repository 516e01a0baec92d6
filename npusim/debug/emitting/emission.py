"""Chooses the files that go to firmware, and their names."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.errors import Error
from npudriver.finding import find_model
from npudriver.formats import bundle
from npudriver.formats.found import TFLITE
from npudriver.program import Program
from npusim.debug.emitting.header import header_of
from npusim.debug.emitting.needs import Needs, needs_for
from npusim.support.c_array import array_as_c, public_name

_LONGEST_NAME_BYTES = 255
_ONLY_TFLITE = "--emit writes a model for TFLite Micro"


class Emission(NamedTuple):
    contents: Mapping[Path, bytes]  # the first holds the model
    needs: Needs


def emission_of(program: Program, model: str, forms: Collection[str], folder: str) -> Emission:
    """`program` is what was made of the file `model`. The forms are 'tflite' and 'c'."""
    is_source, data = _is_source(program), tflite_of(program, model)
    needs = needs_for(program, data)
    stem = _stem_of(model, "_cpu" if is_source else "_vela")
    contents = {}
    if "tflite" in forms:
        contents[Path(folder, f"{stem}.tflite")] = data
    if "c" in forms:
        # The C files take the array's name, because not every name can stand in an #include.
        name = public_name(stem)
        purpose = "the CPU alone" if is_source else program.npu.name
        title = f"The model {files.split_path(model)[0].name}, for {purpose}. npusim compile wrote this file."
        contents[Path(folder, f"{name}.c")] = array_as_c(name, data).encode()
        contents[Path(folder, f"{name}.h")] = header_of(name, title, needs).encode()
    return Emission(contents, needs)


def write_emission(emission: Emission, read: Iterable[files.PathLike]) -> list[Path]:
    """Writes all the files or none, and returns them. One that was read and is already right is left alone."""
    sources = {os.path.realpath(files.split_path(path)[0]) for path in read}
    to_write = {}
    for path, data in emission.contents.items():
        if len(os.fsencode(path.name)) > _LONGEST_NAME_BYTES:
            raise Error(f"cannot write {path}: the name is too long; give the model a shorter one")
        if os.path.realpath(path) not in sources:
            to_write[path] = data
        elif files.read_bytes(path) != data:
            raise Error(
                f"{path} is one of the files that were read, so it is not replaced; name another folder with -o"
            )
    files.write_files(to_write)
    return list(to_write)


def _is_source(program: Program) -> bool:
    return bool(program.source) and not program.compiler and not any(program.npu_nodes)


def tflite_of(program: Program, model: str) -> bytes:
    """The file that TFLite Micro is to run."""
    if _is_source(program):
        return program.source
    if program.graphs[0].method:
        raise Error(f"{_ONLY_TFLITE}, and {model} is an ExecuTorch program, which firmware takes as it is")
    if program.tosa_source:
        raise Error(f"{_ONLY_TFLITE}, and of a TOSA model Vela makes only a bare stream; leave --emit out to get that")
    if program.compiler:
        if program.compiler.output[4:8] != TFLITE:
            raise Error(f"{_ONLY_TFLITE}, so it cannot go with Vela's --output-format raw")
        return program.compiler.output
    path, choice = files.split_path(model)
    if path.is_file() and not bundle.manifest_of(path):
        with suppress(Error):  # what is no .tflite may be known only by the names beside it
            if (data := find_model(files.read_bytes(path), path, choice, program.npu).data)[4:8] == TFLITE:
                return data
    raise Error(f"{_ONLY_TFLITE}, and {model} is not a file that holds a .tflite; give the source model or Vela's file")


def _stem_of(model: str, ending: str) -> str:
    return files.split_path(model)[0].stem.removesuffix(ending) + ending
