"""Writes a FlatBuffer from a description: a table is {slot: value}, and NumPy types give the widths of numbers."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

Fields = Mapping[Any, Any]  # a table


def flatbuffer(root: Fields, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, root), identifier)
    return bytes(builder.Output())


def _write(builder: Any, value: Any) -> int:
    """The offset of a text, an array, a list or a table."""
    if isinstance(value, str | bytes):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {slot: _write(builder, field) for slot, field in value.items() if not isinstance(field, np.generic)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            getattr(builder, f"Prepend{field.dtype.name.title()}Slot")(slot, field.item(), None)
    return builder.EndObject()
