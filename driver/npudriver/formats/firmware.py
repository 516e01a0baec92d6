"""What a toolchain makes: ELF files, static libraries, and images as Intel HEX or S-records.

A model lies in an ELF file or a library just as it does in flash, so `image` finds it. Symbols only give it a name.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from npudriver.errors import Error, choose
from npudriver.formats import image
from npudriver.formats.found import Found

_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
_RECORDS = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?::|[Ss]\d)[\da-fA-F]{8,}\s")
_SHORTEST_STREAM = 16


class Symbol(NamedTuple):
    names: tuple[str, ...]
    offset: int  # in the whole file
    size: int  # 0 if it is not known


def is_object(data: bytes) -> bool:
    return data.startswith((_ELF, _ARCHIVE))


def is_records(data: bytes) -> bool:
    return bool(_RECORDS.match(data))


def models_in_object(data: bytes) -> list[Found]:
    symbols = sorted(_symbols(data), key=lambda symbol: not symbol.size)  # an array before a linker's label
    if models := image.models_in(data):
        return [_named(model, [each for each in symbols if each.offset in model.offsets]) for model in models]
    streams = []  # which have no signature, so only a symbol can say where one starts and ends
    for symbol in symbols:
        contents = data[symbol.offset : symbol.offset + symbol.size]
        if symbol.size >= _SHORTEST_STREAM and (stream := image.stream_in(contents)):
            streams.append(replace(stream, names=symbol.names, offsets=(symbol.offset,)))
    return sorted(streams, key=lambda stream: stream.offsets)


def models_in_records(data: bytes) -> list[Found]:
    """Their offsets are addresses."""
    import bincopy

    memory = bincopy.BinFile()
    try:
        memory.add("\n".join(data.decode("utf-8-sig").upper().split()))
    except (bincopy.Error, ValueError) as error:
        cause = str(error)[:100] if isinstance(error, bincopy.Error) else "one is too short, or is not hexadecimal"
        raise Error(f"its HEX or S-records are truncated or damaged: {cause}") from None
    return [
        replace(model, offsets=tuple(segment.address + offset for offset in model.offsets or (0,)))
        for segment in memory.segments
        for model in image.models_in(bytes(segment.data))
    ]


def symbol_bytes(data: bytes, name: str) -> bytes:
    """What an array of an ELF file or a library holds."""
    sized = [symbol for symbol in _symbols(data) if symbol.size]
    name = choose(name, (each for symbol in sized for each in symbol.names), "symbol")
    contents = {data[each.offset : each.offset + each.size] for each in sized if name in each.names}
    if len(contents) > 1:
        raise Error(f"{len(contents)} different symbols are called '{name}'")
    return contents.pop()


def _named(model: Found, symbols: list[Symbol]) -> Found:
    model = replace(model, names=tuple(name for symbol in symbols for name in symbol.names))
    size = max((symbol.size for symbol in symbols), default=0)
    if 0 < size <= len(model.data) - 4:
        return replace(model, damage=f"its symbol has {size:,} of its {len(model.data):,} bytes, so it is truncated")
    return model


def _symbols(data: bytes) -> list[Symbol]:
    """As many as can be read. Without them, models are known by their offsets."""
    import arpy

    if data.startswith(_ELF):
        return _elf_symbols(data)
    symbols = []
    with suppress(Exception):  # this library too meets damage with errors of every kind
        archive = arpy.Archive(fileobj=io.BytesIO(data))
        while (member := archive.read_next_header()) and member.size >= 0:
            start = member.file_offset
            if data.startswith(_ELF, start):
                name = member.name.rstrip(b"\0").decode(errors="replace")
                within = _elf_symbols(data[start : start + member.size])
                symbols += [Symbol((*each.names, name), start + each.offset, each.size) for each in within]
    return symbols


def _elf_symbols(data: bytes) -> list[Symbol]:
    symbols: list[Symbol] = []
    with suppress(Exception):  # the library meets damage with errors of every kind
        symbols.extend(_read_symbols(data))
    return symbols


def _read_symbols(data: bytes) -> Iterator[Symbol]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    elf = ELFFile(io.BytesIO(data))
    sections = list(elf.iter_sections())
    for table in sections:
        if not isinstance(table, SymbolTableSection):
            continue
        for symbol in table.iter_symbols():
            index, is_data = symbol["st_shndx"], symbol["st_info"]["type"] in ("STT_OBJECT", "STT_NOTYPE")
            if not (is_data and isinstance(index, int) and symbol.name) or symbol.name.startswith(("$", ".L")):
                continue
            section = sections[index]
            within = symbol["st_value"] - (0 if elf["e_type"] == "ET_REL" else section["sh_addr"])
            if section["sh_type"] != "SHT_NOBITS" and 0 <= within < section["sh_size"]:
                yield Symbol(_spellings(symbol.name), section["sh_offset"] + within, symbol["st_size"])


def plain_name(symbol: str) -> str:
    """As the source has it, without a C++ function's parameters."""
    parts, _ = _name_parts(symbol)
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N")) or symbol


def _spellings(symbol: str) -> tuple[str, ...]:
    parts, rest = _name_parts(symbol)
    if not parts or rest not in ("", "E"):
        return (symbol,)
    return plain_name(symbol), parts[-1], symbol


def _name_parts(symbol: str) -> tuple[list[str], str]:
    """A C++ name is its namespaces and itself, each after its length, and a rest: _ZN3kwsL5modelE is kws::model."""
    parts: list[str] = []
    rest = symbol.removeprefix("_Z").removeprefix("N").removeprefix("K") if symbol.startswith("_Z") else ""
    while part := re.match(r"L?(\d{1,4})", rest):
        end = part.end() + int(part[1])
        parts.append(rest[part.end() : end])
        rest = rest[end:]
    return parts, rest
