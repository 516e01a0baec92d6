"""The named blocks in which ExecuTorch keeps what Vela made for one delegate."""

import struct
from collections.abc import Callable

from npudriver.errors import Error
from npudriver.formats.partition import Operand, Partition
from npudriver.payload import read_payload
from npudriver.program import Memory

FIRST_BLOCK, _LAST_BLOCK = b"vela_bin_stream", "vela_end_stream"
_HEADER = struct.Struct("<16sIB11x")  # name, length, whether the data is a key into the file's named data
_ALIGNMENT = 16
_KNOWN = {"cmd_data", "weight_data", "scratch_size", "scratch_data", "persistent_size", "persistent_init"}
_KNOWN |= {"inputs", "outputs", FIRST_BLOCK.decode(), _LAST_BLOCK}
_PERSISTENT_REGION = 5
_RECORD_WORDS = (7, 9)  # four dimensions or six, then element size, offset and region


def read_blocks(data: bytes, named_data: Callable[[str], bytes | None] = lambda key: None) -> Partition:
    blocks = _blocks(data, named_data)
    if unknown := blocks.keys() - _KNOWN:
        raise Error(f"the delegate's block {min(unknown)!r} is not supported")
    if missing := {"cmd_data", "inputs", "outputs"} - blocks.keys():
        raise Error(f"the delegate has no '{min(missing)}' block")
    weights = blocks.get("weight_data", b"")
    scratch = int.from_bytes(blocks.get("scratch_size", b"")[:4], "little") or len(blocks.get("scratch_data", b""))
    memories = {0: Memory("constants", len(weights), weights), 1: Memory("arena", scratch), 2: Memory("fast")}
    if size := int.from_bytes(blocks.get("persistent_size", b"")[:4], "little"):
        memories[_PERSISTENT_REGION] = Memory("arena", size, blocks.get("persistent_init", b"")[:size].ljust(1, b"\0"))
    return Partition(
        read_payload(blocks["cmd_data"]), memories, _operands(blocks["inputs"]), _operands(blocks["outputs"])
    )


def _blocks(data: bytes, named_data: Callable[[str], bytes | None]) -> dict[str, bytes]:
    blocks: dict[str, bytes] = {}
    position = 0
    while _LAST_BLOCK not in blocks:
        if position + _HEADER.size > len(data) or not data[position]:
            raise Error(f"the delegate is truncated: it ends before its '{_LAST_BLOCK}' block")
        padded_name, length, is_key = _HEADER.unpack_from(data, position)
        name, start = padded_name.partition(b"\0")[0].decode(errors="replace"), position + _HEADER.size
        blocks[name], position = data[start : start + length], start + length + -length % _ALIGNMENT
        if is_key == 1:
            if (found := named_data(blocks[name].decode(errors="replace"))) is None:
                raise Error(f"the delegate's {name!r} is in a separate .ptd file; put that beside the .pte")
            blocks[name] = found
    return blocks


def _operands(block: bytes) -> list[Operand]:
    count, *words = struct.unpack_from(f"<{len(block) // 4}i", block) or (-1,)
    width = next((width for width in _RECORD_WORDS if count * width == len(words)), None)
    if width is None:
        raise Error(f"the delegate describes {count} tensors in {len(block)} bytes, which is no known layout")
    records = (words[start : start + width] for start in range(0, len(words), width))
    return [Operand(tuple(shape), element_size, region, offset) for *shape, element_size, offset, region in records]
