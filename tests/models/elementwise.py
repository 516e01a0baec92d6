"""Arithmetic, comparisons and logic on pairs of tensors, and changes of type."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.demo.graph import Quantization, tensor_type
from npusim.demo.layers import activation_code, layer_output
from tests.models.case import on, recipe, uniform

MAP = (1, 5, 7, 19)
CHANNELS = (1, 1, 1, 19)
COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")


def combine(graph, builtin, a, b, activation="NONE"):
    shape = np.broadcast_shapes(a.shape, b.shape)
    fused = activation_code(activation)
    options, rms = {
        "ADD": (schema.AddOptionsT(fused, potScaleInt16=False), math.hypot(a.rms, b.rms)),
        "SUB": (schema.SubOptionsT(fused, potScaleInt16=False), math.hypot(a.rms, b.rms)),
        "MUL": (schema.MulOptionsT(fused), a.rms * b.rms),
        "SQUARED_DIFFERENCE": (schema.SquaredDifferenceOptionsT(), 1.5 * (a.rms**2 + b.rms**2)),
    }.get(builtin, (None, None))
    if rms is None or a.dtype == np.int32:
        return graph.apply(builtin, [a, b], options, shape=shape)
    y = layer_output(graph, shape, a.dtype, rms, activation)
    graph.operator(builtin, [a, b], [y], options)
    return y


def binary(graph, builtin, dtype, a_shape=MAP, b_shape=MAP, *, constant=None, shared=False, b_reach=4.0, **options):
    """`constant` is the position of a constant operand; `shared` gives both operands one quantisation."""
    shared = shared or builtin in ("MINIMUM", "MAXIMUM")
    quantization = graph.random_quantization(dtype) if shared else None
    a = (graph.random_constant if constant == 0 else graph.feed)(a_shape, dtype, quantization)
    b = (graph.random_constant if constant == 1 else graph.feed)(b_shape, dtype, quantization, reach=b_reach)
    return combine(graph, builtin, a, b, **options)


def unquantised(graph, builtin):
    """As the converter writes integer arithmetic."""
    graph.samplers += [uniform("int32")] * 2
    return combine(graph, builtin, graph.input(MAP, "int32"), graph.input(MAP, "int32"))


def compare(graph, builtin, dtype, b_shape=MAP, *, rescaled=False):
    # A narrow range makes ties common.
    scales = (0.25, 0.125) if rescaled else (0.25, 0.25)
    operands = [
        graph.feed(shape, dtype, Quantization(scale), sampler=uniform(dtype, -4, 4))
        for shape, scale in zip((MAP, b_shape), scales, strict=True)
    ]
    return graph.apply(builtin, operands, dtype="bool", quantization=Quantization(1.0))


def divide(graph, divisor_shape):
    def nonzero(rng, shape):
        return rng.integers(1, 200, shape) * rng.choice([-1, 1], shape)

    operands = [graph.feed(MAP, "int32"), graph.feed(divisor_shape, "int32", sampler=nonzero)]
    return graph.apply("DIV", operands, schema.DivOptionsT())


def select(graph, builtin, dtype, condition_shape=MAP):
    condition, a = graph.feed(condition_shape, "bool"), graph.feed(MAP, dtype)
    return graph.apply(builtin, [condition, a, graph.feed(MAP, dtype, a.quantization)], like=a)


def requantize(graph, x, dtype):
    return graph.apply("QUANTIZE", [x], dtype=dtype, quantization=graph.random_quantization(dtype))


def cast(graph, source, target):
    x = graph.feed(MAP, source, Quantization(1.0))
    return graph.apply("CAST", [x], schema.CastOptionsT(tensor_type(source), tensor_type(target)), dtype=target)


RECIPES = {
    **{
        f"{builtin.lower()}_{dtype}": recipe(binary, builtin, dtype)
        for builtin in ("ADD", "SUB", "MUL")
        for dtype in ("int8", "uint8", "int16")
    },
    **{f"{builtin.lower()}_int32": recipe(unquantised, builtin) for builtin in ("ADD", "SUB", "MUL")},
    **{f"{builtin.lower()}_quantised_int32": recipe(binary, builtin, "int32") for builtin in ("ADD", "MUL")},
    "add_same_scale": recipe(binary, "ADD", "int8", shared=True),
    "add_same_scale_int16": recipe(binary, "ADD", "int16", shared=True),
    "add_unlike_scales_relu": recipe(binary, "ADD", "int8", b_reach=0.2, activation="RELU"),
    "add_broadcast_channels_constant": recipe(binary, "ADD", "int8", MAP, (19,), constant=1),
    "add_broadcast_both": recipe(binary, "ADD", "int8", (1, 5, 1, 19), (1, 1, 7, 19)),
    "add_scalar": recipe(binary, "ADD", "int8", MAP, (), constant=1),
    "add_batch3": recipe(binary, "ADD", "int8", (3, 4, 5, 6), (3, 4, 5, 6), activation="RELU6"),
    "sub_larger_second_scale": recipe(binary, "SUB", "int8", b_reach=15.0),
    "sub_broadcast_first": recipe(binary, "SUB", "int8", CHANNELS, MAP),
    "sub_broadcast_depth_int16": recipe(binary, "SUB", "int16", MAP, (1, 5, 7, 1)),
    "sub_from_scalar": recipe(binary, "SUB", "int8", (), MAP, constant=0),
    "sub_from_scalar_int16": recipe(binary, "SUB", "int16", (), MAP, constant=0),
    "mul_broadcast_channels": recipe(binary, "MUL", "int8", MAP, CHANNELS, activation="RELU6"),
    "mul_broadcast_first_rows": recipe(binary, "MUL", "int8", (1, 1, 7, 19), MAP, constant=0),
    "mul_scalar_uint8": recipe(binary, "MUL", "uint8", MAP, (), constant=1),
    "mul_one_element_input": recipe(binary, "MUL", "int8", (9, 33), (1,)),
    "minimum_int8": recipe(binary, "MINIMUM", "int8"),
    "minimum_broadcast_int16": recipe(binary, "MINIMUM", "int16", CHANNELS, MAP),
    "maximum_constant": recipe(binary, "MAXIMUM", "int8", MAP, CHANNELS, constant=1),
    "maximum_uint8": recipe(binary, "MAXIMUM", "uint8"),
    "maximum_int32": recipe(binary, "MAXIMUM", "int32"),
    "squared_difference_int8": recipe(binary, "SQUARED_DIFFERENCE", "int8"),
    "squared_difference_broadcast_int16": recipe(binary, "SQUARED_DIFFERENCE", "int16", MAP, CHANNELS),
    "div_int32": recipe(divide, MAP),
    "div_broadcast_int32": recipe(divide, CHANNELS),
    **{f"{builtin.lower()}_int8": recipe(compare, builtin, "int8") for builtin in COMPARISONS},
    "greater_rescaled": recipe(compare, "GREATER", "int8", rescaled=True),
    "less_broadcast_int32": recipe(compare, "LESS", "int32", CHANNELS),
    "logical_and": recipe(binary, "LOGICAL_AND", "bool"),
    "logical_or_broadcast": recipe(binary, "LOGICAL_OR", "bool", MAP, CHANNELS),
    "logical_not": lambda graph: graph.apply("LOGICAL_NOT", [graph.feed(MAP, "bool")]),
    "select_int8": recipe(select, "SELECT", "int8"),
    "select_v2_broadcast_int16": recipe(select, "SELECT_V2", "int16", CHANNELS),
    **{
        f"quantize_{source}_to_{target}": on(MAP, source, requantize, target)
        for source, target in (
            ("int8", "int8"),
            ("uint8", "int8"),
            ("int8", "uint8"),
            ("int8", "int16"),
            ("int16", "int8"),
            ("int16", "int16"),
        )
    },
    "quantize_int16_to_int32": lambda graph: graph.apply(
        "QUANTIZE", [graph.feed(MAP, "int16")], dtype="int32", quantization=Quantization(1e-5)
    ),
    **{
        f"cast_{source}_to_{target}": recipe(cast, source, target)
        for source, target in (("int8", "int32"), ("int32", "int16"), ("bool", "int32"))
    },
}
