"""How long the input buffer, the MAC array, the output unit and the weight decoder are busy with some work."""

from typing import NamedTuple

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.schedule.decoder_queue import queued_cycles
from npusim.hw.tables import Numbers, Shapes
from npusim.ops.traversal import DOT_PRODUCT, is_part_kernel, is_sparse, tap_group
from npusim.ops.types import BRICK, FeatureMap, Operation, Shape, WeightLoad
from npusim.support.arithmetic import ceil_div, round_up

# The input buffer


def input_cycles_per_byte(ifm: FeatureMap, parameters: Parameters) -> float:
    """The buffer takes whole lanes of channels, and at most one pixel a cycle."""
    if ifm.bricked:
        return 1 / parameters.input_bytes_per_cycle
    pixel_bytes = ifm.shape.depth * ifm.dtype.itemsize
    pixel_cycles = max(1, round_up(pixel_bytes, parameters.input_lane) / parameters.input_bytes_per_cycle)
    return pixel_cycles / pixel_bytes


# The MAC array

_U55_SLICE_CYCLES = 4  # for one tap: a slice of the IFM takes as long as a full one, however shallow it is
_U85_SLICE_MULTIPLE = 2  # the cycles for one tap of a slice come in pairs


class Microblocks(NamedTuple):
    in_plane: Numbers
    in_depth: Numbers  # on the busier core


def step_shape(op: Operation) -> Shape:
    """The part of the result that all cores together work on at a time, each on one microblock."""
    rows, columns, channels = op.microblock
    is_one_row = op.kind == "conv" and op.shape.height == 1 and op.kernel.y.taps == 1
    if is_one_row and op.banks and rows == 2:  # the U55 and U65 lay their 2x2 pixels out in a line
        rows, columns = 1, 4
    return Shape(rows, columns, channels * op.cores)


def microblocks(box: Shape | Shapes, step: Shape | Shapes) -> Microblocks:
    """How many cover a box of the result, in steps of that shape."""
    in_plane = ceil_div(box.height, step.height) * ceil_div(box.width, step.width)
    return Microblocks(in_plane, in_depth=ceil_div(box.depth, step.depth))


def microblock_cycles(op: Operation, npu: Npu, parameters: Parameters, taps: int, depth: int) -> int:
    """For one microblock, one sub-kernel of `taps` taps and one slice of `depth` IFM channels."""
    if npu.is_u85:
        return _u85_microblock_cycles(op, taps, depth, parameters.accumulate_cycles)
    return _u55_microblock_cycles(op, npu, taps, depth, parameters.accumulate_cycles)


def _u55_microblock_cycles(op: Operation, npu: Npu, taps: int, depth: int, least: int) -> int:
    padded_taps = round_up(taps, tap_group(op, npu))
    if is_part_kernel(op):
        return padded_taps * _dot_product_cycles(op, depth)
    if op.sums_over_depth:
        return taps * _U55_SLICE_CYCLES
    if op.kind == "depthwise":
        return padded_taps * op.ifm.dtype.itemsize
    return max(least, taps) * op.ifm.dtype.itemsize


def _u85_microblock_cycles(op: Operation, taps: int, depth: int, least: int) -> int:
    if is_part_kernel(op):
        return max(least, taps * _dot_product_cycles(op, depth))
    if op.sums_over_depth:
        return taps * max(least, round_up(_dot_product_cycles(op, depth), _U85_SLICE_MULTIPLE))
    # Depthwise convolutions and pools: wider input slows only a deep microblock.
    if op.microblock.depth > DOT_PRODUCT:
        return max(least, taps) * op.ifm.dtype.itemsize
    return max(least, taps)


def _dot_product_cycles(op: Operation, depth: int) -> int:
    """For one tap of `depth` channels. 2:4 sparsity doubles the rate, and 16-bit input halves it."""
    channels_a_cycle = 2 * DOT_PRODUCT if is_sparse(op) else DOT_PRODUCT
    return ceil_div(depth, channels_a_cycle) * op.ifm.dtype.itemsize


# The output unit. Its tables are from Vela's estimator.

# Cycles an element, by the kind of work and by the MACs of one core. The U65 has the U55's cores.
_U55_OUTPUT_CYCLES = {
    "plain": {32: 2, 64: 1, 128: 0.5, 256: 0.25},
    "max": {32: 1, 64: 0.5, 128: 0.25, 256: 0.125},
    "mul": {32: 3, 64: 1.5, 128: 0.75, 256: 0.375},
    "mul_32": {32: 3, 64: 1.5, 128: 0.75, 256: 0.5},
    "add": {32: 4, 64: 2, 128: 1, 256: 0.5},
    "add_scaled": {32: 6, 64: 3, 128: 1.5, 256: 0.75},
    "unary_32": {32: 2, 64: 1, 128: 0.75, 256: 0.625},
    "binary_32": {32: 3, 64: 1.5, 128: 1.25, 256: 1.125},
}
_U55_TABLE_CYCLES = 1  # an element at the least, with a lookup table

# Elements a cycle, by the NPU's MACs and by the bytes of an output.
_U85_OUTPUT_RATES = {
    128: {1: 2, 2: 2, 4: 2, 8: 1},
    256: {1: 4, 2: 4, 4: 4, 8: 2},
    512: {1: 8, 2: 8, 4: 4, 8: 2},
    1024: {1: 16, 2: 8, 4: 4, 8: 2},
    2048: {1: 32, 2: 16, 4: 8, 8: 4},
}
_U85_DIVIDE_CYCLES = 33  # an element
_U85_OPERAND_BYTES = 2  # a lane of the unit takes this much of an operand at a time
_U85_OPERANDS_A_CYCLE = 2
_HEIGHT, _WIDTH, _DEPTH = range(3)


class OutputCost(NamedTuple):
    """Of one element."""

    cycles: float  # for which the unit is occupied
    active_cycles: float  # that AO_ACTIVE counts


def output_cost(op: Operation, npu: Npu) -> OutputCost:
    return _u85_output_cost(op, npu) if npu.is_u85 else _u55_output_cost(op, npu)


def _u55_output_cost(op: Operation, npu: Npu) -> OutputCost:
    cycles = _U55_OUTPUT_CYCLES[_u55_output_work(op)][npu.macs // npu.cores]
    if op.table:
        cycles = max(cycles, _U55_TABLE_CYCLES)
    cycles /= op.cores
    return OutputCost(cycles, active_cycles=cycles)


def _u55_output_work(op: Operation) -> str:
    """The row of `_U55_OUTPUT_CYCLES`."""
    if op.kind != "elementwise":
        if op.mode == "max":
            return "max"
        return "mul" if op.accumulator_bits > 32 else "plain"
    if op.ifm.dtype.itemsize == 4:
        return "binary_32" if op.ifm2 else "unary_32"
    if op.mode == "mul":
        return "mul_32" if op.ofm.dtype.itemsize == 4 else "mul"
    if op.mode in ("add", "sub"):
        return "add_scaled" if op.ifm_scale.shift or op.ifm2_scale.shift else "add"
    return "plain"


def _u85_output_cost(op: Operation, npu: Npu) -> OutputCost:
    if op.mode == "div":
        return OutputCost(_U85_DIVIDE_CYCLES, active_cycles=_U85_DIVIDE_CYCLES)
    rate_by_bytes = _U85_OUTPUT_RATES[npu.macs]
    lanes = _u85_lanes(npu)

    cycles = 1 / rate_by_bytes[op.ofm.dtype.itemsize]
    if op.kind == "resize":
        cycles = max(cycles, op.ifm.dtype.itemsize / lanes)
    if _writes_at_half_rate(op):
        cycles = max(cycles, 2 / lanes)
    if op.kind != "elementwise":
        return OutputCost(cycles, active_cycles=cycles)

    operands = sum(max(1, operand.dtype.itemsize / _U85_OPERAND_BYTES) for operand in op.inputs)
    operand_cycles = operands / (_U85_OPERANDS_A_CYCLE * lanes)
    return OutputCost(max(cycles, operand_cycles), active_cycles=operand_cycles)


def _u85_lanes(npu: Npu) -> int:
    """Each gives one byte of the result in a cycle."""
    return _U85_OUTPUT_RATES[npu.macs][1]


def _writes_at_half_rate(op: Operation) -> bool:
    """Whether the result is stored with its width before its height, or with its width reversed."""
    is_width_first = op.axes[0] == _WIDTH or op.axes == (_DEPTH, _WIDTH, _HEIGHT)
    return is_width_first or op.reversed_axis == _WIDTH


def output_channels(op: Operation, npu: Npu) -> int:
    """The output unit pads a pixel's channels to a multiple of this. It skips absent pixels."""
    return min(BRICK, _u85_lanes(npu)) if npu.is_u85 else op.microblock.depth * op.cores


# The weight decoder

_BITS_A_BYTE = 8


def decode_cycles(op: Operation, load: WeightLoad, npu: Npu, parameters: Parameters) -> float:
    """For one pass over all of an operation's weights. The tightest of the decoder's limits decides."""
    assert op.weights is not None
    stream_bits = _BITS_A_BYTE * load.size
    if op.weights.fast:
        limits = [
            load.weights * npu.decoders / parameters.fast_weights_per_cycle,
            stream_bits / parameters.fast_stream_bits_per_cycle,
        ]
    else:
        limits = [
            load.chunks,  # one a cycle
            load.weights / parameters.weights_per_cycle,
            (load.weights - load.zeros) / parameters.nonzero_weights_per_cycle,
            stream_bits / parameters.stream_bits_per_cycle,
        ]
        if load.marks is not None and len(load.marks):
            queued = queued_cycles(load.marks, parameters)
            # What the first pass takes longer, beyond the decoder's latency, is spread over all of them.
            filling = max(0, queued.first_pass - queued.later_pass - parameters.decode_latency)
            passes = ceil_div(op.shape.height, op.block.height) * ceil_div(op.shape.width, op.block.width)
            limits.append(queued.later_pass + filling / passes)
    return max(limits) / parameters.decoder_rate
