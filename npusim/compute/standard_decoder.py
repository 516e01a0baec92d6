"""The standard decoder of compressed weights.

A stream is a series of slices. Each has a header, perhaps a new palette, and then Golomb-Rice codes for
weight indices and, optionally, for the runs of zeros between them. The codes come in chunks: a chunk holds the
unary quotients of up to twelve symbols of each kind, followed by the remainders of the chunk before it.
"""

from typing import NamedTuple

import numpy as np

from npudriver.errors import Fault
from npusim.support.arithmetic import round_up
from npusim.support.jit import bound, kernel

_NO_ZERO_RUNS, _END_OF_STREAM = 6, 7  # values of the zero-run divisor field
_UNCOMPRESSED = 7  # value of the weight divisor field
_MAX_SLICE = 1 << 15
_CHUNK = 12
_MAX_LEAD = 8  # weights that may be parsed ahead of their zero runs
_PALETTE = 32  # entries
_PALETTE_ROW = 8
_LARGEST_CODE = 511
_SLACK = 128  # zero bytes after the stream, more than one header or chunk can read past its end
_PROBLEMS = (
    "",
    "it ends inside a slice",
    "a slice header is invalid",
    "a weight does not fit in 9 bits",
    "it holds more weights than the operation uses",
)
_TRUNCATED, _BAD_HEADER, _BAD_WEIGHT, _TOO_LONG = 1, 2, 3, 4


# Where a stream stands after a chunk. Each field counts from the stream's start.
MARK = np.dtype(
    [
        ("parts", np.int64),  # chunks, slice headers and rows of a palette
        ("bits", np.int64),
        ("parsed", np.int64),  # indices or runs, whichever are ahead
        ("paired", np.int64),  # indices that have their runs
        ("weights", np.int64),  # that those pairs make
    ]
)
_TALLY = np.dtype([(name, np.int64) for name in ("bits", "weights", "chunks", "slices")])  # of a whole stream


class Decoded(NamedTuple):
    weights: np.ndarray  # in stream order, padding included
    chunks: int  # the parser takes one chunk at a time
    slices: int


def decode(stream: np.ndarray, count: int) -> Decoded:
    """The `count` weights that a stream of bytes holds."""
    return _checked(stream, count, np.zeros(0, MARK))


def progress(stream: np.ndarray, decoded: Decoded) -> np.ndarray:
    """A `MARK` for each chunk of a stream that has been decoded."""
    marks = np.zeros(decoded.chunks, MARK)
    _checked(stream, len(decoded.weights), marks)
    return marks


def _checked(stream: np.ndarray, count: int, marks: np.ndarray) -> Decoded:
    weights = np.zeros(count, np.int16)
    padded = np.zeros(round_up(len(stream) + _SLACK, 4), np.uint8)
    padded[: len(stream)] = stream
    tally = np.zeros(1, _TALLY)
    tally["bits"] = 8 * len(stream)
    indices, runs = np.empty((2, _MAX_SLICE + 2 * _CHUNK), np.int64)  # a chunk may hold more symbols than are left
    meanings = np.zeros(_PALETTE + _LARGEST_CODE + 1, np.int16)  # the weight that each index stands for
    problem = bound(_decode, padded.view("<u4"), tally, weights, marks, indices, runs, meanings)()
    _, produced, chunks, slices = tally.item()
    if problem or produced < count:
        cause = _PROBLEMS[problem] or f"it holds {produced} weights and the operation needs {count}"
        raise Fault(f"corrupt weight stream: {cause}", "weight_fault")
    return Decoded(weights, chunks, slices)


@kernel
def _bits(data: np.ndarray, position: int, width: int) -> int:
    """At most 32 of them, from a stream of 32-bit words."""
    word = position >> 5
    window = np.int64(data[np.uint64(word)]) | np.int64(data[np.uint64(word + 1)]) << 32
    return (window >> (position & 31)) & ((1 << width) - 1)  # type: ignore[return-value]


@kernel
def _weight(code: int) -> int:
    return -(code >> 1) if code & 1 else code >> 1


@kernel
def _add_remainders(data: np.ndarray, position: int, symbols: np.ndarray, first: int, end: int, width: int) -> int:
    for index in range(first, end):
        at = np.uint64(index)  # Numba tests a signed index for its sign
        symbols[at] = symbols[at] << width | _bits(data, position, width)
        position += width
    return position


@kernel
def _read_symbols(
    data: np.ndarray,
    position: int,
    end: int,
    indices: np.ndarray,
    all_indices: int,
    index_bits: int,
    index_code: int,
    runs: np.ndarray,
    all_runs: int,
    run_bits: int,
    marks: np.ndarray,
    chunks: int,
) -> tuple[int, int]:
    """Fills `indices` and `runs`. `index_code` is 0 for unary quotients, 1 if they are truncated, 2 if absent.

    A CPU cannot predict where a quotient ends. So each slot stores the quotient so far, and no branch depends on it.
    """
    index_count = run_count = indices_done = runs_done = index_quotient = run_quotient = 0
    index_slots = 8 if index_code == 2 and index_bits > 5 else _CHUNK
    run_slots = _CHUNK if run_bits < 3 else 8
    may_go_on = 0 if index_code == 1 else 1
    while (indices_done < all_indices or runs_done < all_runs) and position <= end:
        indices_before, runs_before = index_count, run_count
        lead = index_count - run_count if all_runs else 0
        takes_indices = lead < _MAX_LEAD and index_count < all_indices
        takes_runs = lead >= 0 and run_count < all_runs
        first_bits = 0
        if takes_indices and index_code != 2:
            first_bits = _bits(data, position, _CHUNK)
            position += _CHUNK
        if takes_runs:
            unary = _bits(data, position, run_slots)
            position += run_slots
            for slot in range(run_slots):
                goes_on = unary >> slot & 1
                runs[np.uint64(run_count)] = run_quotient
                run_count += 1 - goes_on
                run_quotient = (run_quotient + 1) & -goes_on
            run_count = min(run_count, all_runs)
        if takes_indices:
            second_bits = _bits(data, position, _CHUNK)
            for slot in range(index_slots):
                has_second = first_bits >> slot & 1
                second = has_second & second_bits
                second_bits >>= has_second
                position += has_second
                index_quotient += has_second + second
                goes_on = second & may_go_on
                indices[np.uint64(index_count)] = index_quotient
                index_count += 1 - goes_on
                index_quotient &= -goes_on
            index_count = min(index_count, all_indices)
        position = _add_remainders(data, position, indices, indices_done, indices_before, index_bits)
        position = _add_remainders(data, position, runs, runs_done, runs_before, run_bits)
        if chunks < len(marks):
            mark, followed = marks[chunks], runs_before + all_indices - all_runs
            mark["bits"], mark["parsed"] = position, max(indices_before, followed if all_runs else 0)
            mark["paired"] = max(min(indices_before, followed), 0)
        indices_done, runs_done, chunks = indices_before, runs_before, chunks + 1
    return position, chunks


@kernel
def _decode(
    data: np.ndarray,
    tallies: np.ndarray,
    weights: np.ndarray,
    marks: np.ndarray,
    indices: np.ndarray,
    runs: np.ndarray,
    meanings: np.ndarray,
) -> int:
    """Returns the number of its problem, or 0. The last three arrays are its working space."""
    tally = tallies[0]
    end = tally["bits"]
    position = produced = chunks = symbols = header_parts = palette_size = palette_bits = known_indices = 0
    while position + 3 <= end:
        run_bits = _bits(data, position, 3)
        if run_bits == _END_OF_STREAM:
            position = (position + 3 + 7) // 8 * 8
            continue
        count = _bits(data, position + 3, 15) + 1
        index_bits, index_code = _bits(data, position + 18, 3), _bits(data, position + 21, 1)
        new_palette = _bits(data, position + 22, 1)
        position += 23
        if new_palette:
            direct_offset, palette_size = _bits(data, position, 5), _bits(data, position + 5, 5)
            palette_size += palette_size > 0
            palette_bits = _bits(data, position + 10, 3) + 2
            position += 13
            for index in range(palette_size):
                meanings[index] = _weight(_bits(data, position, palette_bits))
                position += palette_bits
            known_indices = palette_size + _LARGEST_CODE + 1 - direct_offset
            for index in range(palette_size, known_indices):
                meanings[index] = _weight(index - palette_size + direct_offset)
        if position > end:
            return _TRUNCATED
        if 3 < run_bits < _NO_ZERO_RUNS or index_bits == 6 or not palette_bits:
            return _BAD_HEADER
        if index_bits == _UNCOMPRESSED:
            index_code, index_bits = 2, 0 if palette_size else palette_bits
            while 1 << index_bits < palette_size:
                index_bits += 1
        run_count = 0 if run_bits == _NO_ZERO_RUNS else count + new_palette
        first_chunk = chunks
        position, chunks = _read_symbols(
            data, position, end, indices, count, index_bits, index_code, runs, run_count, run_bits, marks, chunks
        )
        if position > end:
            return _TRUNCATED
        if run_count and new_palette:
            produced += runs[0]
        before = produced
        for symbol in range(count):
            index = indices[np.uint64(symbol)]
            if index >= known_indices:
                return _BAD_WEIGHT
            if produced >= len(weights):
                return _TOO_LONG
            weights[np.uint64(produced)] = meanings[np.uint64(index)]
            produced += 1 + (runs[np.uint64(symbol + new_palette)] if run_count else 0)
            indices[np.uint64(symbol)] = produced  # for the marks
        header_parts += 1 + new_palette * -(-palette_size // _PALETTE_ROW)
        for chunk in range(first_chunk, min(chunks, len(marks))):
            mark = marks[chunk]
            mark["parts"] = header_parts + chunk + 1
            mark["weights"] = indices[mark["paired"] - 1] if mark["paired"] else before
            mark["parsed"] += symbols
            mark["paired"] += symbols
        symbols += count
        tally["slices"] += 1
    tally["weights"], tally["chunks"] = produced, chunks
    return _TOO_LONG if produced > len(weights) else 0
