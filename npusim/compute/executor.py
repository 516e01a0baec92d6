"""Computes operations whole, in program order. What does not depend on the input is prepared once."""

from collections.abc import Callable

import numpy as np

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.compute import dma
from npusim.compute.convolution import Filter, convolve, input_magnitude
from npusim.compute.elementwise import elementwise
from npusim.compute.memory import Access, Memory
from npusim.compute.output import OutputStage
from npusim.compute.pooling import average, pool
from npusim.compute.resize import resize
from npusim.compute.rounding import wrap
from npusim.compute.weights import WeightDecoder
from npusim.compute.windows import check_size
from npusim.ops.types import Dma, FeatureMap, Operation, Work

_WIDE_SUM = (
    "SET_ACC_FORMAT format=i48 is not modelled for reduce_sum, which cannot use such accumulators and is reported to "
    "give zeros; Vela sets it for int16 up to release 5.0, so compile with 5.1 or later"
)


def sums_too_widely(op: Operation) -> bool:
    """Such an operation can still be timed."""
    return op.mode == "reduce_sum" and op.accumulator_bits == 48


class _Prepared:
    def __init__(self, op: Operation, memory: Memory) -> None:
        check_size(op)
        self.op = op
        self.ifm, self.ofm = Access(memory, op.ifm, "the IFM"), Access(memory, op.ofm, "the OFM")
        self.ifm2 = op.ifm2 and Access(memory, op.ifm2, "the IFM2")
        self.weight_views = (
            [memory.view(span, "the weight stream") for span in op.weights.streams] if op.weights else []
        )
        scales = op.channel_scales.streams if op.channel_scales else ()
        self.scale_views = [memory.view(span, "the scale stream") for span in scales]
        self.table = memory.view(op.table.span, "the lookup table") if op.table and op.table.span else None
        self.constants: tuple[list[bytes], list[bytes]] | None = None
        self.filter: Filter | None = None
        self.output: Callable[[np.ndarray, np.ndarray | None], np.ndarray]


class Executor:
    def __init__(self, npu: Npu, memory: Memory, decoder: WeightDecoder) -> None:
        self._npu, self._memory, self._decoder = npu, memory, decoder
        self._prepared: dict[int, _Prepared] = {}
        self._copies: dict[int, tuple[Dma, Callable[[], None]]] = {}
        self._filters: dict[tuple, Filter] = {}
        self.forget_results()

    def forget_results(self) -> None:
        """Drops what operations leave inside the NPU for those that follow, as the start of a run does."""
        self._chain: dict[int, np.ndarray] = {}
        self._accumulators: np.ndarray | None = None
        self.condition = False  # what a branch tests

    def execute(self, step: Work) -> np.ndarray | None:
        """Returns the OFM that an operation produced."""
        try:
            if isinstance(step, Dma):
                self._copy(step)
                return None
            return self._operate(self._prepare(step))
        except Fault as fault:
            raise fault.at(step.offset) from None

    def _copy(self, transfer: Dma) -> None:
        known = self._copies.get(transfer.offset)
        if known is None or (known[0] is not transfer and known[0] != transfer):
            known = self._copies[transfer.offset] = (transfer, dma.prepare(self._memory, transfer))
        known[1]()

    def _prepare(self, op: Operation) -> _Prepared:
        prepared = self._prepared.get(op.offset)
        if prepared is None or (prepared.op is not op and prepared.op != op):
            prepared = self._prepared[op.offset] = _Prepared(op, self._memory)
        # Weights are read from memory on every run: a buffer may hold other ones by now.
        weights, scales = (
            [view.tobytes() for view in views] for views in (prepared.weight_views, prepared.scale_views)
        )
        if prepared.constants == (weights, scales):
            return prepared
        prepared.constants = None
        prepared.output = OutputStage(op, scales)
        if op.weights:
            key = (self._decoder.key(op, weights), input_magnitude(op))
            if key not in self._filters:
                self._filters[key] = Filter(self._decoder.kernel(op, weights), input_magnitude(op))
            prepared.filter = self._filters[key]
        prepared.constants = (weights, scales)
        return prepared

    def _read(self, feature_map: FeatureMap, access: Access) -> np.ndarray:
        if feature_map.storage == "scalar":
            return np.full((1, 1, 1), feature_map.scalar).astype(feature_map.dtype)
        if feature_map.storage != "chain":
            return access.read()
        chained = self._chain.get(feature_map.region)
        if chained is None or chained.shape != feature_map.shape:
            raise Fault(f"chaining buffer {feature_map.region} holds no {feature_map.shape} tensor")
        return chained.astype(feature_map.dtype, copy=False)

    def _operate(self, prepared: _Prepared) -> np.ndarray | None:
        op = prepared.op
        ifm = self._read(op.ifm, prepared.ifm)
        ifm2 = self._read(op.ifm2, prepared.ifm2) if op.ifm2 and prepared.ifm2 else None
        if op.ofm.storage != "chain":  # the chain ends here, and no later one may read its buffers
            self._chain.clear()
        if op.kind == "elementwise":
            values = elementwise(op, ifm, ifm2)
        elif op.kind == "resize":
            values = resize(op, ifm)
        else:
            values = self._accumulators = self._accumulate(op, ifm, ifm2, prepared.filter)
        if op.ofm.storage == "none":
            return None
        if op.mode == "average":
            values = average(op, values, by_reciprocal=self._npu.is_u85)
        result = prepared.output(values, prepared.table)
        if op.reversed_axis is not None:
            result = np.flip(result, op.reversed_axis)
        result = result.transpose(op.axes)
        if op.ofm.storage == "chain":
            self._chain[op.ofm.region] = result
        else:
            prepared.ofm.write(result)
        if result.size == 1:
            self.condition = bool(result.item() & 1)
        return result

    def _accumulate(
        self, op: Operation, ifm: np.ndarray, ifm2: np.ndarray | None, weights: Filter | None
    ) -> np.ndarray:
        if sums_too_widely(op):
            raise Fault(_WIDE_SUM)
        if op.kind == "conv" and weights is None and op.ifm2 and ifm2 is not None:
            weights = Filter((ifm2.astype(np.int64) - op.ifm2.zero_point).transpose(0, 2, 1), input_magnitude(op))
        if weights:
            values = convolve(op, ifm, weights).astype(np.int64) - op.ifm.zero_point * weights.sums
        else:
            values = np.zeros(op.shape, np.int64) if op.mode == "none" else pool(op, ifm)
        if op.accumulator_input != "reset":
            start = self._accumulators
            if op.accumulator_input == "ifm2" and op.ifm2 and ifm2 is not None:
                start = ifm2.astype(np.int64) - op.ifm2.zero_point
            if start is None or start.shape != op.shape:
                raise Fault(f"SET_ACC_FORMAT keeps the accumulators, and no operation left {op.shape} of them")
            values = {"max": np.maximum, "min": np.minimum}.get(op.mode, np.add)(values, start)
        return wrap(values, op.accumulator_bits)
