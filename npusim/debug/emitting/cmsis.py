"""The scratch bytes that CMSIS-NN's kernels ask for. Where GCC and Arm's compiler differ, it is the larger figure."""

import math
from enum import Enum

from npusim.cpu.cost.laws.convolution import HELIUM_CHANNEL_BLOCK, MOST_DEPTH_TO_SCATTER, MOST_STRIDE_TO_REVERSE
from npusim.cpu.cost.laws.window import Window, window_of
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import VECTOR_BYTES
from npusim.support.arithmetic import ceil_div, round_up

_SUM_BYTES, _WIDENED_BYTES = 4, 2
_HELIUM_PATCHES, _DSP_PATCHES = 4, 2  # that are gathered at a time
_WORD_BYTES = 4


class Build(Enum):
    """The kernels with which TFLite Micro was built."""

    HELIUM = "CMSIS-NN for Helium"
    DSP = "CMSIS-NN for the DSP extension"
    REFERENCE = "the reference kernels"


def convolution(operator: Operator, build: Build) -> int:
    data, weights = operator.inputs[:2]
    _, height, width, depth = weights.shape
    window = window_of(operator, height, width)
    if data.type == "int8" and depth == data.depth:
        if window.taps == 1 and not window.is_dilated:
            return 0 if window.is_strided else pointwise(depth, build)
        if build is Build.HELIUM and _is_one_row(window, depth) and (edge := _row_edge(window, depth)) is not None:
            return edge
    return _patches(data, window.taps, build)


def pointwise(depth: int, build: Build) -> int:
    """Only Arm's compiler asks for any."""
    return _DSP_PATCHES * depth * _WIDENED_BYTES if build is Build.DSP else 0


def depthwise(operator: Operator, build: Build) -> int:
    data, weights = operator.inputs[:2]
    _, height, width, channels = weights.shape
    window = window_of(operator, height, width)
    if build is Build.HELIUM and data.depth == 1 and channels > 1 and weights.type == "int8":
        # TFLite Micro does not tell CMSIS-NN the stride here, so either kernel's buffer may be asked for.
        return _patches(data, window.taps, build) + weights.size
    if channels != data.depth or window.batches > 1 or window.is_dilated:
        return 0
    if build is Build.HELIUM:
        return _HELIUM_PATCHES * HELIUM_CHANNEL_BLOCK * window.taps
    return 0 if window.is_3x3 and weights.type == "int8" else channels * window.taps * _WIDENED_BYTES


def transposed(operator: Operator, build: Build) -> list[int]:
    """Either patches and the reversed weights, or some rows of sums and nothing."""
    _, weights, data = operator.inputs[:3]
    channels, height, width, _ = weights.shape
    down, across = operator.options.strideH, operator.options.strideW
    if max(down, across) <= MOST_STRIDE_TO_REVERSE and data.depth > MOST_DEPTH_TO_SCATTER:
        return [_patches(data, height * width, build), weights.size]
    rows, columns = max(height, down), (data.shape[2] - 1) * across + max(width, down)
    return [math.prod((rows, columns, channels, _SUM_BYTES)), 0]


def _patches(data: Operand, taps: int, build: Build) -> int:
    if build is Build.HELIUM:
        return _HELIUM_PATCHES * round_up(taps * data.depth * data.item_bytes, VECTOR_BYTES)
    return _DSP_PATCHES * round_up(taps * data.depth * data.item_bytes, _WORD_BYTES) // data.item_bytes * _WIDENED_BYTES


def _is_one_row(window: Window, depth: int) -> bool:
    steps_by_words = window.across.stride * depth % _WORD_BYTES == 0
    return window.down.inputs == window.down.taps == window.across.dilation == 1 and steps_by_words


def _row_edge(window: Window, depth: int) -> int | None:
    """Only the padded ends of a row are copied. None if they overlap, and so the general kernel is used."""
    axis = window.across
    before = axis.padding // 2
    # As in C, an input that is longer than the window needs has a negative remainder.
    extra = int(math.fmod((axis.outputs - 1) * axis.stride + axis.taps - axis.inputs, 2))
    left = ceil_div(before, axis.stride)
    right = max(ceil_div(before + extra, axis.stride), 1) if before + extra else 0
    if left + right > axis.outputs:
        return None
    return depth * max(axis.taps + before, axis.taps - 1 + (right if extra else before))
