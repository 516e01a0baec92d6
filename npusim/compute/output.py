"""The output stage: bias, scale, rounding, zero point, clamp and table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npudriver.errors import Fault
from npusim.compute import tables
from npusim.compute.rounding import SAFE_PRODUCT, rescale, wrap
from npusim.ops.types import RECORD_BYTES, Operation
from npusim.support.arithmetic import ceil_div

_ELEMENTS_IN_CACHE = 1 << 14


class Scales(NamedTuple):
    """Each has an entry for every channel, or one for them all."""

    bias: np.ndarray
    multiplier: np.ndarray
    shift: np.ndarray


def read_records(op: Operation, streams: Sequence[bytes]) -> Scales:
    """With several streams, the channels take turns."""
    layout = op.channel_scales
    assert layout is not None
    records = np.empty((op.shape.depth, RECORD_BYTES), np.int64)
    for index, stream in enumerate(streams):
        own = records[index :: len(streams)]
        if len(stream) < own.size:
            raise Fault(f"the scale stream has {len(stream)} bytes and {len(own)} channels need {own.size}")
        own[...] = np.frombuffer(stream, np.uint8, own.size).reshape(own.shape)
    shift_byte = layout.bias_bytes + ceil_div(layout.multiplier_bits, 8)

    def little_endian(start: int, end: int) -> np.ndarray:
        return records[:, start:end] @ (1 << 8 * np.arange(end - start))

    bias = wrap(little_endian(0, layout.bias_bytes), 8 * layout.bias_bytes)
    multiplier = little_endian(layout.bias_bytes, shift_byte) % (1 << layout.multiplier_bits)
    return Scales(bias, multiplier, records[:, shift_byte] % 64)


class OutputStage:
    def __init__(self, op: Operation, scale_streams: Sequence[bytes]) -> None:
        self._op = op
        self._scales = channel_scales(op, scale_streams)

    def __call__(self, accumulators: np.ndarray, table: np.ndarray | None = None) -> np.ndarray:
        shape = self._op.shape
        result = np.empty(shape, self._op.ofm.dtype)
        sums, finished = accumulators.reshape(-1, shape.depth), result.reshape(-1, shape.depth)
        pixels = ceil_div(_ELEMENTS_IN_CACHE, shape.depth)
        for first in range(0, len(sums), pixels):
            finished[first : first + pixels] = self._finish(sums[first : first + pixels], table)
        return result

    def _finish(self, accumulators: np.ndarray, table: np.ndarray | None) -> np.ndarray:
        op, scales = self._op, self._scales
        biased = accumulators.astype(np.int64, copy=False) + scales.bias
        scaled = rescale(biased, scales.multiplier, scales.shift, op.scale.rounding, op.scale.double_round)
        scaled += op.ofm.zero_point
        clamped = np.clip(scaled, *clamp_of(op), out=scaled)
        if op.table is None:
            return clamped.astype(op.ofm.dtype)
        indices = clamped.astype(np.int8 if op.table.function == "direct" else np.int32)
        return tables.look_up(op.table, table, indices, op.ofm.dtype)


def channel_scales(op: Operation, streams: Sequence[bytes]) -> Scales:
    """From the scale streams, or else the operation's one scale for every channel."""
    if op.channel_scales:
        return read_records(op, streams)
    return Scales(*(np.array([value]) for value in (0, op.scale.multiplier, op.scale.shift)))


def clamp_of(op: Operation) -> tuple[int, int]:
    """What a scaled value is held to, before any table. With no clamp it wraps as it is stored."""
    if op.table and op.table.function in tables.INPUT_RANGES:
        return tables.INPUT_RANGES[op.table.function]
    return op.clamp or (-2 * SAFE_PRODUCT, 2 * SAFE_PRODUCT - 1)
