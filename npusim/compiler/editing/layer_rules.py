"""How each operator that computes follows a change of shape. A rule returns the shapes of its results."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.compiler.editing.reshaping import CannotFollowError, Reshaping, Shape
from npusim.support.arithmetic import ceil_div


def unchanged(work: Reshaping) -> list[Shape]:
    return [work.shape()]


def broadcast(work: Reshaping) -> list[Shape]:
    """A constant operand, such as a bias or a detector's grid, follows the other."""
    for position, other in ((0, 1), (1, 0)):
        if work.is_constant(position):
            own = work.shape(position)
            old, new = ((*(1,) * len(own), *shape) for shape in (work.old_shape(other), work.shape(other)))
            work.fit(position, tuple(new[at] if 1 < own[at] == old[at] else own[at] for at in range(-len(own), 0)))
    try:
        return [np.broadcast_shapes(work.shape(0), work.shape(1))]
    except ValueError:
        raise CannotFollowError("its operands would no longer match") from None


def convolution(work: Reshaping) -> list[Shape]:
    filters, height, width, depth = work.shape(1)
    if depth == work.old_shape()[-1]:
        depth = work.shape()[-1]
    elif (work.shape()[-1], work.channels) != (work.old_shape()[-1], filters):
        raise CannotFollowError("its channels are in groups")
    work.fit(1, (work.channels, height, width, depth))
    work.fit(2, (work.channels,))
    return [(*_slid(work, height, width), work.channels)]


def depthwise(work: Reshaping) -> list[Shape]:
    _, height, width, filters = work.shape(1)
    channels = work.shape()[-1] * filters // work.old_shape()[-1]
    work.fit(1, (1, height, width, channels))
    work.fit(2, (channels,))
    return [(*_slid(work, height, width), channels)]


def pool(work: Reshaping) -> list[Shape]:
    """One that takes in a whole axis still does."""
    options, old, new = work.operator.options, work.old_shape(), work.shape()
    for axis, size, stride in ((1, "filterHeight", "strideH"), (2, "filterWidth", "strideW")):
        if getattr(options, size) == old[axis] and work.old_results[0][axis] == 1:
            work.set_options(**{size: new[axis]})
            if getattr(options, stride) == old[axis]:
                work.set_options(**{stride: new[axis]})
    return [(*_slid(work, work.operator.options.filterHeight, work.operator.options.filterWidth), new[-1])]


def _slid(work: Reshaping, height: int, width: int) -> Shape:
    """The batch, height and width of the result of a window."""
    options, (batch, rows, columns, _) = work.operator.options, work.shape()

    def positions(size: int, taps: int, stride: int, dilation: int) -> int:
        overhang = 0 if options.padding == schema.Padding.SAME else (taps - 1) * dilation
        return ceil_div(size - overhang, stride)

    return (
        batch,
        positions(rows, height, options.strideH, getattr(options, "dilationHFactor", 1)),
        positions(columns, width, options.strideW, getattr(options, "dilationWFactor", 1)),
    )


def transpose_convolution(work: Reshaping) -> list[Shape]:
    """Its operands are the result's shape, the weights, the input and the bias."""
    options, old, new, [result] = work.operator.options, work.old_shape(2), work.shape(2), work.old_results
    height = result[1] + (new[1] - old[1]) * options.strideH
    width = result[2] + (new[2] - old[2]) * options.strideW
    shape = (new[0], height, width, work.channels)
    work.set_values(0, shape)
    work.fit(1, (work.channels, *work.shape(1)[1:3], new[-1]))
    work.fit(3, (work.channels,))
    return [shape]


def dense(work: Reshaping) -> list[Shape]:
    """It may flatten its input by itself."""
    old, new, depth = work.old_shape(), work.shape(), work.shape(1)[-1]
    depth = new[-1] if depth == old[-1] else math.prod(new) * depth // math.prod(old)
    work.fit(1, (work.channels, depth))
    work.fit(2, (work.channels,))
    keeps_axes = len(work.old_results[0]) > 2
    return [(*new[:-1], work.channels) if keeps_axes else (math.prod(new) // depth, work.channels)]


def matrix_product(work: Reshaping) -> list[Shape]:
    options, left, right = work.operator.options, work.shape(0), work.shape(1)
    rows, inner = reversed(left[-2:]) if options.adjX else left[-2:]
    other_inner, columns = reversed(right[-2:]) if options.adjY else right[-2:]
    if inner != other_inner:
        raise CannotFollowError("its operands would no longer match")
    return [(*np.broadcast_shapes(left[:-2], right[:-2]), rows, columns)]


def reduction(work: Reshaping) -> list[Shape]:
    shape = work.shape()
    axes = {int(axis) % len(shape) for axis in work.values(1).flat}
    if len(work.old_results[0]) == len(shape):
        return [tuple(1 if axis in axes else size for axis, size in enumerate(shape))]
    return [tuple(size for axis, size in enumerate(shape) if axis not in axes)]


def resize(work: Reshaping) -> list[Shape]:
    """It nearly always goes back to the size of an earlier tensor."""
    old, new, [result] = work.old_shape(), work.shape(), work.old_results
    scaled = tuple(result[axis] * new[axis] // old[axis] for axis in (1, 2))
    plane = work.planes.get(result[1:3], scaled)
    work.set_values(1, plane)
    return [(new[0], *plane, new[-1])]


def detections(work: Reshaping) -> list[Shape]:
    """It has an anchor for each box, and gives a fixed number of detections."""
    if (work.shape(0)[-1], work.shape(1)[-1]) != (work.old_shape(0)[-1], work.old_shape(1)[-1]):
        raise CannotFollowError("its number of classes is fixed")
    work.fit(2, (work.shape()[1], work.shape(2)[-1]))
    return work.old_results
