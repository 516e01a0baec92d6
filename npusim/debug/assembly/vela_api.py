"""An adapter for Vela's deprecated external API. Nothing else depends on it."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

from npudriver.errors import Error
from npudriver.formats import raw
from npudriver.formats.assembly_text import OPERANDS, WORK
from npudriver.isa.stream import decode
from npudriver.npus import DEFAULT_NPU, npu_named
from npudriver.payload import Payload
from npudriver.program import Label, Program
from npudriver.regions import RegionSource, with_regions


def from_vela_operations(
    operations: Iterable[Any], npu: str = DEFAULT_NPU.name, regions: Mapping[int, RegionSource] | None = None
) -> Program:
    """Turns `ethosu.vela.api` operations into a program that `Simulator` takes in place of a path.

    The operations and their feature maps keep their names.
    """
    from ethosu.vela import api

    target, operations = npu_named(npu), list(operations)
    accelerator = getattr(api.NpuAccelerator, f"Ethos_{target.family.name.upper()}_{target.macs}", None)
    if accelerator is None:
        raise Error(f"Vela's external API does not support {target.name}; write the stream as text and use asm")
    try:
        words = api.npu_generate_register_command_stream(operations, accelerator)
    except Exception as error:  # it checks its arguments with assertions, or not at all
        raise Error(f"Vela refused the operations: {getattr(error, 'error_msg', None) or repr(error)}") from error
    stream = struct.pack(f"<{len(words)}I", *words)
    offsets = (found.offset for found in decode(stream, target) if found.command.name in WORK)
    labels = {offset: label for offset, op in zip(offsets, operations, strict=True) if (label := _label(op))}
    node = raw.bare_node("operations", Payload(stream, target.config_word, target.family.id_word), labels)
    return with_regions(raw.program_of_streams([node], target), regions or {})


def _label(operation: Any) -> Label | None:
    def name(owner: Any) -> str:
        return str(getattr(owner, "name", None) or "")

    return Label.of_names(name(operation), **{role: name(getattr(operation, role, None)) for role in OPERANDS})
