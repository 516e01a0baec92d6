"""Follows a weight stream chunk by chunk through a decoder whose parser can be only so far ahead of its output.

The parser is slow on dense weights and the output on zeros, and only the queue between them evens that out.
"""

import math
from typing import NamedTuple

import numpy as np

from npusim.boards.parameters import Parameters


class QueuedCycles(NamedTuple):
    """For one pass over the stream."""

    first_pass: float  # which starts with an empty queue
    later_pass: float


def queued_cycles(marks: np.ndarray, parameters: Parameters) -> QueuedCycles:
    """`marks` has a `standard_decoder.MARK` for each chunk.

    A chunk is parsed once the queue has room for its symbols, and its weights leave after those of the chunk before.
    """
    chunk_bits = np.diff(_over_two_passes(marks["bits"]))
    chunk_weights = np.diff(_over_two_passes(marks["weights"]))
    least_parse_cycles = np.diff(_over_two_passes(marks["parts"]))
    parse_cycles = np.maximum(least_parse_cycles, chunk_bits / parameters.stream_bits_per_cycle).tolist()
    leave_cycles = (chunk_weights / parameters.weights_per_cycle).tolist()

    parsed_at = 0.0
    left_at = [0.0]  # by the number of chunks that have left
    for chunk, must_have_left in enumerate(_chunks_to_leave(marks, parameters.decoder_queue)):
        whole_chunks = math.ceil(must_have_left)
        cycles_not_awaited = (whole_chunks - must_have_left) * leave_cycles[whole_chunks - 1]
        room_at = left_at[whole_chunks] - cycles_not_awaited
        parsed_at = max(parsed_at + parse_cycles[chunk], room_at + 1)
        starts_leaving_at = max(left_at[-1], parsed_at)
        left_at.append(starts_leaving_at + leave_cycles[chunk])

    first_pass = left_at[len(marks)]
    return QueuedCycles(first_pass, later_pass=left_at[-1] - first_pass)


def _chunks_to_leave(marks: np.ndarray, queue_symbols: int) -> list[float]:
    """For each chunk, how many before it must have left to make room for it. That is seldom a whole number."""
    symbols_in = _over_two_passes(marks["parsed"])
    symbols_out = _over_two_passes(marks["paired"])
    chunks = np.arange(len(symbols_out))
    symbols_to_leave = symbols_in[1:] - queue_symbols
    chunks_to_leave = np.interp(symbols_to_leave, symbols_out, chunks, left=0)
    chunks_before = chunks[:-1]
    return np.minimum(chunks_to_leave, chunks_before).tolist()


def _over_two_passes(totals: np.ndarray) -> np.ndarray:
    """A running total from 0, through the stream and through it again."""
    return np.concatenate([[0], totals, totals + totals[-1]])
