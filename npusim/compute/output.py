"""The output stage: bias, scale, rounding, zero point, clamp and table."""

from collections.abc import Sequence

import numpy as np

from npudriver.errors import Fault
from npusim.compute import tables
from npusim.compute.rounding import SAFE_PRODUCT, magnitude, rescale, rounding_terms, wrap
from npusim.ops.types import RECORD_BYTES, Operation
from npusim.support.arithmetic import ceil_div
from npusim.support.jit import kernel


def read_records(op: Operation, streams: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's bias, multiplier and shift. With several streams, the channels take turns."""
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
    return bias, multiplier, records[:, shift_byte] % 64


class OutputStage:
    """`bound` is the largest magnitude that an accumulator can have, and `offset` is added to each before the bias."""

    def __init__(
        self, op: Operation, scale_streams: Sequence[bytes], bound: int = SAFE_PRODUCT, offset: np.ndarray | int = 0
    ) -> None:
        self._op, scale = op, op.scale
        bias, multiplier, shift = (np.full(op.shape.depth, value) for value in (0, scale.multiplier, scale.shift))
        if op.channel_scales:
            bias, multiplier, shift = read_records(op, scale_streams)
        self._bias, self._multiplier, self._shift = bias + offset, multiplier, shift
        self._terms = rounding_terms(scale.rounding, shift, scale.double_round)
        self._safe_bound = (SAFE_PRODUCT - (1 << 31)) // max(magnitude(multiplier), 1) - magnitude(self._bias)
        self._always_safe = bound < self._safe_bound
        self._clamp = op.clamp or (-2 * SAFE_PRODUCT, 2 * SAFE_PRODUCT - 1)
        # Unsigned results are stored through the signed type of their width, which halves the kernels to compile.
        self._stored_as = np.dtype(f"i{op.ofm.dtype.itemsize}")
        if op.table:
            self._clamp = tables.INPUT_RANGES.get(op.table.function, self._clamp)
            self._stored_as = np.dtype(np.int8 if op.table.function == "direct" else np.int32)

    def __call__(self, accumulators: np.ndarray, table: np.ndarray | None = None) -> np.ndarray:
        op = self._op
        if self._always_safe or magnitude(accumulators) < self._safe_bound:
            result = np.empty(op.shape, self._stored_as)
            rows = np.ascontiguousarray(accumulators).reshape(-1, op.shape.depth)
            parameters = (self._bias, self._multiplier, self._shift, *self._terms, op.ofm.zero_point, *self._clamp)
            _requantise(rows, *parameters, result.reshape(rows.shape))
        else:
            biased = accumulators.astype(np.int64) + self._bias
            scaled = rescale(biased, self._multiplier, self._shift, op.scale.rounding, op.scale.double_round)
            result = np.clip(scaled + op.ofm.zero_point, *self._clamp).astype(self._stored_as)
        return tables.look_up(op.table, table, result, op.ofm.dtype) if op.table else result.view(op.ofm.dtype)


@kernel
def _requantise(
    accumulators: np.ndarray,
    bias: np.ndarray,
    multiplier: np.ndarray,
    shift: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    zero_point: int,
    low: int,
    high: int,
    result: np.ndarray,
) -> None:
    for row in range(accumulators.shape[0]):
        for channel in range(accumulators.shape[1]):
            product = (np.int64(accumulators[row, channel]) + bias[channel]) * multiplier[channel]
            if_above, if_below = above[channel], below[channel]
            scaled = (product + (if_below if product < 0 else if_above)) >> shift[channel]
            result[row, channel] = min(max(scaled + zero_point, low), high)
