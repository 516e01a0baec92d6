"""Models that are objects and not files, as in a notebook. Their attributes tell them, so torch is not imported."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from npudriver import files, limits
from npudriver.errors import Error
from npudriver.executorch import DataFile
from npudriver.program import Program
from npudriver.reading import data_files_beside


class Exported(Protocol):
    """What ExecuTorch's `to_executorch()` returns."""

    @property
    def buffer(self) -> bytes: ...


class CarriedFile(io.BytesIO):
    def __str__(self) -> str:
        return "that the program carries"


class ExportedBytes(bytes):
    """A program, with what the exporter would have written to files beside it."""

    data_files: Sequence[DataFile] = ()
    etrecord: CarriedFile | None = None


class ChangedModel(bytes):
    """What npusim made of a user's model. Messages and results still give that one's name."""

    name = ""

    def named(self, name: str) -> "ChangedModel":
        self.name = name
        return self


Model = files.PathLike | Program | bytes
GivenModel = Model | bytearray | memoryview | Exported


def model_of(given: GivenModel) -> Model:
    if isinstance(given, str | os.PathLike | Program):
        return given
    data = given if isinstance(given, bytes | bytearray | memoryview) else getattr(given, "buffer", None)
    if not isinstance(data, bytes | bytearray | memoryview):
        raise Error(f"a model is a path, bytes or an ExecuTorch program, not {type(given).__name__}{_remedy(given)}")
    limits.require_within(len(data), limits.FILE_BYTES, "the size of the model in bytes")
    return given if isinstance(given, bytes) else _with_what_it_carries(ExportedBytes(data), given)


def data_files_of(model: files.PathLike | bytes) -> list[DataFile]:
    """The .ptd files that may hold its data."""
    if isinstance(model, bytes):
        return list(model.data_files) if isinstance(model, ExportedBytes) else []
    return data_files_beside(files.split_path(model)[0])


def _with_what_it_carries(program: ExportedBytes, exported: Any) -> ExportedBytes:
    held = getattr(exported, "_tensor_data", None) or {}  # which ExecuTorch otherwise only writes to files
    program.data_files = [DataFile(f"{name}.ptd", bytes(data)) for name, data in held.items()]
    with suppress(AttributeError, RuntimeError):  # the latter if the export kept no record
        record = CarriedFile()
        exported.get_etrecord().save(record)
        program.etrecord = record
    return program


def name_of(model: Model) -> str:
    if isinstance(model, ChangedModel):
        return model.name
    return "program" if isinstance(model, Program | bytes) else str(model)


def _remedy(given: object) -> str:
    if hasattr(given, "to_executorch"):
        return "; give what its to_executorch() returns"
    if hasattr(given, "method_test_suites"):
        return "; give what serialize_from_bundled_program_to_flatbuffer makes of it"
    if hasattr(given, "state_dict"):
        return "; quantise it, lower it with EthosUPartitioner, and give what to_executorch() returns"
    return ""
