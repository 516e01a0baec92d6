"""Vela's raw output, a NumPy archive. Nothing in it is unpickled."""

import io
import math
import pickletools
import tokenize
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from npudriver import limits
from npudriver.errors import Error, Flaw, flaw_text
from npudriver.formats.partition import Operand, Partition
from npudriver.payload import read_payload
from npudriver.program import Memory, Quantization, Role

_SCRATCHES: dict[str, Role] = {"scratch": "arena", "scratch_fast": "fast"}
_OTHER_ARCHIVES = {
    "data.pkl": "it is a PyTorch checkpoint; lower it to a .pte with ExecuTorch's Ethos-U backend",
    "model.weights.h5": "it is a Keras model; convert it to a quantised .tflite",
    ".npy": "it is a NumPy archive with no 'cmd_data', so it is not Vela's raw output",
    "": "it is a zip archive; unpack it first",
}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)
_MALFORMED = (ValueError, TypeError, IndexError, OverflowError, SyntaxError, tokenize.TokenError)


def read_npz(data: bytes) -> Partition:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return _partition(archive)
    except KeyError as error:
        raise Error(f"it is not all of Vela's raw output: {error.args[0]}") from None
    except _DAMAGE:
        raise Error("the archive is truncated or damaged") from None
    except _MALFORMED as error:
        raise Error(f"it is not laid out as Vela's raw output: {flaw_text(error)}") from None


def _partition(archive: Any) -> Partition:
    if "cmd_data" not in archive:
        names = archive.zip.namelist()
        raise Error(next(why for end, why in _OTHER_ARCHIVES.items() if any(n.endswith(end) for n in [*names, ""])))
    _check_members(archive.zip)
    weights = _weights(archive)
    memories = {int(archive["weight_region"].item()): Memory("constants", len(weights), weights)}
    for key, role in _SCRATCHES.items():  # an unused fast scratch claims the region of another memory
        size = int(archive[f"{key}_shape"].prod())
        memories.setdefault(int(archive[f"{key}_region"].item()), Memory(role, size if size > 0 else None))
    operands = [_operands(archive, kind) for kind in ("input", "output", "variable")]
    return Partition(read_payload(archive["cmd_data"].tobytes()), memories, *operands)


def _check_members(archive: zipfile.ZipFile) -> None:
    """A small archive may unpack to any size, and an array's header may declare any shape."""
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.require_within(unpacked, limits.FILE_BYTES, "the archive's unpacked size in bytes")
    large = {"cmd_data.npy": limits.STREAM_BYTES, "weight_data.npy": limits.FILE_BYTES}
    for member in archive.infolist():
        name, most = member.filename, large.get(member.filename, limits.ARCHIVE_ENTRY_BYTES)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack with no bound
            raise Flaw(f"{name} is compressed in a way that NumPy does not use")
        limits.require_within(member.file_size, most, f"the unpacked size of {name} in bytes")
        with archive.open(member) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "biufOS":  # Vela saves its commands as one string of bytes
            raise Flaw(f"{name} holds {dtype}")
        size = math.prod(filter(None, shape)) * max(dtype.itemsize, 1)
        limits.require_within(size, most, f"the declared size of {name} in bytes")


def _weights(archive: Any) -> bytes:
    with archive.zip.open("weight_data.npy") as member:
        is_none = b"'|O'" in member.read(64)  # how a model with no constants is saved
    return b"" if is_none else archive["weight_data"].tobytes()


def _operands(archive: Any, kind: str) -> list[Operand]:
    if kind == "variable" and "variable_shape" not in archive:  # before Vela 4.2
        return []
    columns = [archive[f"{kind}_{column}"].tolist() for column in ("shape", "elem_size", "region", "offset")]
    quantizations = _quantizations(archive, f"{kind}_quantization", len(columns[0]))
    return [
        Operand(tuple(map(int, shape)), int(size), int(region), int(offset), quantization)
        for shape, size, region, offset, quantization in zip(*columns, quantizations, strict=True)
    ]


def _quantizations(archive: Any, key: str, count: int) -> list[Quantization | None]:
    """Each tensor has a pickled pair of arrays, its scales and its zero points. Only their bytes are picked out."""
    with suppress(KeyError, ValueError):  # absent before Vela 5.0
        with archive.zip.open(f"{key}.npy") as file:
            member = file.read(limits.ARCHIVE_ENTRY_BYTES)
        arrays = [data for data in _byte_strings(member[member.index(b"\n", 10) + 1 :]) if len(data) % 4 == 0]
        if len(arrays) == 2 * count:
            return [
                Quantization(np.frombuffer(scale, "<f4").item(), np.frombuffer(zero_point, "<i4").item())
                if len(scale) == len(zero_point) == 4
                else None
                for scale, zero_point in zip(arrays[::2], arrays[1::2], strict=True)
            ]
    return [None] * count


def _byte_strings(pickled: bytes) -> list[bytes]:
    """Lists a pickle's literals without running it."""
    found, last = [], None
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = last
        elif opcode.name != "FRAME":
            last = memo.get(argument) if opcode.name.endswith("GET") else argument
            if isinstance(last, bytes):
                found.append(last)
    return found
