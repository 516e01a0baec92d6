"""Pools, reductions and resizing."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.demo.graph import Quantization
from npusim.demo.layers import pool
from tests.models.case import on, recipe, uniform


def reduce(graph, x, builtin, axes, keep=True, rescaled=True):
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]
    spread = math.sqrt(math.prod(x.shape[axis] for axis in axes))
    quantization = None
    if rescaled and builtin in ("MEAN", "SUM"):
        # Leave room for the input's mean, which is not zero.
        reach = x.rms * (3 / spread + 0.4) * (spread**2 if builtin == "SUM" else 1)
        quantization = graph.random_quantization(x.dtype.name, reach)
    options = schema.ReducerOptionsT(keep)
    return graph.apply(builtin, [x, graph.parameter(axes)], options, shape=shape, quantization=quantization)


def reduce_bool(graph, builtin, axes, share_true):
    x = graph.feed((1, 6, 7, 9), "bool", sampler=lambda rng, shape: rng.random(shape) < share_true)
    return reduce(graph, x, builtin, axes)


def max_of_negatives(graph):
    """The U85 takes this a tap at a time, and the first taps see only padding, which must not count as zero."""
    x = graph.feed((1, 5, 21, 3), "int8", Quantization(0.1), sampler=uniform("int8", high=-1))
    return pool(graph, x, "MAX", (1, 7), stride=4, padding="SAME")


def arg_max(graph, x, axis, dtype="int32"):
    options = schema.ArgMaxOptionsT(getattr(schema.TensorType, dtype.upper()))
    shape = np.delete(x.shape, axis)
    inputs = [x, graph.parameter(axis)]
    return graph.apply("ARG_MAX", inputs, options, shape=shape, dtype=dtype, quantization=Quantization(1.0))


def resize(graph, x, method, size, *, corners=False, half_pixel=False):
    builtin, options = {
        "bilinear": ("RESIZE_BILINEAR", schema.ResizeBilinearOptionsT),
        "nearest": ("RESIZE_NEAREST_NEIGHBOR", schema.ResizeNearestNeighborOptionsT),
    }[method]
    options = options(alignCorners=corners, halfPixelCenters=half_pixel)
    return graph.apply(builtin, [x, graph.parameter(size)], options, shape=(1, *size, x.shape[3]))


RECIPES = {
    "average_pool_2x2": on((1, 8, 10, 16), "int8", pool, "AVERAGE"),
    "average_pool_3x3_valid": on((1, 9, 8, 19), "int8", pool, "AVERAGE", 3, stride=1),
    "average_pool_3x3_padded": on((1, 9, 8, 19), "int8", pool, "AVERAGE", 3, stride=1, padding="SAME"),
    "average_pool_8x6_padded": on((1, 13, 11, 5), "int8", pool, "AVERAGE", (8, 6), stride=(2, 3), padding="SAME"),
    "average_pool_global_25x5": on((1, 25, 5, 64), "int8", pool, "AVERAGE", (25, 5)),
    "average_pool_stride4_relu": on((1, 16, 16, 8), "int8", pool, "AVERAGE", 4, activation="RELU"),
    "average_pool_padded_uint8": on((1, 7, 7, 9), "uint8", pool, "AVERAGE", 2, padding="SAME"),
    "average_pool_int16": on((1, 9, 10, 11), "int16", pool, "AVERAGE", (3, 2)),
    "average_pool_padded_int16": on((1, 7, 8, 11), "int16", pool, "AVERAGE", 4, stride=2, padding="SAME"),
    "average_pool_stride5_overlapping": on((1, 17, 18, 8), "int8", pool, "AVERAGE", 7, stride=5),
    "max_pool_stride4_overlapping": on((1, 17, 18, 8), "int8", pool, "MAX", 6, stride=4, padding="SAME"),
    "max_pool_stride4_mostly_padding": max_of_negatives,
    "max_pool_2x2": on((1, 8, 10, 16), "int8", pool, "MAX"),
    "max_pool_3x3_padded": on((1, 11, 9, 35), "int8", pool, "MAX", 3, stride=2, padding="SAME"),
    "max_pool_10x1": on((1, 20, 6, 7), "int8", pool, "MAX", (10, 1), stride=1, padding="SAME"),
    "max_pool_relu6_uint8": on((1, 9, 9, 8), "uint8", pool, "MAX", 2, stride=3, activation="RELU6"),
    "max_pool_int16": on((1, 7, 9, 13), "int16", pool, "MAX", (2, 3), stride=1, padding="SAME"),
    "mean_spatial": on((1, 7, 7, 40), "int8", reduce, "MEAN", (1, 2)),
    "mean_spatial_same_scale": on((1, 4, 6, 33), "int8", reduce, "MEAN", (1, 2), keep=False, rescaled=False),
    "mean_spatial_large": on((1, 70, 66, 12), "int8", reduce, "MEAN", (1, 2)),
    "mean_height": on((1, 9, 5, 12), "int8", reduce, "MEAN", (1,)),
    "mean_depth": on((1, 1, 20, 30), "int8", reduce, "MEAN", (3,)),
    "mean_uint8": on((1, 5, 5, 24), "uint8", reduce, "MEAN", (1, 2)),
    "mean_int16": on((1, 6, 5, 24), "int16", reduce, "MEAN", (1, 2)),
    "sum_depth": on((1, 5, 6, 21), "int8", reduce, "SUM", (3,)),
    "sum_height_int16": on((1, 6, 5, 9), "int16", reduce, "SUM", (1,), keep=False),
    "reduce_max_width": on((1, 6, 5, 12), "int8", reduce, "REDUCE_MAX", (2,)),
    "reduce_max_depth_int16": on((1, 6, 5, 12), "int16", reduce, "REDUCE_MAX", (3,)),
    "reduce_min_spatial": on((1, 3, 4, 30), "int8", reduce, "REDUCE_MIN", (1, 2), keep=False),
    "reduce_any": recipe(reduce_bool, "REDUCE_ANY", (3,), 0.08),
    "reduce_all": recipe(reduce_bool, "REDUCE_ALL", (1,), 0.9),
    "arg_max_depth": on((1, 6, 7, 21), "int8", arg_max, 3),
    "arg_max_depth_to_int64": on((1, 4, 5, 100), "uint8", arg_max, 3, "int64"),
    "arg_max_deep": on((1, 4, 5, 300), "int8", arg_max, 3),
    "arg_max_width": on((1, 3, 70, 6), "int8", arg_max, 2),
    "arg_max_height": on((1, 17, 5, 6), "int8", arg_max, 1),
    **{
        f"resize_{method}_{name}": on(shape, dtype, resize, method, size, **mode)
        for method in ("bilinear", "nearest")
        for name, shape, dtype, size, mode in (
            ("2x", (1, 5, 6, 9), "int8", (10, 12), {}),
            ("4x", (1, 3, 4, 8), "int8", (12, 16), {}),
            ("2x_corners", (1, 5, 4, 17), "int8", (9, 7), {"corners": True}),
            ("8x_corners", (1, 3, 3, 4), "int8", (17, 17), {"corners": True}),
            ("2x_half_pixel", (1, 4, 5, 8), "int8", (8, 10), {"half_pixel": True}),
            ("4x2_half_pixel", (1, 4, 5, 8), "int8", (16, 10), {"half_pixel": True}),
            ("2x_int16", (1, 4, 4, 6), "int16", (8, 8), {}),
        )
    },
    "resize_nearest_uneven": on((1, 4, 5, 8), "int8", resize, "nearest", (12, 7), half_pixel=True),
    "resize_nearest_uneven_no_half_pixel": on((1, 4, 5, 8), "int8", resize, "nearest", (9, 7)),
    "resize_nearest_halved": on((1, 8, 10, 8), "int8", resize, "nearest", (4, 5), half_pixel=True),
    "resize_bilinear_wide": on((1, 6, 90, 20), "int8", resize, "bilinear", (12, 360), half_pixel=True),
    "resize_bilinear_one_pixel": on((1, 1, 1, 24), "int8", resize, "bilinear", (5, 6)),
}
