"""Memory that the user gives to a stream which came without it."""

from collections.abc import Mapping
from dataclasses import replace

from npudriver import files
from npudriver.errors import Error
from npudriver.isa.registers import REGIONS
from npudriver.program import Memory, Program, Region

# A file or its bytes; a size; or (another region, an offset into it).
RegionSource = files.PathLike | bytes | int | tuple[int, int]


def _contents(source: files.PathLike) -> bytes:
    """Memory may hold any bytes, so only a file's name can say that it is C."""
    from npudriver.formats import c_array, firmware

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
