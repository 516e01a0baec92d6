"""Cuts the operations' weight streams into the parts that their jobs take."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import stream_patterns
from npusim.hw.memory.transfers import LONGEST_BURST, ReadBuffer, Transfers, longest_burst
from npusim.hw.schedule import rates
from npusim.hw.schedule.jobs import Jobs
from npusim.hw.schedule.operations import Operations
from npusim.hw.tables import Column, flags, picked, table_of, totals
from npusim.ops.types import Operation, Span, WeightLoad


class Weights(NamedTuple):
    """What each job takes."""

    size: Column  # bytes
    decode_cycles: Column


def cut_weights(ops: Operations, jobs: Jobs, loads: Mapping[int, WeightLoad], transfers: Transfers) -> Weights:
    streams = [_streams(op) for op in ops.first]
    takers = np.flatnonzero((jobs.weight_share > 0) & flags(map(bool, streams))[jobs.op])
    op = jobs.op[takers]
    start, end = _taken(ops, op, jobs.weight_share[takers])

    patterns = stream_patterns(streams, op, start, end, longest_burst("weight", ops.parameters))
    buffers = table_of(ReadBuffer, (_read_buffer(each, loads.get(each.offset), ops.parameters) for each in ops.first))
    transfers.give("weight", patterns, ops.step[op], picked(buffers, op))

    whole_cycles = np.array([_decode_cycles(ops, each, loads.get(each.offset)) for each in ops.first])
    return Weights(
        size=patterns.owned_by(takers).bytes_of_owners(len(jobs.op)),
        decode_cycles=totals(takers, np.rint(whole_cycles[op] * (end - start)), len(jobs.op)),
    )


def _taken(ops: Operations, op: Column, shares: Column) -> tuple[Column, Column]:
    """How much of the weights has been taken before and after each share. Each place in the plane takes them all."""
    before = np.zeros_like(shares)
    after = np.zeros_like(shares)
    borders = np.searchsorted(op, np.arange(len(ops.first) + 1)).tolist()
    for (first, end), places in zip(pairwise(borders), ops.places.tolist(), strict=True):
        if end > first:
            at_one_place = shares[first : first + (end - first) // places].cumsum()
            after[first:end].reshape(places, -1)[:] = at_one_place
            before[first:end].reshape(places, -1)[:, 1:] = at_one_place[:-1]
    return np.minimum(before, 1), np.minimum(after, 1)


def _decode_cycles(ops: Operations, op: Operation, load: WeightLoad | None) -> float:
    return rates.decode_cycles(op, load, ops.npu, ops.parameters) if load else 0


def _read_buffer(op: Operation, load: WeightLoad | None, parameters: Parameters) -> ReadBuffer:
    if op.weights is None:
        return ReadBuffer(parameters.weight_buffer)
    beats = parameters.fast_weight_buffer if op.weights.fast else _usable_beats(parameters, len(op.weights.streams))
    if op.kind != "conv" or not load or not load.weights:
        return ReadBuffer(beats)

    held_bytes = parameters.held_weights * op.microblock.depth * load.size / load.weights  # as they are compressed
    return ReadBuffer.with_held(beats, round(held_bytes / parameters.bus_bytes))


def _usable_beats(parameters: Parameters, streams: int) -> int:
    """Each decoder's stream has an equal part of the read buffer, and fills that with whole bursts."""
    burst_beats = LONGEST_BURST // parameters.bus_bytes
    if streams < 2 or parameters.weight_buffer < streams * burst_beats:
        return parameters.weight_buffer
    return parameters.weight_buffer - parameters.weight_buffer % (streams * burst_beats)


def _streams(op: Operation) -> tuple[Span, ...]:
    if op.weights:
        return op.weights.streams
    if op.ifm2 and op.title == "matmul":  # the second input takes the weights' way to the MAC array
        size = op.ifm2.dtype.itemsize * op.ifm.shape.depth * op.kernel.taps * op.shape.depth
        return tuple(span._replace(length=min(span.length, size)) for span in op.ifm2.extents[:1])
    return ()
