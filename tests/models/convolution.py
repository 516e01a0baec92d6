"""Operators with weights, and matrix products."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.demo.layers import conv, depthwise, fully_connected, layer_output, pair, random_weights, weights_and_bias
from tests.models.case import on, recipe

# On the U85 these reach the fast decoder's 2-bit, 4-bit and raw modes, but only in layers large enough to repay it.
FOUR_VALUES = (-101, -33, 29, 105)
SIXTEEN_VALUES = tuple(range(-120, 121, 16))
ALL_VALUES = tuple(range(-127, 128))


def transpose_conv(graph, x, channels, kernel, stride, padding="SAME", bias="auto"):
    kernel, stride = pair(kernel), pair(stride)
    sizes = [
        size * step + (taps - step if padding == "VALID" else 0)
        for size, taps, step in zip(x.shape[1:3], kernel, stride, strict=True)
    ]
    shape = (1, *sizes, channels)
    values = random_weights(graph, (channels, *kernel, x.shape[3]))
    # Only one tap in each stride x stride meets an input value.
    weights, offsets = weights_and_bias(graph, x, values, 2 * math.sqrt(math.prod(stride)), bias=bias)
    y = layer_output(graph, shape, x.dtype, 2)
    options = schema.TransposeConvOptionsT(getattr(schema.Padding, padding), strideH=stride[0], strideW=stride[1])
    graph.operator(
        "TRANSPOSE_CONV", [graph.parameter(shape), weights, x, *([offsets] if offsets else [])], [y], options
    )
    return y


def patterned(graph, x, channels, kernel=None, *, values=ALL_VALUES, zeros=0.0, two_of_four=False):
    """A convolution, or without a kernel a dense layer, whose weights steer Vela's choice of encoding."""
    shape = (channels, x.shape[-1]) if kernel is None else (channels, kernel, kernel, x.shape[-1])
    weights = graph.rng.choice(np.array(values, np.int8), shape)
    weights[graph.rng.random(shape) < zeros] = 0
    if two_of_four:
        groups = weights.reshape(-1, 4)
        groups *= graph.rng.permuted(np.tile(np.int8([0, 0, 1, 1]), (len(groups), 1)), axis=1)
    if kernel is None:
        return fully_connected(graph, x, channels, weights=weights)
    return conv(graph, x, channels, kernel, weights=weights)


def grouped_conv(graph, x, channels, groups):
    return conv(graph, x, channels, weights=random_weights(graph, (channels, 3, 3, x.shape[3] // groups)))


def batch_matmul(graph, a_shape, b_shape, dtype="int8", *, adjoint_a=False, adjoint_b=False, constant=False):
    a = graph.feed(a_shape, dtype)
    b = (graph.random_constant if constant else graph.feed)(b_shape, dtype)
    rows, depth = a_shape[-2:][:: -1 if adjoint_a else 1]
    shape = (*np.broadcast_shapes(a_shape[:-2], b_shape[:-2]), rows, b_shape[-2 if adjoint_b else -1])
    y = layer_output(graph, shape, dtype, a.rms * b.rms * math.sqrt(depth))
    graph.operator("BATCH_MATMUL", [a, b], [y], schema.BatchMatMulOptionsT(adjoint_a, adjoint_b))
    return y


RECIPES = {
    "conv_1x1": on((1, 8, 8, 16), "int8", conv, 16, 1),
    "conv_3x3_rgb": on((1, 15, 17, 3), "int8", conv, 8, activation="RELU"),
    "conv_3x3_odd_channels": on((1, 9, 7, 19), "int8", conv, 37, padding="VALID"),
    "conv_one_channel": on((1, 12, 12, 1), "int8", conv, 1, 5),
    "conv_stride2_relu6": on((1, 16, 15, 8), "int8", conv, 24, stride=2, activation="RELU6"),
    "conv_stride3x1": on((1, 17, 11, 5), "int8", conv, 9, (4, 2), stride=(3, 1), activation="RELU_N1_TO_1"),
    "conv_stride4_patches": on((1, 16, 16, 3), "int8", conv, 12, 4, stride=4, padding="VALID"),
    "conv_stride4x5_overlapping": on((1, 21, 23, 10), "int8", conv, 20, (6, 7), stride=(4, 5)),
    "conv_stride4_int16": on((1, 13, 14, 6), "int16", conv, 9, 5, stride=4),
    "conv_70x3": on((1, 72, 5, 4), "int8", conv, 6, (70, 3), padding="VALID"),
    "conv_dilation2": on((1, 12, 13, 8), "int8", conv, 8, dilation=2),
    "conv_dilation1x2_5x5": on((1, 12, 14, 20), "int8", conv, 7, 5, dilation=(1, 2), padding="VALID"),
    "conv_dilation3": on((1, 14, 14, 4), "int8", conv, 6, dilation=3),
    "conv_10x4_stride2": on((1, 49, 10, 1), "int8", conv, 16, (10, 4), stride=2),
    "conv_9x11": on((1, 14, 16, 18), "int8", conv, 5, (9, 11)),
    "conv_1x7_one_row": on((1, 1, 40, 24), "int8", conv, 20, (1, 7)),
    "conv_deep_input": on((1, 4, 5, 300), "int8", conv, 18),
    "conv_deep_output": on((1, 5, 4, 24), "int8", conv, 270, 1),
    "conv_one_pixel": on((1, 1, 1, 70), "int8", conv, 33, 1),
    "conv_batch2": on((2, 6, 6, 8), "int8", conv, 8),
    "conv_per_tensor": on((1, 8, 8, 12), "int8", conv, 12, 2, per_channel=False),
    "conv_grouped": on((1, 7, 7, 16), "int8", grouped_conv, 12, 2),
    "conv_mostly_zero_weights": on((1, 6, 6, 32), "int8", patterned, 32, 3, zeros=0.93),
    "conv_uint8": on((1, 9, 9, 11), "uint8", conv, 13),
    "conv_uint8_stride2_relu6": on((1, 12, 12, 3), "uint8", conv, 16, stride=2, activation="RELU6"),
    "conv_int16_bias64": on((1, 8, 9, 21), "int16", conv, 10),
    "conv_int16_bias32": on((1, 8, 9, 6), "int16", conv, 17, bias="int32", activation="RELU"),
    "conv_int16_deep_1x1": on((1, 5, 5, 130), "int16", conv, 20, 1, stride=2),
    "conv_int16_dilation2_9x3": on((1, 20, 8, 3), "int16", conv, 4, (9, 3), dilation=2),
    "conv_four_weight_values": on((1, 4, 4, 512), "int8", patterned, 128, 1, values=FOUR_VALUES),
    "conv_uniform_weights": on((1, 8, 8, 32), "int8", patterned, 32, 3),
    "conv_sixteen_weight_values": on((1, 2, 2, 64), "int8", patterned, 48, 3, values=SIXTEEN_VALUES),
    "conv_two_of_four": on((1, 12, 12, 64), "int8", patterned, 32, 3, two_of_four=True),
    "conv_two_of_four_1x1": on((1, 8, 8, 128), "int8", patterned, 40, 1, two_of_four=True),
    "conv_two_of_four_int16": on((1, 8, 8, 32), "int16", patterned, 24, 3, two_of_four=True),
    "depthwise_3x3": on((1, 10, 10, 16), "int8", depthwise),
    "depthwise_stride2_odd_channels": on((1, 13, 12, 37), "int8", depthwise, stride=2, activation="RELU6"),
    "depthwise_5x5_stride3_valid": on((1, 17, 14, 8), "int8", depthwise, 5, stride=3, padding="VALID"),
    "depthwise_stride4": on((1, 18, 17, 20), "int8", depthwise, 5, stride=4),
    "depthwise_dilation2": on((1, 11, 11, 10), "int8", depthwise, dilation=2, per_channel=False),
    "depthwise_11x9": on((1, 14, 13, 5), "int8", depthwise, (11, 9)),
    "depthwise_multiplier8_one_channel": on((1, 12, 10, 1), "int8", depthwise, multiplier=8),
    "depthwise_multiplier2": on((1, 8, 8, 6), "int8", depthwise, multiplier=2),
    "depthwise_uint8": on((1, 9, 9, 20), "uint8", depthwise, activation="RELU"),
    "depthwise_int16": on((1, 9, 8, 19), "int16", depthwise, (2, 3), stride=(1, 2)),
    "dense": on((1, 64), "int8", fully_connected, 32),
    "dense_odd_relu": on((1, 333), "int8", fully_connected, 47, activation="RELU"),
    "dense_batch5_no_bias": on((5, 40), "int8", fully_connected, 21, bias=None),
    "dense_from_feature_map": on((1, 4, 5, 6), "int8", fully_connected, 24, per_channel=True),
    "dense_uint8": on((2, 50), "uint8", fully_connected, 20),
    "dense_int16_bias64": on((1, 100), "int16", fully_connected, 30),
    "dense_int16_bias32": on((3, 48), "int16", fully_connected, 17, bias="int32"),
    "dense_uniform_weights": on((1, 500), "int8", patterned, 250),
    "dense_four_weight_values": on((1, 256), "int8", patterned, 96, values=FOUR_VALUES),
    "dense_sixteen_weight_values": on((1, 512), "int8", patterned, 256, values=SIXTEEN_VALUES),
    "dense_two_of_four": on((1, 256), "int8", patterned, 64, two_of_four=True),
    "transpose_conv_stride2_same": on((1, 5, 6, 8), "int8", transpose_conv, 10, 3, 2),
    "transpose_conv_stride2_valid": on((1, 5, 4, 19), "int8", transpose_conv, 5, 3, 2, "VALID"),
    "transpose_conv_4x4_no_bias": on((1, 4, 4, 8), "int8", transpose_conv, 8, 4, 2, bias=None),
    "transpose_conv_stride1": on((1, 6, 6, 4), "int8", transpose_conv, 7, (2, 3), 1, "VALID"),
    "transpose_conv_stride3": on((1, 4, 5, 8), "int8", transpose_conv, 6, 5, 3),
    "transpose_conv_stride4_valid": on((1, 3, 4, 6), "int8", transpose_conv, 9, (6, 4), 4, "VALID"),
    "transpose_conv_one_row": on((1, 1, 9, 8), "int8", transpose_conv, 6, (1, 3), (1, 2)),
    "transpose_conv_int16": on((1, 4, 5, 8), "int16", transpose_conv, 6, 2, 2),
    "batch_matmul": recipe(batch_matmul, (2, 5, 24), (2, 24, 7)),
    "batch_matmul_adjoint_a": recipe(batch_matmul, (1, 17, 6), (1, 17, 9), adjoint_a=True),
    "batch_matmul_adjoint_b_broadcast": recipe(batch_matmul, (3, 4, 40), (1, 10, 40), adjoint_b=True),
    "batch_matmul_constant": recipe(batch_matmul, (1, 6, 16), (1, 16, 12), constant=True),
    "batch_matmul_deep": recipe(batch_matmul, (1, 20, 300), (1, 300, 70)),
    "batch_matmul_int16": recipe(batch_matmul, (2, 4, 20), (2, 20, 9), "int16"),
}
