"""The models in any bytes: a flash image, a padded file, a section of firmware, or simply a model."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from npudriver import limits, payload
from npudriver.errors import Error
from npudriver.formats import extent, vela_blocks
from npudriver.formats.bare_stream import examine
from npudriver.formats.found import ZIP, Found, container_of

_ERASED = b"\xff" * 512  # more than a lookup table, or the padding of encoded weights, can end with
_HEADER_BYTES = 1024  # more than a payload's header takes
_MORE_ACTIONS = re.compile(rb"\0*+\Z|[\x01\x02\x05]\0")
_FIRST_BLOCK = re.compile(re.escape(vela_blocks.FIRST_BLOCK) + rb"\0{17}[a-z]")
_LAST_BLOCK = b"vela_end_stream".ljust(32, b"\0")
_WORD_OF_PADDING = re.compile(rb"(?:\0{4}|\xff{4})*+")


class _Span(NamedTuple):
    start: int
    end: int | None  # None if it is cut short or damaged


def models_in(data: bytes) -> list[Found]:
    """In the order in which they lie. What is inside a model, such as its payload, is not another model."""
    if data.startswith(ZIP):
        return [Found(data)]
    spans = _outermost(data)
    if container_of(data) and all(span.start == 0 for span in spans):
        return [_whole(data, spans[0] if spans else _Span(0, None))]
    return [_cut_out(data, span) for span in spans]


def stream_in(data: bytes) -> Found | None:
    """The bare stream that the bytes are, but for padding."""
    start = _WORD_OF_PADDING.match(data).end()  # type: ignore[union-attr]
    verdict = examine(data[start:])
    if not verdict.length or (start and not verdict.works):
        return None
    return Found(data[start : start + verdict.length], offsets=(start,) if start else ())


def _whole(data: bytes, span: _Span) -> Found:
    """A file that is one model goes to its reader as it is, which says best what is wrong with it."""
    if span.end and data[:4] in payload.MAGICS and not _MORE_ACTIONS.match(data, span.end):
        data = data[: span.end]
    elif span.end is None and data.endswith(_ERASED):
        return _cut_out(data, span)
    return Found(data)


def _cut_out(data: bytes, span: _Span) -> Found:
    if span.end is not None:
        return Found(data[span.start : span.end], offsets=(span.start,))
    kind = container_of(data[span.start : span.start + len(vela_blocks.FIRST_BLOCK)])
    return Found(b"", offsets=(span.start,), damage=f"the {kind} is truncated or damaged")


def _outermost(data: bytes) -> list[_Span]:
    whole = _Span(0, len(data))
    if data[4:8] in extent.SHAPES and not data.endswith(_ERASED) and _flatbuffer(data, 0) == whole:
        return [whole]  # nothing can lie beside it, and the search takes longer than reading the model
    spans: list[_Span] = []
    for start in _starts(data):
        last = spans[-1] if spans else _Span(0, 0)
        is_flatbuffer = data[start + 4 : start + 8] in extent.SHAPES
        # The end of a damaged model is not known, so any payload after its start may be a part of it.
        may_be_inside = start < last.end if last.end is not None else not data.startswith(payload.MAGICS, last.start)
        if may_be_inside and not is_flatbuffer:
            continue
        span = _flatbuffer(data, start) if is_flatbuffer else _framed(data, start)
        if span is None:
            continue
        if last.end is not None and start < last.end:
            if span.end is None or span.end <= last.end:
                continue
            spans[-1] = _Span(last.start, None)  # this one lies where its end should be
        is_erased = span.end is not None and data.endswith(_ERASED, start, span.end)
        spans.append(_Span(start, None) if is_erased else span)
    return spans


def _starts(data: bytes) -> list[int]:
    """Where there is a signature. Before a FlatBuffer's comes the offset of its root table, which is small."""
    searches: list[Iterator[int]] = [payload.starts_in(data), (match.start() for match in _FIRST_BLOCK.finditer(data))]
    for identifier in extent.SHAPES:
        matches = re.finditer(rb"%s(?<=..\0\0....)" % identifier, data, re.DOTALL)
        searches.append(match.start() - 4 for match in matches)
    starts = {start for search in searches for start in islice(search, limits.SIGNATURES + 1)}
    limits.require_within(len(starts), limits.SIGNATURES, "the number of models' signatures in it")
    return sorted(starts | ({0} if data[4:8] in extent.SHAPES else set()))


def _flatbuffer(data: bytes, start: int) -> _Span | None:
    rest = memoryview(data)[start:]
    if start and not extent.has_root(rest):
        return None
    size = extent.extent(rest)
    if size is None:
        return _Span(start, None)
    padding = bytes(-size % 4)  # which its builder added
    return _Span(start, start + size + (len(padding) if data.startswith(padding, start + size) else 0))


def _framed(data: bytes, start: int) -> _Span | None:
    """A delegate's blocks or a payload, each of which states its length."""
    if data.startswith(vela_blocks.FIRST_BLOCK, start):
        return _Span(start, _end_of_blocks(data, start))
    header = payload.header_of(data[start : start + _HEADER_BYTES])
    end = start + payload.declared_size(header)
    if start == 0 and end <= len(data):
        return _Span(start, end)
    with suppress(Error):
        stream = data[start + len(header) : end]
        verdict = examine(stream)
        if end <= len(data) and verdict.length and verdict.length == len(stream):
            return _Span(start, end)
    # Code that looks for a payload holds its magic too, but not a header that names an NPU.
    return None if payload.config_word_of(data, start) is None else _Span(start, None)


def _end_of_blocks(data: bytes, start: int) -> int | None:
    end = data.find(_LAST_BLOCK, start) + len(_LAST_BLOCK)
    try:
        vela_blocks.read_blocks(data[start:end])
    except Error:
        return None
    return end
