"""Operators that rearrange, join, cut and pad tensors."""

import itertools

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.models.case import on, recipe

MAP = (1, 6, 7, 19)


def reshape(graph, x, shape):
    return graph.apply("RESHAPE", [x, graph.parameter(shape)], schema.ReshapeOptionsT(list(shape)), shape=shape)


def squeeze(graph, x, axis):
    return graph.apply("SQUEEZE", [x], schema.SqueezeOptionsT([axis]), shape=np.delete(x.shape, axis))


def expand_dims(graph, x, axis):
    return graph.apply("EXPAND_DIMS", [x, graph.parameter(axis)], shape=np.insert(x.shape, axis, 1))


def concatenate(graph, parts, axis):
    shape = _resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return graph.apply("CONCATENATION", parts, schema.ConcatenationOptionsT(axis), shape=shape)


def concatenate_inputs(graph, dtype, axis, sizes, rescaled=False):
    quantization = None if rescaled else graph.random_quantization(dtype)
    return concatenate(graph, [graph.feed(_resized(MAP, axis, size), dtype, quantization) for size in sizes], axis)


def pack(graph, x, count, axis):
    parts = [x, *(graph.feed(x.shape, x.dtype.name, x.quantization) for _ in range(count - 1))]
    return graph.apply("PACK", parts, schema.PackOptionsT(count, axis), shape=np.insert(x.shape, axis, count))


def unpack(graph, x, axis):
    parts = [graph.tensor(np.delete(x.shape, axis), x.dtype, x.quantization) for _ in range(x.shape[axis])]
    graph.operator("UNPACK", [x], parts, schema.UnpackOptionsT(len(parts), axis))
    return parts


def split(graph, x, axis, sizes):
    parts = [graph.tensor(_resized(x.shape, axis, size), x.dtype, x.quantization, rms=x.rms) for size in sizes]
    if len(set(sizes)) == 1:
        graph.operator("SPLIT", [graph.parameter(axis), x], parts, schema.SplitOptionsT(len(sizes)))
    else:
        inputs = [x, graph.parameter(sizes), graph.parameter(axis)]
        graph.operator("SPLIT_V", inputs, parts, schema.SplitVOptionsT(len(sizes)))
    return parts


def cut(graph, x, begin, size):
    return graph.apply("SLICE", [x, graph.parameter(begin), graph.parameter(size)], shape=size)


def strided_slice(graph, x, begin, end, strides=(1, 1, 1, 1), shrink=None):
    shape = [len(range(*bounds)) for axis, bounds in enumerate(zip(begin, end, strides, strict=True)) if axis != shrink]
    options = schema.StridedSliceOptionsT(shrinkAxisMask=0 if shrink is None else 1 << shrink)
    return graph.apply("STRIDED_SLICE", [x, *map(graph.parameter, (begin, end, strides))], options, shape=shape)


def pad(graph, x, widths, *, value=None, mirror=None):
    inputs, shape = [x, graph.parameter(widths)], np.sum(widths, axis=1) + x.shape
    if mirror:
        options = schema.MirrorPadOptionsT(getattr(schema.MirrorPadMode, mirror))
        return graph.apply("MIRROR_PAD", inputs, options, shape=shape)
    if value is None:
        return graph.apply("PAD", inputs, schema.PadOptionsT(), shape=shape)
    inputs.append(graph.constant([value], x.dtype, x.quantization))
    return graph.apply("PADV2", inputs, schema.PadV2OptionsT(), shape=shape)


def tile(graph, x, multiples):
    return graph.apply("TILE", [x, graph.parameter(multiples)], shape=np.multiply(x.shape, multiples))


def transpose(graph, x, order):
    return graph.apply("TRANSPOSE", [x, graph.parameter(order)], shape=[x.shape[axis] for axis in order])


def reverse(graph, x, axis):
    return graph.apply("REVERSE_V2", [x, graph.parameter([axis])])


def _resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


RECIPES = {
    "reshape": on(MAP, "int8", reshape, (1, 21, 38)),
    "squeeze": on((1, 6, 1, 19), "int8", squeeze, 2),
    "expand_dims_int16": on((6, 7, 5), "int16", expand_dims, 1),
    "concat_depth": recipe(concatenate_inputs, "int8", 3, (5, 16, 22)),
    "concat_height": recipe(concatenate_inputs, "int8", 1, (2, 5)),
    "concat_width_int16": recipe(concatenate_inputs, "int16", 2, (3, 1, 4)),
    "concat_rescaled_uint8": recipe(concatenate_inputs, "uint8", 3, (8, 9), rescaled=True),
    "pack": on((4, 5, 6), "int8", pack, 3, 1),
    "pack_first_axis": on((5, 6), "int8", pack, 3, 0),
    "pack_last_axis": on((4, 9), "int8", pack, 2, 2),
    "unpack": on((4, 3, 10), "int8", unpack, 1),
    "split_depth": on((1, 5, 4, 30), "int8", split, 3, (10, 10, 10)),
    "split_v_width_int16": on(MAP, "int16", split, 2, (1, 4, 2)),
    "slice": on(MAP, "int8", cut, (0, 1, 2, 3), (1, 4, 3, 13)),
    "strided_slice_shrink": on(MAP, "int8", strided_slice, (0, 2, 1, 0), (1, 3, 6, 17), shrink=1),
    "strided_slice_steps": on((1, 11, 12, 8), "int8", strided_slice, (0, 1, 0, 0), (1, 11, 11, 8), (1, 2, 3, 1)),
    "pad_spatial": on(MAP, "int8", pad, ((0, 0), (1, 2), (3, 0), (0, 0))),
    "pad_depth_int16": on(MAP, "int16", pad, ((0, 0), (0, 1), (0, 0), (2, 5))),
    "pad_with_value": on(MAP, "int8", pad, ((0, 0), (2, 1), (1, 1), (0, 0)), value=-77),
    "mirror_pad_reflect": on(MAP, "int8", pad, ((0, 0), (2, 1), (1, 3), (0, 0)), mirror="REFLECT"),
    "mirror_pad_symmetric": on(MAP, "int8", pad, ((0, 0), (1, 2), (2, 2), (0, 0)), mirror="SYMMETRIC"),
    "tile": on((1, 3, 4, 5), "int8", tile, (1, 2, 3, 2)),
    **{
        "transpose_" + "".join("nhwc"[axis] for axis in (0, *order)): on(MAP, "int8", transpose, (0, *order))
        for order in itertools.permutations((1, 2, 3))
    },
    "transpose_matrix": on((33, 20), "int8", transpose, (1, 0)),
    "transpose_batch_cwhn": on((2, 3, 4, 5), "int8", transpose, (3, 2, 1, 0)),
    "transpose_nchw_int16": on(MAP, "int16", transpose, (0, 3, 1, 2)),
    "transpose_nwhc_int32": on(MAP, "int32", transpose, (0, 2, 1, 3)),
    "transpose_nhcw_int32": on(MAP, "int32", transpose, (0, 1, 3, 2)),
    "reverse_height": on(MAP, "int8", reverse, 1),
    "reverse_width_int16": on(MAP, "int16", reverse, 2),
    "reverse_depth": on(MAP, "int8", reverse, 3),
}
