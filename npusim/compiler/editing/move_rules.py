"""How each operator that only moves data follows a change of shape. A rule returns the shapes of its results."""

import math
from collections.abc import Iterator

from npusim.compiler.editing.reshaping import CannotFollowError, Reshaping, Shape

_MISMATCH = "its operands would no longer match"
_NO_ROOM = "its result would not hold the new number of elements"
_FIXED_PARTS = "it takes fixed parts of an axis that would change"


def pad(work: Reshaping) -> list[Shape]:
    sizes = zip(work.shape(), work.old_shape(), work.old_results[0], strict=True)
    return [tuple(new + result - old for new, old, result in sizes)]


def in_proportion(work: Reshaping) -> list[Shape]:
    sizes = list(zip(work.shape(), work.old_shape(), work.old_results[0], strict=True))
    if any(new * result % old for new, old, result in sizes):
        raise CannotFollowError("its blocks would no longer be whole")
    return [tuple(new * result // old for new, old, result in sizes)]


def transpose(work: Reshaping) -> list[Shape]:
    return [tuple(work.shape()[axis] for axis in work.values(1))]


def concatenation(work: Reshaping) -> list[Shape]:
    shapes = [work.shape(position) for position in range(len(work.operator.inputs))]
    axis = work.operator.options.axis % len(shapes[0])
    if len({_with(shape, axis, 0) for shape in shapes}) > 1:
        raise CannotFollowError(_MISMATCH)
    return [_with(shapes[0], axis, sum(shape[axis] for shape in shapes))]


def pack(work: Reshaping) -> list[Shape]:
    count, shape = len(work.operator.inputs), work.shape()
    if any(work.shape(position) != shape for position in range(count)):
        raise CannotFollowError(_MISMATCH)
    axis = work.operator.options.axis % (len(shape) + 1)
    return [(*shape[:axis], count, *shape[axis:])]


def unpack(work: Reshaping) -> list[Shape]:
    shape = work.shape()
    axis = work.operator.options.axis % len(shape)
    if shape[axis] != work.old_shape()[axis]:
        raise CannotFollowError(_FIXED_PARTS)
    return [shape[:axis] + shape[axis + 1 :]] * shape[axis]


def split(work: Reshaping) -> list[Shape]:
    """Into equal parts. The axis is the first operand."""
    shape, parts = work.shape(1), len(work.operator.outputs)
    axis = work.values(0).item() % len(shape)
    if shape[axis] % parts:
        raise CannotFollowError("its parts would no longer be equal")
    return [_with(shape, axis, shape[axis] // parts)] * parts


def parts(work: Reshaping) -> list[Shape]:
    """Only an axis that each part has whole may change."""
    old, new = work.old_shape(), work.shape()
    changing = [axis for axis in range(len(old)) if old[axis] != new[axis]]
    if any(len(part) != len(old) or part[axis] != old[axis] for part in work.old_results for axis in changing):
        raise CannotFollowError(_FIXED_PARTS)
    return [
        tuple(new[axis] if axis in changing else size for axis, size in enumerate(part)) for part in work.old_results
    ]


def slice_of(work: Reshaping) -> list[Shape]:
    """Its third operand says where it ends, or how large it is. Along a whole axis those are the same."""
    [shape], [before] = parts(work), work.old_results
    ends = work.values(2).copy()
    for axis, (old, new) in enumerate(zip(before, shape, strict=True)):
        if old != new and axis < len(ends) and ends[axis] >= old:
            ends[axis] = new
    work.set_values(2, ends)
    return [shape]


def gather_nd(work: Reshaping) -> list[Shape]:
    *places, indexed_axes = work.shape(1)
    return [(*places, *work.shape()[indexed_axes:])]


def reshape(work: Reshaping) -> list[Shape]:
    shape = _reshaped(work)
    if math.prod(shape) != math.prod(work.shape()):  # an axis of size 1 has grown
        raise CannotFollowError(_NO_ROOM)
    if work.operator.kind == "RESHAPE":
        if work.has(1):
            work.set_values(1, shape)
        if work.operator.options is not None:
            work.set_options(newShape=list(shape))
    return [shape]


def _reshaped(work: Reshaping) -> Shape:
    old, new, [result] = work.old_shape(), work.shape(), work.old_results
    shape = result
    for taken, made in _groups(old, result):
        elements = math.prod(new[axis] for axis in taken)
        if len(made) > 1 and len(result) == 4 and result[1:3] in work.planes:  # as when a plane is put back
            guess = (shape[0], *work.planes[result[1:3]], shape[3])
            if math.prod(guess[axis] for axis in made) == elements:
                shape = tuple(guess[axis] if axis in made else size for axis, size in enumerate(shape))
        shape = _holding(shape, made, elements)
    return shape


def _groups(before: Shape, after: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The runs of axes on the two sides that hold the same elements. Axes of size 1 are in none."""
    inputs, outputs = ([axis for axis, size in enumerate(shape) if size > 1] for shape in (before, after))
    while inputs:
        taken, made = [inputs.pop(0)], [outputs.pop(0)]
        while surplus := math.prod(before[axis] for axis in taken) - math.prod(after[axis] for axis in made):
            if surplus > 0:
                made.append(outputs.pop(0))
            else:
                taken.append(inputs.pop(0))
        yield taken, made


def _holding(shape: Shape, axes: list[int], elements: int) -> Shape:
    """The first of the axes that can takes up the change."""
    for axis in axes:
        others = math.prod(shape[other] for other in axes if other != axis)
        if elements % others == 0:
            return _with(shape, axis, elements // others)
    raise CannotFollowError(_NO_ROOM)


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
