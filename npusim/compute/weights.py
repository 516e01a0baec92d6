"""From an operation's weight streams to its kernel."""

from collections.abc import Sequence

import numpy as np

from npudriver import limits
from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.compute import fast_decoder, standard_decoder, weight_order
from npusim.compute.standard_decoder import Decoded
from npusim.ops.traversal import is_sparse, passes, tap_group
from npusim.ops.types import Operation, WeightLoad

TYPICAL_CHUNK_WEIGHTS = 10


class WeightDecoder:
    """Decodes each distinct stream once: the stripes of a layer, and values and timing, all share it."""

    def __init__(self, npu: Npu) -> None:
        self._npu = npu
        self._streams: dict[tuple, list[Decoded]] = {}
        self.weights_kept = 0

    def key(self, op: Operation, streams: Sequence[bytes]) -> tuple:
        """Equal for operations that have the same kernel."""
        assert op.weights is not None
        kernel, ifm = op.kernel, op.ifm
        windows = (kernel.y[:3], kernel.x[:3], kernel.part_kernel, kernel.subkernel_reach)
        depths = (op.shape.depth, op.block.depth, op.microblock.depth, ifm.shape.depth, ifm.dtype.itemsize)
        return (op.kind, *windows, *depths, op.weights.fast, op.weights.sparse, *streams)

    def decoded(self, op: Operation, streams: Sequence[bytes]) -> list[Decoded]:
        """The weights that each decoder delivers, in stream order."""
        key = self.key(op, streams)
        if key not in self._streams:
            self._streams[key] = self._decode(op, [np.frombuffer(stream, np.uint8) for stream in streams])
            self.weights_kept += sum(len(lane.weights) for lane in self._streams[key])
        return self._streams[key]

    def kernel(self, op: Operation, streams: Sequence[bytes]) -> np.ndarray:
        """The weights as taps x inputs x outputs. A depthwise kernel has one input."""
        inputs = op.ifm.shape.depth if op.kind == "conv" else 1
        lanes = self.decoded(op, streams)  # first, as it refuses a kernel that is too large
        padded = weight_order.in_kernel_order(self._order(op), [lane.weights for lane in lanes], op.kernel.taps)
        kernel = padded[: op.shape.depth, : op.kernel.taps, :inputs].transpose(1, 2, 0)
        if is_sparse(op) and np.add.reduceat(kernel != 0, range(0, inputs, 4), axis=1, dtype=np.int8).max() > 2:
            raise Fault(
                "SET_WEIGHT_FORMAT sparse=1 needs two zeros in every four IFM channels, and the weights lack them"
            )
        return kernel

    def load(self, op: Operation, streams: Sequence[bytes] | None, by_chunk: bool = False) -> WeightLoad:
        """Without streams, takes every real weight to be other than zero, and every chunk to be typical."""
        assert op.weights is not None
        size = max(span.length for span in op.weights.streams)
        if streams is None:
            counts = self._counts(op)
            real = op.macs // (op.shape.height * op.shape.width * len(counts))
            return WeightLoad(counts[0], real // TYPICAL_CHUNK_WEIGHTS, size, max(counts[0] - real, 0))
        decoded = self.decoded(op, streams)
        count, others = len(decoded[0].weights), max(int(np.count_nonzero(lane.weights)) for lane in decoded)
        busiest, marks = max(range(len(decoded)), key=lambda lane: decoded[lane].chunks), None
        if by_chunk and not op.weights.fast:
            marks = standard_decoder.progress(np.frombuffer(streams[busiest], np.uint8), decoded[busiest])
        return WeightLoad(count, decoded[busiest].chunks, size, count - others, marks)

    def _counts(self, op: Operation) -> list[int]:
        order = self._order(op)
        counts = [order.count(lane) for lane in order.lanes]
        limits.require_within(sum(counts), 4 * limits.TENSOR_ELEMENTS, "the number of weights with their padding")
        return counts

    def _order(self, op: Operation) -> weight_order.Order:
        depth = op.ifm.shape.depth if op.kind == "conv" else 1
        limits.require_within(op.kernel.taps * depth * op.shape.depth, limits.TENSOR_ELEMENTS, "the number of weights")
        pieces = -(-op.shape.depth // op.block.depth) * passes(op, self._npu)
        limits.require_within(pieces, limits.WEIGHT_PIECES, "the number of pieces in which the weights are ordered")
        return weight_order.order_of(op, self._npu)

    def _decode(self, op: Operation, streams: list[np.ndarray]) -> list[Decoded]:
        assert op.weights is not None
        counts = self._counts(op)
        if not op.weights.fast:
            return [standard_decoder.decode(stream, count) for stream, count in zip(streams, counts, strict=True)]
        lanes = len(counts)
        turn = op.microblock.depth * weight_order.input_group(op, self._npu) * tap_group(op, self._npu) // lanes
        dealt = fast_decoder.decode(streams[0], sum(counts)).reshape(-1, lanes, turn)
        return [Decoded(dealt[:, lane].ravel(), 0, 0) for lane in range(lanes)]
