"""Memory that the user gives to a stream which came without it."""

import re
from collections.abc import Mapping
from dataclasses import replace

from npudriver import files
from npudriver.errors import Error
from npudriver.formats import c_array, firmware
from npudriver.isa.registers import REGIONS
from npudriver.program import Memory, Program, Region

# A file or its bytes; a size; or (another region, an offset into it).
RegionSource = files.PathLike | bytes | int | tuple[int, int]

_SIZE = re.compile(r"(0x[0-9a-f]+|\d+) *(?:([kmg])i?)?b?", re.IGNORECASE)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def parse_size(text: str) -> int:
    """Takes 4096, 0x1000, 4K or 4KiB. A kilobyte is always 1024 bytes."""
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise Error(f"'{text}' is not a size such as 4096, 0x1000 or 4KiB")
    return int(match[1], 16 if "x" in match[1].lower() else 10) * _UNITS[(match[2] or "").lower()]


def parse_region(text: str) -> tuple[int, RegionSource]:
    """Takes N=FILE, N=SIZE or N=M+OFFSET."""
    number, equals, source = (part.strip() for part in text.partition("="))
    if not (equals and number.isdecimal() and source):
        raise Error(f"a region is given as N=FILE, N=SIZE or N=M+OFFSET, not '{text}'")
    other, plus, offset = (part.strip() for part in source.partition("+"))
    if plus and other.isdecimal():
        return int(number), (int(other), parse_size(offset))
    return int(number), parse_size(source) if _SIZE.fullmatch(source) else source


def _contents(source: files.PathLike) -> bytes:
    """Memory may hold any bytes, so only a file's name can say that it is C."""
    path, array = files.split_path(source)
    data = files.read_bytes(path)
    try:
        if array and firmware.is_object(data):
            return firmware.symbol_bytes(data, array)
        return c_array.read_array(data, array).to_bytes() if array or path.suffix.lower() in c_array.SUFFIXES else data
    except Error as error:
        raise Error(f"{path}: {error}") from None


def with_regions(program: Program, sources: Mapping[int, RegionSource]) -> Program:
    if not sources:
        return program
    nodes = list(program.npu_nodes)
    if len(nodes) != 1:
        raise Error(f"regions can be given to a file with one command stream, and this has {len(nodes)}")
    memories, regions = list(program.memories), dict(nodes[0].regions)
    for number, source in sorted(sources.items(), key=lambda item: isinstance(item[1], tuple)):
        if number not in range(REGIONS):
            raise Error(f"there is no region {number}; they are numbered from 0 to {REGIONS - 1}")
        if isinstance(source, int) and source < 0:
            raise Error(f"region {number} cannot have a size of {source} bytes")
        if isinstance(source, tuple):
            other, offset = source
            if other not in regions or isinstance(sources.get(other), tuple):
                raise Error(f"region {number} lies in region {other}, which has no memory of its own")
            regions[number] = Region(regions[other].memory, regions[other].offset + offset)
            continue
        if number not in regions:
            regions[number] = Region(len(memories))
            memories.append(Memory("arena"))
        index = regions[number].memory
        if isinstance(source, int):
            memories[index] = Memory(memories[index].role, source)
        else:
            data = source if isinstance(source, bytes) else _contents(source)
            memories[index] = Memory(memories[index].role, len(data), data)
    return replace(program.with_npu_nodes(lambda node: replace(node, regions=regions)), memories=tuple(memories))
