"""Layers with seeded random weights, and scales that keep their values in range."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike, NDArray

from npusim.demo.graph import Graph, Quantization, Tensor

Pair = int | tuple[int, int]  # (height, width), or one number for both

_RANGE_IN_RMS = 3.0
_ACTIVATION_BOUNDS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


def activation_code(activation: str) -> int:
    return int(getattr(schema.ActivationFunctionType, activation))


def pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else value


def layer_output(
    graph: Graph, shape: Sequence[int], dtype: DTypeLike, rms: float, activation: str = "NONE", name: str | None = None
) -> Tensor:
    """Add a tensor whose range suits values of the given size before the activation."""
    floor, ceiling = _ACTIVATION_BOUNDS[activation]
    # A range a little beyond the activation's keeps its clamp distinct from the type's own limits.
    low = max(-_RANGE_IN_RMS * rms, floor - 0.2 * rms) * graph.rng.uniform(0.85, 1.15)
    high = min(_RANGE_IN_RMS * rms, ceiling + 0.4 * rms) * graph.rng.uniform(0.85, 1.15)
    rms_after = min(rms * math.sqrt(0.5) if floor == 0 else rms, ceiling)
    return graph.tensor(shape, dtype, Quantization.covering(low, high, dtype), name, rms_after)


def random_weights(graph: Graph, shape: Sequence[int]) -> NDArray[np.int8]:
    """Bell-shaped like trained weights, so that they compress as those do."""
    return np.asarray(np.clip(np.rint(graph.rng.normal(0, 40, shape)), -127, 127), np.int8)


def weights_and_bias(
    graph: Graph,
    x: Tensor,
    weights: NDArray[np.int8],
    output_rms: float,
    *,
    channel_axis: int = 0,
    per_channel: bool = True,
    bias: str | None = "auto",
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Add a layer's constants, scaled for `output_rms`. `bias` is a type, None, or "auto" for the converter's."""
    channels = weights.shape[channel_axis]
    gain = math.sqrt(np.square(weights, dtype=np.float64).sum() / channels) or 1.0
    scales = np.full(channels, output_rms / (x.rms * gain))
    unsigned = x.dtype == np.uint8
    per_channel = per_channel and not unsigned
    if per_channel:
        scales = scales * graph.rng.uniform(0.7, 1.3, channels)

    def quantization(values: NDArray[np.float64], zero_point: int, axis: int) -> Quantization:
        if per_channel:
            return Quantization(tuple(values.tolist()), zero_point, axis)
        return Quantization(float(values[0]), zero_point)

    zero_point = int(graph.rng.integers(110, 146)) if unsigned else 0
    stored = np.clip(weights.astype(np.int16) + zero_point, 0, 255) if unsigned else weights
    weight_type = np.uint8 if unsigned else np.int8
    kernel = graph.constant(
        stored, weight_type, quantization(scales, zero_point, channel_axis), name and f"{name}/weights"
    )
    if bias is None:
        return kernel, None
    if bias == "auto":
        bias = "int64" if x.dtype == np.int16 else "int32"
    bias_scales = scales * x.scale
    offsets = np.rint(graph.rng.normal(0, 0.25 * output_rms, channels) / bias_scales)
    return kernel, graph.constant(offsets, bias, quantization(bias_scales, 0, 0), name and f"{name}/bias")


def _slide(x: Tensor, kernel: Pair, stride: Pair, dilation: Pair, padding: str) -> tuple[list[int], dict[str, int]]:
    """The output's batch, height and width under a sliding window, and the options that all windows share."""
    shape = [x.shape[0]]
    for size, taps, axis_stride, gap in zip(x.shape[1:3], pair(kernel), pair(stride), pair(dilation), strict=True):
        positions = size if padding == "SAME" else size - (taps - 1) * gap
        shape.append(math.ceil(positions / axis_stride))
    return shape, {"padding": getattr(schema.Padding, padding), "strideH": pair(stride)[0], "strideW": pair(stride)[1]}


def conv(
    graph: Graph,
    x: Tensor,
    channels: int,
    kernel: Pair = 3,
    *,
    stride: Pair = 1,
    dilation: Pair = 1,
    padding: str = "SAME",
    activation: str = "NONE",
    weights: NDArray[np.int8] | None = None,
    per_channel: bool = True,
    bias: str | None = "auto",
    rms: float = 2.0,
    name: str | None = None,
) -> Tensor:
    if weights is None:
        weights = random_weights(graph, (channels, *pair(kernel), x.shape[3]))
    constants = weights_and_bias(graph, x, weights, rms, per_channel=per_channel, bias=bias, name=name)
    shape, window = _slide(x, kernel, stride, dilation, padding)
    y = layer_output(graph, [*shape, channels], x.dtype, rms, activation, name)
    options = schema.Conv2DOptionsT(fusedActivationFunction=activation_code(activation), **window)
    options.dilationHFactor, options.dilationWFactor = pair(dilation)
    graph.operator("CONV_2D", [x, *constants], [y], options)
    return y


def depthwise(
    graph: Graph,
    x: Tensor,
    kernel: Pair = 3,
    *,
    multiplier: int = 1,
    stride: Pair = 1,
    dilation: Pair = 1,
    padding: str = "SAME",
    activation: str = "NONE",
    per_channel: bool = True,
    bias: str | None = "auto",
    rms: float = 2.0,
    name: str | None = None,
) -> Tensor:
    channels = x.shape[3] * multiplier
    weights = random_weights(graph, (1, *pair(kernel), channels))
    constants = weights_and_bias(graph, x, weights, rms, channel_axis=3, per_channel=per_channel, bias=bias, name=name)
    shape, window = _slide(x, kernel, stride, dilation, padding)
    y = layer_output(graph, [*shape, channels], x.dtype, rms, activation, name)
    options = schema.DepthwiseConv2DOptionsT(
        depthMultiplier=multiplier, fusedActivationFunction=activation_code(activation), **window
    )
    options.dilationHFactor, options.dilationWFactor = pair(dilation)
    graph.operator("DEPTHWISE_CONV_2D", [x, *constants], [y], options)
    return y


def fully_connected(
    graph: Graph,
    x: Tensor,
    units: int,
    *,
    activation: str = "NONE",
    weights: NDArray[np.int8] | None = None,
    per_channel: bool = False,
    bias: str | None = "auto",
    rms: float = 2.0,
    name: str | None = None,
) -> Tensor:
    """Every axis after the first is flattened."""
    if weights is None:
        weights = random_weights(graph, (units, math.prod(x.shape[1:])))
    constants = weights_and_bias(graph, x, weights, rms, per_channel=per_channel, bias=bias, name=name)
    y = layer_output(graph, (x.shape[0], units), x.dtype, rms, activation, name)
    options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation_code(activation))
    graph.operator("FULLY_CONNECTED", [x, *constants], [y], options)
    return y


def add(graph: Graph, a: Tensor, b: Tensor, *, activation: str = "NONE", name: str | None = None) -> Tensor:
    y = layer_output(graph, np.broadcast_shapes(a.shape, b.shape), a.dtype, math.hypot(a.rms, b.rms), activation, name)
    graph.operator("ADD", [a, b], [y], schema.AddOptionsT(activation_code(activation), potScaleInt16=False))
    return y


def pool(
    graph: Graph,
    x: Tensor,
    kind: str,
    kernel: Pair = 2,
    *,
    stride: Pair | None = None,
    padding: str = "VALID",
    activation: str = "NONE",
    name: str | None = None,
) -> Tensor:
    """`kind` is "AVERAGE" or "MAX". The stride defaults to the kernel."""
    shape, window = _slide(x, kernel, stride or kernel, 1, padding)
    y = graph.tensor([*shape, x.shape[3]], x.dtype, x.quantization, name)
    options = schema.Pool2DOptionsT(fusedActivationFunction=activation_code(activation), **window)
    options.filterHeight, options.filterWidth = pair(kernel)
    graph.operator(f"{kind}_POOL_2D", [x], [y], options)
    return replace(y, rms=x.rms * (1.5 if kind == "MAX" else 0.75))


def softmax(graph: Graph, x: Tensor, *, beta: float = 1.0, name: str | None = None) -> Tensor:
    # TFLite fixes the output's quantisation.
    fixed = Quantization(2**-15) if x.dtype == np.int16 else Quantization(2**-8, int(np.iinfo(x.dtype).min))
    y = graph.tensor(x.shape, x.dtype, fixed, name, rms=0.3)
    graph.operator("SOFTMAX", [x], [y], schema.SoftmaxOptionsT(beta))
    return y
