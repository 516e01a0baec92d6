"""Smaller sizes for the model's picture or spectrogram."""

import math
from collections.abc import Iterator, Sequence

from npusim.compiler.editing.draft import Draft
from npusim.compiler.editing.reshaping import CannotFollowError, Shape
from npusim.compiler.editing.shapes import with_input_shape
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import NotTried, Trial

_USUAL_SCALES = (0.85, 0.7)
_LEAST_SIDE = 16  # that is worth shortening
_MOST_COLOURS = 4
_MULTIPLES = (32, 16, 8, 4, 2, 1)  # a network's strides usually want the first that is small beside its input
_LEAST_MULTIPLES = 5  # in a side, or else a step of one is too coarse
_SMALLER = "A smaller input"


def input_size_trials(subject: Subject, scales: Sequence[float] = _USUAL_SCALES) -> Iterator[Trial | NotTried]:
    """Each size comes once, the largest first."""
    if subject.why_not_edited:
        yield NotTried(_SMALLER, subject.why_not_edited)
        return
    draft = Draft(subject.source)
    pictures = [tensor for tensor in draft.inputs if _long_axes(draft.shape_of(tensor))]
    if not pictures:
        yield NotTried(_SMALLER, f"no input has four axes, with a height or a width of {_LEAST_SIDE} or more")
        return
    picture = max(pictures, key=lambda tensor: math.prod(draft.shape_of(tensor)))
    found = {trial.change: trial for trial in (_scaled(subject, picture, scale) for scale in scales)}
    yield from found.values()


def _plane_axes(shape: Shape) -> tuple[int, int]:
    has_colours_first = shape[1] <= _MOST_COLOURS and min(shape[2:]) >= _LEAST_SIDE
    return (2, 3) if has_colours_first else (1, 2)


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis in _plane_axes(shape) if shape[axis] >= _LEAST_SIDE] if len(shape) == 4 else []


def _scaled(subject: Subject, tensor: int, scale: float) -> Trial | NotTried:
    old = subject.source.tensors[tensor].shape
    axes = _long_axes(old)
    shortest = min(old[axis] for axis in axes)
    fine = [multiple for multiple in _MULTIPLES if multiple * _LEAST_MULTIPLES <= shortest]
    coarse = [multiple for multiple in reversed(_MULTIPLES) if shortest / _LEAST_MULTIPLES < multiple < shortest]
    obstacles = []
    for multiple in (*fine, *coarse):
        shape = tuple(_shortened(size, scale, multiple) if axis in axes else size for axis, size in enumerate(old))
        try:
            draft = with_input_shape(subject.source, tensor, shape)
        except CannotFollowError as obstacle:
            obstacles.append(obstacle)
        else:
            before, after = ("x".join(str(each[axis]) for axis in _plane_axes(old)) for each in (old, shape))
            return Trial(f"Shrink the input from {before} to {after}", "input_size", "model", draft=draft)
    return NotTried(f"{_SMALLER} for the whole model", str(obstacles[0]))


def _shortened(size: int, scale: float, multiple: int) -> int:
    """By whole multiples, so that 224 becomes 192, and 513 becomes 449."""
    return size - max(1, round(size * (1 - scale) / multiple)) * multiple
