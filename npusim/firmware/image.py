"""Reads a firmware image, and the files that are loaded beside it."""

import io
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_ST_INFO_TYPE

from npudriver import files
from npudriver.errors import Error
from npudriver.formats.firmware import is_records
from npusim.firmware import corstone
from npusim.firmware.symbols import Symbol, Symbols

_THUMB = 1  # in the address of a function
_SYMBOL = struct.Struct("<IIIB3x")
_FUNCTION, _VARIABLE = ENUM_ST_INFO_TYPE["STT_FUNC"], ENUM_ST_INFO_TYPE["STT_OBJECT"]


class Piece(NamedTuple):
    """Bytes, and where they lie in the guest."""

    address: int
    data: bytes
    file: str = ""  # from which they were loaded, unless they are the image's own


class Claim(NamedTuple):
    """Memory in which other data would not last."""

    owner: str
    address: int
    size: int

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)


class DataFile(NamedTuple):
    path: str
    address: int


@dataclass(frozen=True)
class Image:
    pieces: Sequence[Piece] = field(repr=False)  # to load
    code: Sequence[Piece] = field(repr=False)  # where it runs, to which start-up code may copy it
    claims: Sequence[Claim]
    symbols: Symbols

    def with_data(self, data_files: Sequence[DataFile]) -> "Image":
        pieces, claims = list(self.pieces), list(self.claims)
        for path, address in data_files:
            data = files.read_bytes(path)
            claim = Claim(path, address, len(data))
            if not corstone.memory_at(address, len(data)):
                raise Error(f"{path} cannot be loaded: {corstone.why_outside(address, len(data))}")
            for taken in claims:
                if corstone.overlap(taken.addresses, claim.addresses):
                    raise Error(f"{path}, at {_span_text(claim)}, overlaps {taken.owner}, at {_span_text(taken)}")
            pieces.append(Piece(address, data, path))
            claims.append(claim)
        return replace(self, pieces=pieces, claims=claims)


def read_image(path: files.PathLike) -> Image:
    data = files.read_bytes(path)
    try:
        image = _parsed(data)
        _require_corstone_300(image)
    except Error as error:
        raise Error(f"{path}: {error}") from None
    return image


def _span_text(claim: Claim) -> str:
    return f"{claim.address:#010x} to {claim.address + claim.size:#010x}"


def _parsed(data: bytes) -> Image:
    if not data.startswith(b"\x7fELF"):
        kind = "Intel HEX or S-records" if is_records(data) else "not an ELF file"
        raise Error(f"it is {kind}; give the linker's .elf or .axf, or give a model to 'npusim run'")
    try:
        elf = ELFFile(io.BytesIO(data))
        _require_arm_executable(elf)
        _require_whole(elf, len(data))
        pieces = list(_pieces(elf))
        return Image(pieces, list(_code(elf)), list(_claims(elf, pieces)), Symbols(_symbols(elf)))
    except Error:
        raise
    except Exception:  # the library meets damage with errors of every kind
        raise Error("the ELF file is truncated or damaged") from None


def _require_arm_executable(elf: ELFFile) -> None:
    if elf["e_machine"] != "EM_ARM" or elf.elfclass != 32 or not elf.little_endian:
        order = "" if elf.little_endian else ", big-endian"
        raise Error(
            f"it is built for another architecture ({elf.get_machine_arch()}, {elf.elfclass}-bit{order}), "
            "and the Corstone-300 has a Cortex-M55, which is 32-bit little-endian Arm"
        )
    if elf["e_type"] != "ET_EXEC":
        raise Error("it is an object file or a library, not an executable; link it first")


def _require_whole(elf: ELFFile, size: int) -> None:
    tables = elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]
    needed = tables if tables > size else max(each["p_offset"] + each["p_filesz"] for each in elf.iter_segments())
    if needed > size:
        raise Error(f"the ELF file is truncated: it has {size:,} of its {needed:,} bytes")


def _pieces(elf: ELFFile) -> Iterator[Piece]:
    """Each lies at its load address. Memory starts as zeros, so the rest of a segment needs nothing."""
    return (Piece(each["p_paddr"], each.data()) for each in elf.iter_segments("PT_LOAD") if each["p_filesz"])


def _code(elf: ELFFile) -> Iterator[Piece]:
    for section in elf.iter_sections("SHT_PROGBITS"):
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
            yield Piece(section["sh_addr"], section.data())
    if not elf.num_sections():
        for segment in elf.iter_segments("PT_LOAD"):
            if segment["p_flags"] & P_FLAGS.PF_X:
                yield Piece(segment["p_vaddr"], segment.data())


def _claims(elf: ELFFile, pieces: Sequence[Piece]) -> Iterator[Claim]:
    """Start-up code copies or clears these. It leaves other empty sections, which are often meant for loaded data."""
    for section in elf.iter_sections():
        is_filled = section["sh_type"] != "SHT_NOBITS" or section.name in (".bss", "bss")
        if is_filled and section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            yield Claim(f"the image's section '{section.name}'", section["sh_addr"], section["sh_size"])
    for piece in pieces:
        yield Claim("the image", piece.address, len(piece.data))


def _symbols(elf: ELFFile) -> Iterator[Symbol]:
    """The library would take a second to make an object of each entry in a large image."""
    for table in elf.iter_sections("SHT_SYMTAB"):
        names = elf.get_section(table["sh_link"]).data()
        for start, address, size, info in _SYMBOL.iter_unpack(table.data()):
            kind = info & 0xF
            if size and kind in (_FUNCTION, _VARIABLE):
                name = names[start : names.index(0, start)].decode(errors="replace")
                yield Symbol(name, address & ~_THUMB if kind == _FUNCTION else address, size, kind == _FUNCTION)


def _require_corstone_300(image: Image) -> None:
    starts = {corstone.unaliased(piece.address): piece for piece in image.pieces}
    boots = starts.get(corstone.unaliased(corstone.BOOT_ADDRESS))
    if boots is None and corstone.unaliased(corstone.LATER_BOOT_ADDRESS) in starts:
        raise Error(
            f"it boots from {corstone.LATER_BOOT_ADDRESS:#010x}, as the Corstone-310, 315 and 320 do, "
            f"and not from the ITCM. {corstone.ONLY_THE_300}"
        )
    for address, data, _ in image.pieces:
        if not corstone.memory_at(address, len(data)):
            raise Error(
                f"it is built for another platform, or is too large: {corstone.why_outside(address, len(data))}"
            )
    if boots is None or len(boots.data) < 8:
        raise Error(
            f"it has no vector table at 0x00000000 or {corstone.BOOT_ADDRESS:#010x}, from which the Corstone-300 "
            "boots, so it is built for another platform or to follow a boot loader"
        )
    stack, reset = struct.unpack_from("<II", boots.data)
    if not (reset & _THUMB and corstone.memory_at(reset) and corstone.memory_at(stack - 1)):
        raise Error(
            f"its vector table gives a stack at {stack:#010x} and a reset handler at {reset:#010x}, "
            "which do not suit the Corstone-300, so it is built for another platform"
        )
