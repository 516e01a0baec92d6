"""Models that are objects and not files, as in a notebook. Their attributes tell them, so torch is not imported."""

import os
from typing import Protocol

from npudriver import files, limits
from npudriver.errors import Error
from npudriver.program import Program


class Exported(Protocol):
    """What ExecuTorch's `to_executorch()` returns."""

    @property
    def buffer(self) -> bytes: ...


Model = files.PathLike | Program | bytes
GivenModel = Model | bytearray | memoryview | Exported


def model_of(given: GivenModel) -> Model:
    if isinstance(given, str | os.PathLike | Program):
        return given
    data = given if isinstance(given, bytes | bytearray | memoryview) else getattr(given, "buffer", None)
    if not isinstance(data, bytes | bytearray | memoryview):
        raise Error(f"a model is a path, bytes or an ExecuTorch program, not {type(given).__name__}{_remedy(given)}")
    limits.require_within(len(data), limits.FILE_BYTES, "the size of the model in bytes")
    return bytes(data)


def name_of(model: Model) -> str:
    return "program" if isinstance(model, Program | bytes) else str(model)


def _remedy(given: object) -> str:
    if hasattr(given, "to_executorch"):
        return "; give what its to_executorch() returns"
    if hasattr(given, "method_test_suites"):
        return "; give what serialize_from_bundled_program_to_flatbuffer makes of it"
    if hasattr(given, "state_dict"):
        return "; quantise it, lower it with EthosUPartitioner, and give what to_executorch() returns"
    return ""
