"""Functions of one tensor: clamps, lookup tables and softmax."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.demo.graph import Quantization
from npusim.demo.layers import softmax
from tests.models.case import on, recipe, uniform

# Large enough to reach almost every entry of a table.
MAP = (1, 9, 11, 19)


def unary(graph, x, builtin, bounds=None, options=None):
    """`bounds` is the output's real range; without it the input's quantisation is kept."""
    return graph.apply(builtin, [x], options, quantization=bounds and Quantization.covering(*bounds, x.dtype))


def squash(graph, x, builtin):
    """TANH or LOGISTIC, with the output quantisation that TFLite fixes for each."""
    if x.dtype == np.int16:
        return graph.apply(builtin, [x], quantization=Quantization(2**-15))
    least = int(np.iinfo(x.dtype).min)
    fixed = Quantization(2**-7, least + 128) if builtin == "TANH" else Quantization(2**-8, least)
    return graph.apply(builtin, [x], quantization=fixed)


def squash_q12(graph, builtin):
    return squash(graph, graph.feed(MAP, "int16", Quantization(2**-12)), builtin)


def of_positive(graph, builtin, dtype, bounds):
    quantization = Quantization.covering(0, 8, dtype)
    least = quantization.zero_point + (1 if dtype == "int8" else 256)
    return unary(graph, graph.feed(MAP, dtype, quantization, sampler=uniform(dtype, least)), builtin, bounds)


def leaky_relu(graph, x, alpha, bounds=(-2, 4.5)):
    return unary(graph, x, "LEAKY_RELU", bounds, schema.LeakyReluOptionsT(alpha))


def prelu(graph, x, reach):
    alpha = graph.random_constant((1, 1, x.shape[3]), x.dtype.name, reach=reach)
    return graph.apply("PRELU", [x, alpha], quantization=graph.random_quantization(x.dtype.name, 4 * max(reach, 1)))


def negate(graph, dtype):
    # The least value has no opposite.
    least = None if dtype == "int32" else np.iinfo(dtype).min + 1
    return graph.apply("NEG", [graph.feed(MAP, dtype, Quantization(1.0), sampler=uniform(dtype, least))])


RECIPES = {
    "relu": on(MAP, "int8", unary, "RELU"),
    "relu_rescaled": on(MAP, "int8", unary, "RELU", (0, 3.5)),
    "relu_int16": on(MAP, "int16", unary, "RELU", (0, 3.5)),
    "relu6": lambda graph: unary(graph, graph.feed(MAP, reach=10), "RELU6"),
    "relu6_uint8": lambda graph: unary(graph, graph.feed(MAP, "uint8", reach=10), "RELU6"),
    "relu_0_to_1": on(MAP, "int8", unary, "RELU_0_TO_1", (-0.2, 1.2)),
    "relu_n1_to_1": on(MAP, "int8", unary, "RELU_N1_TO_1"),
    "abs": on(MAP, "int8", unary, "ABS", (0, 4.5)),
    "abs_int16": on(MAP, "int16", unary, "ABS", (0, 4.5)),
    "neg": recipe(negate, "int8"),
    "neg_int32": recipe(negate, "int32"),
    "leaky_relu": on(MAP, "int8", leaky_relu, 0.2),
    "leaky_relu_uint8": on(MAP, "uint8", leaky_relu, 0.1),
    "leaky_relu_int16": on(MAP, "int16", leaky_relu, 0.3),
    "leaky_relu_same_scale_int16": on(MAP, "int16", leaky_relu, 0.1, None),
    "leaky_relu_negative_alpha_int16": on(MAP, "int16", leaky_relu, -0.6),
    "prelu": on(MAP, "int8", prelu, 0.6),
    "prelu_large_alpha": on(MAP, "int8", prelu, 2.0),
    **{
        f"{builtin.lower()}_{dtype}": on(MAP, dtype, squash, builtin)
        for builtin in ("TANH", "LOGISTIC")
        for dtype in ("int8", "uint8", "int16")
    },
    "tanh_q12_int16": recipe(squash_q12, "TANH"),
    "logistic_q12_int16": recipe(squash_q12, "LOGISTIC"),
    "hard_swish": on(MAP, "int8", unary, "HARD_SWISH", (-0.4, 4.5)),
    "hard_swish_uint8": on(MAP, "uint8", unary, "HARD_SWISH", (-0.4, 4.5)),
    "elu": on(MAP, "int8", unary, "ELU", (-1, 4.5)),
    "gelu": on(MAP, "int8", unary, "GELU", (-0.2, 4.5), schema.GeluOptionsT(False)),
    "gelu_approximate": on(MAP, "int8", unary, "GELU", (-0.2, 4.5), schema.GeluOptionsT(True)),
    **{f"exp_{dtype}": on(MAP, dtype, unary, "EXP", (0, 40)) for dtype in ("int8", "int16")},
    **{f"log_{dtype}": recipe(of_positive, "LOG", dtype, (-3.5, 2.2)) for dtype in ("int8", "int16")},
    **{f"rsqrt_{dtype}": recipe(of_positive, "RSQRT", dtype, (0, 4)) for dtype in ("int8", "int16")},
    "softmax": on((1, 12), "int8", softmax),
    "softmax_feature_map": on((1, 4, 5, 21), "int8", softmax, beta=0.7),
    "softmax_wide": on((3, 200), "int8", softmax, beta=1.3),
    # One input outweighs the rest, so the sum's reciprocal is at the top of its 32-bit range.
    "softmax_peaked": lambda graph: softmax(graph, graph.feed((200, 3), reach=60)),
    "softmax_peaked_int16": lambda graph: softmax(graph, graph.feed((200, 3), "int16", reach=60)),
    "softmax_uint8": on((6, 10), "uint8", softmax),
    "softmax_int16": on((5, 23), "int16", softmax),
}
