"""Kernels that turn floats into integers, and back."""

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import carries, split_at
from npusim.cpu.cost.operator import Operator
from npusim.cpu.cost.work import VECTOR_BYTES, Law, Work, in_runs


def _in_runs(operator: Operator, run_length: int) -> Work:
    """Where there is a vector loop, it takes a vector of the integers at a step."""
    data, result = operator.input, operator.output
    step = VECTOR_BYTES // min(data.item_bytes, result.item_bytes)
    return Work(f"{data.type} to {result.type}", in_runs(data.size, run_length, step))


def per_tensor(operator: Operator, _: InstructionSet) -> Work:
    return _in_runs(operator, operator.input.size)


def per_channel(operator: Operator, _: InstructionSet) -> Work:
    """The general way takes one channel after another, and counts a coordinate up along the other axes."""
    data, _scales, _zero_points, axis, *_rest = operator.options
    channels = split_at(data, axis)
    work = _in_runs(operator, channels.inner)
    if len(data.shape) == 1:
        return Work(f"one axis {work.variant}", {"element": data.size})
    other_axes = list(data.shape)
    del other_axes[axis]
    counting = len(other_axes) > 1
    trips = {
        **work.trips,
        "channel": channels.length,
        "coordinate": data.size if counting else 0,
        "carry": channels.length * carries(other_axes) if counting else 0,
    }
    return work._replace(trips=trips)


LAWS: dict[str, Law] = {
    "cortex_m::quantize_per_tensor.out": per_tensor,
    "cortex_m::dequantize_per_tensor.out": per_tensor,
    "quantized_decomposed::quantize_per_tensor.out": per_tensor,
    "quantized_decomposed::quantize_per_tensor.Tensor_out": per_tensor,
    "quantized_decomposed::dequantize_per_tensor.out": per_tensor,
    "quantized_decomposed::dequantize_per_tensor.Tensor_out": per_tensor,
    "quantized_decomposed::quantize_per_channel.out": per_channel,
    "quantized_decomposed::dequantize_per_channel.out": per_channel,
}
