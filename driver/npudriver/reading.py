"""Reads a compiled file into a `Program`. Containers are told apart by their content."""

from collections.abc import Callable
from pathlib import Path

from npudriver import files
from npudriver.errors import DamagedStreamError, Error
from npudriver.executorch import IDENTIFIERS, DataFile
from npudriver.formats import bare_stream, names, raw, vela_blocks
from npudriver.formats.found import TFLITE, ZIP
from npudriver.npus import Npu
from npudriver.program import Program


def require_start_of_stream(data: bytes, npu: Npu | None) -> None:
    verdict = bare_stream.examine(data, npu)
    if not verdict.length and not (verdict.damage and npu):
        raise Error(f"it is not a model, a driver payload or a command stream, and holds none ({verdict.why_not})")


def require_streams(program: Program, path: Path, is_alone: bool) -> None:
    """Other data would soon meet an OP_STOP, and seem quick. A stream that is alone in its file must also be whole."""
    for node in program.npu_nodes:
        stream = node.payload.stream
        if names.describes(path, stream):
            continue
        if bare_stream.is_other_data(stream, program.npu):
            raise Error(f"the payload of '{node.name}' holds other data, not a command stream; is it truncated?")
        if is_alone and (fault := bare_stream.examine(stream, program.npu).damage):
            error = DamagedStreamError(f"{fault.cause} ({path} is not a whole stream)", fault.flag, fault.offset)
            error.program = program
            raise error


def data_files_beside(path: Path) -> list[DataFile]:
    """The .ptd files that may hold an ExecuTorch program's data. One with the program's own name is the only one."""
    found = sorted(path.parent.glob("*.ptd"))
    own = [other for other in found if other.stem == path.stem]
    return [DataFile(other.name, files.read_bytes(other)) for other in own or found]


def read_compiled(data: bytes, name: str, npu: Npu | None, data_files: Callable[[], list[DataFile]] = list) -> Program:
    if data[4:8] == TFLITE:
        from npudriver.formats.tflite import TfliteModel  # the schema is slow to import

        return TfliteModel(data).program(npu)
    if data[4:8] in IDENTIFIERS:
        from npudriver.formats.pte import read_pte

        return read_pte(data, npu, data_files)
    if data.startswith(ZIP):
        from npudriver.formats.npz import read_npz

        return read_npz(data).program(name, npu)
    if data.startswith(vela_blocks.FIRST_BLOCK):
        return vela_blocks.read_blocks(data).program(name, npu)
    return raw.read_stream(data, name, npu)
