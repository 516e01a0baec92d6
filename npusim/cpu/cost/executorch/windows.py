"""Kernels on images, whose last two axes are the height and the width: convolution, pools and upsampling."""

import math
from collections.abc import Sequence

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import aten
from npusim.cpu.cost.laws.window import Axis
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import Law, Rereading, Work

_DOWN, _ACROSS = -2, -1
_WIDEST_POOL = 1 << 16  # a wider one comes from a damaged file, and would take long to count


def _along(values: Sequence[int], axis: int, usual: int) -> int:
    """One value stands for both axes, and none for the usual one."""
    return values[max(axis, -len(values))] if values else usual


def _as_image(operand: Operand) -> Operand:
    """A convolution along one axis is one whose images have a single row."""
    batches, channels, *sides = operand.shape
    return operand._replace(shape=(batches, channels, 1, *sides)) if len(sides) == 1 else operand


def convolution(operator: Operator, _: InstructionSet) -> Work:
    """Each pair of channels takes each tap on its own. A transposed one slides its window over the output."""
    data, weights, _bias, strides, _padding, dilations, is_transposed, _extra, groups, *_rest = operator.options
    data, weights, result = map(_as_image, (data, weights, operator.output))
    batches, channels, _height, _width = data.shape
    covered, stepped = (result, data) if is_transposed else (data, result)
    down, across = (
        Axis(
            covered.shape[axis],
            stepped.shape[axis],
            weights.shape[axis],
            _along(strides, axis, 1),
            _along(dilations, axis, 1),
        )
        for axis in (_DOWN, _ACROSS)
    )
    filters = result.shape[1]
    pairs = batches * filters * channels // groups
    windows = pairs * down.outputs * across.outputs
    rows_inside = pairs * down.taps_inside * across.outputs
    trips = {
        "plane": batches * filters,
        "output": result.size,
        "window": windows,
        "tap_row": windows * down.taps,
        "tap": rows_inside * across.taps,
        "multiply": pairs * down.taps_inside * across.taps_inside,
    }
    rereading = Rereading(data, filters // groups, data.nbytes // (batches * groups))
    return Work(f"transposed {data.type}" if is_transposed else data.type, trips, rereading)


def pool(operator: Operator, _: InstructionSet) -> Work:
    data, sides, strides, *_rest = operator.options
    result = operator.output
    height, width = (_along(sides, axis, 1) for axis in (_DOWN, _ACROSS))
    if max(height, width) > _WIDEST_POOL:
        raise ValueError(sides)
    down = Axis(data.shape[_DOWN], result.shape[_DOWN], height, _along(strides, _DOWN, height))
    across = Axis(data.shape[_ACROSS], result.shape[_ACROSS], width, _along(strides, _ACROSS, width))
    planes = math.prod(result.shape[:_DOWN])
    trips = {
        "plane": planes,
        "output": result.size,
        "tap_row": result.size * height,
        "tap": result.size * height * width,
        "element": planes * down.taps_inside * across.taps_inside,
    }
    return Work(data.type, trips)


def adaptive_pool(operator: Operator, _: InstructionSet) -> Work:
    data, result = operator.input, operator.output

    def covered(axis: int) -> int:
        """Neighbouring windows share a position wherever their border falls within one."""
        inputs, outputs = data.shape[axis], result.shape[axis]
        return inputs + outputs - math.gcd(inputs, outputs)

    rows = math.prod(result.shape[:_DOWN]) * covered(_DOWN)
    trips = {"row": result.pixels, "output": result.size, "tap_row": rows * result.depth}
    return Work(data.type, {**trips, "element": rows * covered(_ACROSS)})


def upsampling(operator: Operator, _: InstructionSet) -> Work:
    """With the channels last, it works out where to read once for all the channels of a pixel."""
    result = operator.output
    batches, _channels, height, width = result.shape
    if result.is_reordered:
        return Work(f"channels last {result.type}", {"element": result.size, "run": batches * height * width})
    return Work(result.type, {"element": result.size, "run": result.pixels})


LAWS: dict[str, Law] = {
    **aten(convolution, "convolution"),
    **aten(pool, "avg_pool2d max_pool2d_with_indices"),
    **aten(adaptive_pool, "_adaptive_avg_pool2d"),
    **aten(upsampling, "upsample_bilinear2d.vec_out upsample_nearest2d.vec_out"),
}
