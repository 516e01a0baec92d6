"""Packs the objects of TFLite's schema into a file."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_BUFFER_ALIGNMENT = 16


class _AlignedBuffer(schema.BufferT):
    """The generated packer aligns data to four bytes only, but readers use 64-bit constants in place."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def buffer_of(data: bytes) -> Any:
    return _AlignedBuffer(data=np.frombuffer(data, np.uint8))


def packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
