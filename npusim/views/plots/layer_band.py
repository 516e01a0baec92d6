"""The top of a timeline: which layer is running, and the names of those that take longest."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from npusim.results.data import ResultData
from npusim.results.records import DMA
from npusim.views.elapsed import HOST_LANE, Elapsed
from npusim.views.plots.names import Labels
from npusim.views.plots.parts import SMALL, colour_of
from npusim.views.style import FAINT, GREY, INK, KERNEL_COLOURS, tidy

_MOST_NAMES, _NAME_WIDTH = 24, 24
# As shares of the width. The names slant to the right, so the last must start short of the edge.
_NAME_GAP, _LAST_NAME, _LEAST_OUTLINED, _LEAST_NAMED = 0.026, 0.975, 0.004, 0.008
_NAME_HEIGHT, _BEND = 0.21, 0.04  # in inches above the band
_NO_LAYER = -1


class Stretch(NamedTuple):
    layer: int
    start: int
    end: int


def stretches_of(elapsed: Elapsed, start: int, end: int) -> list[Stretch]:
    """Operations overlap, so each is given the time from the previous one's end to its own. The host's is no one's."""
    ops = [op for op in elapsed.moved.ops if op.timed or op.cpu_seconds]
    computing = {op.layer for op in ops if op.kind != DMA}
    turns = [Stretch(op.layer, op.start, op.end) for op in ops if op.kind != DMA or op.layer not in computing]
    turns += [Stretch(_NO_LAYER, pause.start, pause.end) for pause in elapsed.pauses_on(HOST_LANE)]
    paused_from = {pause.end: pause.start for pause in elapsed.pauses if pause.end > pause.start}
    stretches: list[Stretch] = []
    reached = start
    for turn in sorted(turns, key=lambda turn: turn.end):
        if (until := min(turn.end, end)) > reached:
            # The last cycles of a stream are not the CPU's, though they follow the last operation.
            begins = min(max(reached, paused_from.get(turn.end, reached)), until)
            continues = stretches and stretches[-1].layer == turn.layer
            stretches.append(Stretch(turn.layer, stretches.pop().start if continues else begins, until))
            reached = until
    return [each for each in stretches if each.layer != _NO_LAYER and each.end > each.start]


def draw_layer_band(axes: Axes, result: ResultData, stretches: list[Stretch], start: int, end: int) -> None:
    widths = np.array([each.end - each.start for each in stretches])
    axes.broken_barh(
        [(each.start, each.end - each.start) for each in stretches],
        (0, 1),
        facecolors=[_colour(result, each.layer) for each in stretches],
        edgecolor="white",
        linewidths=np.where(widths >= (end - start) * _LEAST_OUTLINED, 0.8, 0),
    )
    tidy(axes)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.set_ylim(0, 1)
    axes.set_yticks([0.5], ["Layer"])
    axes.tick_params(left=False, bottom=False)

    labels, named = Labels(result), _to_name(stretches, end - start)
    middles = (np.array([(each.start + each.end) / 2 for each in named]) - start) / (end - start)
    from_the_top = axes.figure.dpi_scale_trans + ScaledTranslation(0, 1, axes.transAxes)  # type: ignore[arg-type]
    above = blended_transform_factory(axes.transAxes, from_the_top)
    for each, middle, place in zip(named, middles, _spaced(middles), strict=True):
        leader = [middle, middle, place, place], [0, _BEND, _NAME_HEIGHT - _BEND, _NAME_HEIGHT]
        axes.plot(*leader, transform=above, color=GREY, linewidth=0.5, clip_on=False, in_layout=False)
        name = labels.with_type(each.layer, _NAME_WIDTH)
        axes.text(
            place,
            _NAME_HEIGHT + _BEND,
            name,
            transform=above,
            rotation=38,
            rotation_mode="anchor",
            size=SMALL,
            color=INK,
        )


def _colour(result: ResultData, number: int) -> str:
    layer = result.layers[number]
    if layer.timed:
        return colour_of(layer)
    return KERNEL_COLOURS.get(result.ops[layer.ops[0]].mode, FAINT)


def _to_name(stretches: list[Stretch], cycles: int) -> list[Stretch]:
    """The widest stretch of each of the layers that take longest, from left to right."""
    totals: Counter[int] = Counter()
    widest = {}
    for each in sorted(stretches, key=lambda each: each.end - each.start):
        totals[each.layer] += each.end - each.start
        widest[each.layer] = each
    longest = totals.most_common()
    if len(longest) > _MOST_NAMES and longest[0][1] >= cycles * _NAME_GAP:
        # Beside long layers, the names of slivers would only crowd theirs.
        longest = [(layer, total) for layer, total in longest[:_MOST_NAMES] if total >= cycles * _LEAST_NAMED]
    elif len(longest) > _MOST_NAMES:
        # All are slivers, so the longest in each part of the width serves as a landmark.
        parts = {(widest[each[0]].start - stretches[0].start) * _MOST_NAMES // cycles: each for each in longest[::-1]}
        longest = list(parts.values())
    return sorted((widest[layer] for layer, _ in longest), key=lambda each: each.start)


def _spaced(wanted: np.ndarray) -> np.ndarray:
    """Places near the wanted ones, which are in order, that keep a gap between neighbours."""
    gaps = _NAME_GAP * np.arange(len(wanted))
    pushed_right = np.maximum.accumulate(wanted - gaps)
    pushed_left = np.minimum.accumulate((wanted - gaps)[::-1])[::-1]
    return ((pushed_left + pushed_right) / 2).clip(0, _LAST_NAME - gaps.max(initial=0)) + gaps
