"""The driver payloads COP1 and COP2, which wrap a command stream with the NPU that it was built for."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from npudriver import limits
from npudriver.errors import Error, WrongNpuError
from npudriver.isa.identity import npu_with_config
from npudriver.isa.registers import ALIGNMENT
from npudriver.npus import Npu

MAGICS = (b"COP1", b"COP2")
_CONFIG_ACTION, _STREAM_ACTION, _PADDING_ACTION = 1, 2, 5
_ACTION = struct.Struct("<BBH")  # action, then the high and low parts of its length
_IDENTITY = struct.Struct("<II")  # CONFIG and ID words
_COP2_HEADER = struct.Struct("<4sHHQ")  # magic, major, minor, length of the entries
_COP2_ENTRY = struct.Struct("<II")  # type, length
_COP2_METADATA = struct.Struct("<I4sIIIII")  # its length, magic, version, data length, CONFIG, ID, features
_COP2_STREAM_ENTRY = 1
_SEPARATE_IO_FEATURE = 2
_HEADER = re.compile(
    rb"""COP(?:
        1 (?:\x05\0{3}){0,64}+ (?:\x01...(?P<cop1>.{4}).{4})? (?:\x05\0{3}){0,64}+ \x02...  # up to the stream's action
      | 2 .{24} VEUM .{8} (?P<cop2>.{4}) .{8}  # up to the end of the metadata
    )""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Payload:
    stream: bytes = field(repr=False)
    config_word: int | None = None
    id_word: int | None = None
    original: bytes | None = field(default=None, repr=False)
    separate_io: bool = False  # inputs are in region 3 and outputs in region 4

    def __post_init__(self) -> None:
        limits.require_within(len(self.stream), limits.STREAM_BYTES, "the size of the command stream in bytes")
        if not self.stream:
            raise Error("the command stream is empty")
        if len(self.stream) % 4:
            raise Error(f"a command stream of {len(self.stream)} bytes is not whole 32-bit words; is it truncated?")

    def to_bytes(self) -> bytes:
        """The payload as it was read, or else as COP1."""
        if self.original is not None:
            return self.original
        header = MAGICS[0]
        if self.config_word is not None:
            header += _ACTION.pack(_CONFIG_ACTION, 0, 0) + _IDENTITY.pack(self.config_word, self.id_word or 0)
        while (len(header) + _ACTION.size) % ALIGNMENT:  # the stream follows its action, and must be aligned
            header += _ACTION.pack(_PADDING_ACTION, 0, 0)
        return header + _ACTION.pack(_STREAM_ACTION, *divmod(len(self.stream) // 4, 1 << 16)) + self.stream


def read_payload(data: bytes) -> Payload:
    if data[:4] not in MAGICS:
        raise Error(f"the driver payload starts with {data[:4]!r}, not COP1 or COP2")
    try:
        return _read_cop1(data) if data[:4] == MAGICS[0] else _read_cop2(data)
    except struct.error:
        raise Error(f"the {data[:4].decode()} payload is truncated inside a header") from None


def _take(data: bytes, start: int, length: int) -> bytes:
    if start + length > len(data):
        raise Error(f"the payload is truncated: it declares {start + length:,} bytes and has {len(data):,}")
    return data[start : start + length]


def _read_cop1(data: bytes) -> Payload:
    position, stream, config_word, id_word = 4, None, None, None
    end = len(data.rstrip(b"\0"))  # containers pad with zeros
    limits.require_within(end, limits.STREAM_BYTES, "the size of the payload in bytes")
    while stream is None or position < end:
        action, length_high, length_low = _ACTION.unpack_from(data, position)
        position += _ACTION.size
        if action == _STREAM_ACTION:
            if stream is not None:
                raise Error("the COP1 payload holds a second command stream, which is not supported")
            stream = _take(data, position, 4 * (length_high << 16 | length_low))
            position += len(stream)
        elif action == _CONFIG_ACTION:
            config_word, id_word = _IDENTITY.unpack_from(data, position)
            position += _IDENTITY.size
        elif action != _PADDING_ACTION:
            raise Error(f"unknown driver action {action} at byte {position - _ACTION.size} of the COP1 payload")
    return Payload(stream, config_word, id_word, data)


def _read_cop2(data: bytes) -> Payload:
    _, major, minor, _ = _COP2_HEADER.unpack_from(data)
    if major != 1:
        raise Error(f"COP2 version {major}.{minor} is not supported; version 1 is")
    kind, length = _COP2_ENTRY.unpack_from(data, _COP2_HEADER.size)
    if kind != _COP2_STREAM_ENTRY:
        raise Error(f"unknown COP2 entry type {kind}")
    start = _COP2_HEADER.size + _COP2_ENTRY.size
    entry = _take(data, start, length)
    if any(data[start + length :]):
        raise Error("the COP2 payload holds more than its one command stream, which is not supported")
    metadata_length, magic, _, _, config_word, id_word, features = _COP2_METADATA.unpack_from(entry)
    if magic != b"VEUM":
        raise Error(f"the COP2 metadata starts with {magic!r}, not VEUM")
    return Payload(entry[4 + metadata_length :], config_word, id_word, data, bool(features & _SEPARATE_IO_FEATURE))


def header_of(data: bytes) -> bytes:
    """What comes before the stream in a payload, even in one that is cut short."""
    try:
        if data[:4] == MAGICS[1]:
            start = _COP2_HEADER.size + _COP2_ENTRY.size
            return data[: start + 4 + _COP2_METADATA.unpack_from(data, start)[0]]
        position = len(MAGICS[0])
        while (action := _ACTION.unpack_from(data, position)[0]) != _STREAM_ACTION:
            position += _ACTION.size + (_IDENTITY.size if action == _CONFIG_ACTION else 0)
        return data[: position + _ACTION.size]
    except struct.error:
        raise Error("the payload's header is cut short") from None


def starts_in(data: bytes) -> Iterator[int]:
    """Where in other bytes a payload's header lies."""
    return (match.start() for match in _HEADER.finditer(data))


def config_word_of(data: bytes, start: int) -> int | None:
    """That of the header at `start`, if it has one."""
    match = _HEADER.match(data, start)
    word = match and (match["cop1"] or match["cop2"])
    return int.from_bytes(word, "little") if word else None


def declared_size(header: bytes) -> int:
    """The size of a payload up to the end of its stream."""
    if header[:4] == MAGICS[1]:
        return _COP2_HEADER.size + _COP2_ENTRY.size + _COP2_ENTRY.unpack_from(header, _COP2_HEADER.size)[1]
    _, length_high, length_low = _ACTION.unpack(header[-_ACTION.size :])
    return len(header) + 4 * (length_high << 16 | length_low)


def reframed(header: bytes, stream: bytes, trailer: bytes = b"") -> Payload:
    """A payload with this header, whose lengths are changed to fit the stream."""
    if header[:4] not in MAGICS or header_of(header + bytes(4)) != header:
        raise Error("this is not the header of a COP1 or COP2 payload")
    fitted = bytearray(header)
    try:
        if header[:4] == MAGICS[0]:
            _ACTION.pack_into(fitted, len(header) - _ACTION.size, _STREAM_ACTION, *divmod(len(stream) // 4, 1 << 16))
        else:
            growth = len(header) + len(stream) - declared_size(header)
            for part, at in ((_COP2_HEADER, 0), (_COP2_ENTRY, _COP2_HEADER.size)):  # each ends with a length
                *others, length = part.unpack_from(header, at)
                part.pack_into(fitted, at, *others, length + growth)
    except struct.error:
        raise Error("the lengths in the payload's header contradict each other") from None
    return read_payload(bytes(fitted) + stream + trailer)


def target_npu(payloads: Iterable[Payload], requested: Npu | None) -> Npu:
    """The NPU that the payloads name, which must be the requested one if there is a request."""
    named = {npu_with_config(payload.config_word) for payload in payloads if payload.config_word is not None}
    if len(named) > 1:
        raise Error(f"its streams were compiled for different NPUs: {', '.join(sorted(npu.name for npu in named))}")
    npu = named.pop() if named else requested
    if npu is None:
        raise Error("it does not say which NPU it is for; name one with --npu")
    if requested not in (None, npu):
        raise WrongNpuError(
            f"it was compiled for {npu.name}, so it cannot run on {requested.name}; compile its source again"
        )
    return npu
