"""How long the input buffer, the MAC array, the output unit and the weight decoder are busy with some work."""

import math

import numpy as np

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.ops.traversal import DOT_PRODUCT, is_part_kernel, is_sparse, tap_group
from npusim.ops.types import BRICK, FeatureMap, Operation, WeightLoad
from npusim.support.arithmetic import ceil_div, round_up

_U55_SLICE_STEPS = 4  # a slice of the IFM takes as long as a full one, however shallow it is
_U85_DIVIDE_CYCLES = 33  # from Vela's estimator

# From Vela's estimator. Cycles an element, for one core of 32, 64, 128 and 256 MACs.
_U55_OUTPUT_CYCLES = {
    "plain": (2, 1, 0.5, 0.25),
    "max": (1, 0.5, 0.25, 0.125),
    "mul": (3, 1.5, 0.75, 0.375),
    "mul_32": (3, 1.5, 0.75, 0.5),
    "add": (4, 2, 1, 0.5),
    "add_scaled": (6, 3, 1.5, 0.75),
    "unary_32": (2, 1, 0.75, 0.625),
    "binary_32": (3, 1.5, 1.25, 1.125),
    "table": (1, 1, 1, 1),
}
# From Vela's estimator. Elements a cycle, for outputs of 1, 2, 4 and 8 bytes.
_U85_OUTPUT_RATES = {
    128: (2, 2, 2, 1),
    256: (4, 4, 4, 2),
    512: (8, 8, 4, 2),
    1024: (16, 8, 4, 2),
    2048: (32, 16, 8, 4),
}


def input_cycles_per_byte(ifm: FeatureMap, parameters: Parameters) -> float:
    """Into the input buffer, which takes whole lanes of channels, and at most one pixel a cycle."""
    if ifm.bricked:
        return 1 / parameters.input_bytes_per_cycle
    pixel = ifm.shape.depth * ifm.dtype.itemsize
    return max(1, round_up(pixel, parameters.input_lane) / parameters.input_bytes_per_cycle) / pixel


def microblocks(op: Operation, height: int, width: int, depth: int) -> tuple[int, int]:
    """Across the plane, and in depth on the busier core."""
    rows, columns, channels = op.microblock
    if rows == 2 and op.banks and op.kind == "conv" and op.shape.height == op.kernel.y.taps == 1:
        rows, columns = 1, 4
    return ceil_div(height, rows) * ceil_div(width, columns), ceil_div(ceil_div(depth, op.cores), channels)


def microblock_cycles(op: Operation, npu: Npu, parameters: Parameters, taps: int, depth: int) -> int:
    """For one microblock, one sub-kernel of `taps` taps and one slice of `depth` IFM channels."""
    size, least = op.ifm.dtype.itemsize, parameters.accumulate_cycles
    steps = ceil_div(depth, DOT_PRODUCT * (2 if is_sparse(op) else 1)) * size
    if npu.is_u85:
        if is_part_kernel(op):
            return max(least, taps * steps)
        if op.sums_over_depth:
            return taps * max(least, round_up(steps, 2))
        return max(least, taps) * (size if op.microblock.depth > DOT_PRODUCT else 1)
    if is_part_kernel(op):
        return round_up(taps, tap_group(op, npu)) * steps
    if op.sums_over_depth:
        return taps * _U55_SLICE_STEPS
    return (round_up(taps, tap_group(op, npu)) if op.kind == "depthwise" else max(least, taps)) * size


def output_cycles(op: Operation, npu: Npu) -> tuple[float, float]:
    """For one element: how long the unit is occupied, and how long AO_ACTIVE counts."""
    if npu.is_u85:
        return _u85_output_cycles(op, _U85_OUTPUT_RATES[npu.macs])
    column = (npu.macs // npu.cores // 32).bit_length() - 1
    cycles = max(_U55_OUTPUT_CYCLES[_u55_work(op)][column], _U55_OUTPUT_CYCLES["table"][column] if op.table else 0)
    return cycles / op.cores, cycles / op.cores


def _u55_work(op: Operation) -> str:
    if op.kind != "elementwise":
        return "max" if op.mode == "max" else "mul" if op.accumulator_bits > 32 else "plain"
    if op.ifm.dtype.itemsize == 4:
        return "binary_32" if op.ifm2 else "unary_32"
    if op.mode == "mul":
        return "mul_32" if op.ofm.dtype.itemsize == 4 else "mul"
    if op.mode in ("add", "sub"):
        return "add_scaled" if op.ifm_scale.shift or op.ifm2_scale.shift else "add"
    return "plain"


def _u85_output_cycles(op: Operation, rates: tuple[int, ...]) -> tuple[float, float]:
    if op.mode == "div":
        return _U85_DIVIDE_CYCLES, _U85_DIVIDE_CYCLES
    cycles = 1 / rates[op.ofm.dtype.itemsize.bit_length() - 1]
    if op.kind == "resize":
        cycles = max(cycles, op.ifm.dtype.itemsize / rates[0])
    if op.axes[0] == 1 or op.axes == (2, 1, 0) or op.reversed_axis == 1:
        cycles = max(cycles, 2 / rates[0])
    if op.kind != "elementwise":
        return cycles, cycles
    active = sum(max(1, operand.dtype.itemsize / 2) for operand in op.inputs) / (2 * rates[0])
    return max(cycles, active), active


def output_elements(op: Operation, height: int, width: int, depth: int) -> int:
    """What the output unit goes through for a box of the result, padding included."""
    if op.banks:
        return height * round_up(width, op.microblock.width) * round_up(depth, op.microblock.depth * op.cores)
    return height * width * round_up(depth, min(BRICK, op.microblock.depth))


def decode_cycles(op: Operation, load: WeightLoad, npu: Npu, parameters: Parameters) -> float:
    """For one pass over all of an operation's weights."""
    assert op.weights is not None
    if op.weights.fast:
        limits = [
            load.weights * npu.decoders / parameters.fast_weights_per_cycle,
            8 * load.size / parameters.fast_stream_bits_per_cycle,
        ]
    else:
        limits = [
            load.chunks,
            load.weights / parameters.weights_per_cycle,
            (load.weights - load.zeros) / parameters.nonzero_weights_per_cycle,
            8 * load.size / parameters.stream_bits_per_cycle,
        ]
        if load.marks is not None and len(load.marks):
            first, later = _queued_passes(load.marks, parameters)
            passes = ceil_div(op.shape.height, op.block.height) * ceil_div(op.shape.width, op.block.width)
            limits.append(later + max(0, first - later - parameters.decode_latency) / passes)
    return max(limits) / parameters.decoder_rate


def _queued_passes(marks: np.ndarray, parameters: Parameters) -> tuple[float, float]:
    """Cycles for the first pass, which starts with an empty queue, and for each later one.

    The parser is slow on dense weights and the output on zeros, and only the queue between them evens that out.
    A chunk is parsed once the queue has room for its symbols, and its weights leave after those of the chunk before.
    """
    steps, bits, parsed, paired, weights = (
        np.concatenate([[0], marks[name], marks[name] + marks[name][-1]])
        for name in ("steps", "bits", "parsed", "paired", "weights")
    )
    parsing = np.maximum(np.diff(steps), np.diff(bits) / parameters.stream_bits_per_cycle).tolist()
    leaving = (np.diff(weights) / parameters.weights_per_cycle).tolist()
    # How many chunks' weights must have left to make that room, which is seldom a whole number.
    chunks = np.arange(len(paired))
    gone = np.minimum(np.interp(parsed[1:] - parameters.decoder_queue, paired, chunks, left=0), chunks[:-1]).tolist()
    parsed_at, left_at = 0.0, [0.0]
    for parse, leave, needed in zip(parsing, leaving, gone, strict=True):
        whole = math.ceil(needed)
        room_at = left_at[whole] - (whole - needed) * leaving[whole - 1]
        parsed_at = max(parsed_at + parse, room_at + 1)
        left_at.append(max(left_at[-1], parsed_at) + leave)
    return left_at[len(marks)], left_at[-1] - left_at[len(marks)]
