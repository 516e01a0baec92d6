"""What the SRAM holds, by address and time."""

from collections.abc import Collection
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from npusim.results.data import ResultData
from npusim.results.records import DMA
from npusim.support.text import size_text
from npusim.views.callouts import add_callouts
from npusim.views.layer_times import is_npu_alone
from npusim.views.memories import is_in_sram
from npusim.views.plots.in_use import amounts_between, byte_unit, draw_in_use
from npusim.views.plots.names import Labels, type_text
from npusim.views.plots.occupancy import GIVEN, Tenancy, tenancies
from npusim.views.plots.parts import (
    CPU_MARKER,
    LETTERS_ACROSS,
    SMALL,
    add_key,
    by_share_of_height,
    cpu_key,
    headed_figure,
    note_figure,
)
from npusim.views.plots.scales import add_time_axis, cycle_axis
from npusim.views.plots.zoom import window_of
from npusim.views.style import BLUE, GREY, INK, ORANGE, SKY, plain, tidy

_GIVEN_COLOUR = "#BBBBBB"
_KEY = {
    "computed (odd layers)": BLUE,
    "computed (even layers)": SKY,
    "copied in by DMA": ORANGE,
    "input or constant": _GIVEN_COLOUR,
}
_MAP, _CURVE, _MARGINS = 4.1, 1.4, 1.2  # inches
_ASPECT = 0.38  # the map's height, in widths
_LEAST_LETTERS, _LINE = 14, 2.1  # the room that a name needs, in letters
_LEAST_SET_OFF = 0.015  # of the width and the height
_MOST_SHAPES = 2000  # an SVG or PDF holds more as a picture


def plot_sram(result: ResultData, *, cycles: tuple[int, int] | None = None, layer: str | None = None) -> Figure:
    start, end, caption = window_of(result, cycles, layer)
    subject = f"SRAM occupancy{caption}"
    whole_run = tenancies(result)
    held = [
        each._replace(start=max(each.start, start), end=min(each.end, end))
        for each in whole_run
        if each.start < end and each.end > start
    ]
    amounts = amounts_between(result, start, end) if result.cycles else {}
    heights = [_MAP] * bool(held) + [_CURVE] * len(amounts)
    if not heights:
        return note_figure(result, subject, "The NPU keeps nothing in SRAM.")

    figure = headed_figure(result, subject, sum(heights) + _MARGINS)
    rows = list(figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
    on_cpu = sorted({op.start for op in result.ops if not op.timed and start <= op.start <= end})
    cycle_axis(rows[-1], start, end)
    add_time_axis(rows[-1], result, "Time" if is_npu_alone(result) else "Time on the NPU alone")
    if held:
        _draw_memories(rows[0], result, held, {each.memory for each in whole_run})
        rows[0].plot(on_cpu, [1] * len(on_cpu), **CPU_MARKER, **by_share_of_height(rows[0]))
    curves = zip(rows[len(rows) - len(amounts) :], amounts.items(), strict=True)
    peaks = {axes: draw_in_use(axes, result, role, each, bool(caption)) for axes, (role, each) in curves}
    for axes in rows:
        axes.vlines(on_cpu, 0, 1, color=CPU_MARKER["color"], linewidth=0.7, linestyle=":", **by_share_of_height(axes))
        axes.yaxis.set_major_formatter("{x:,g}")
        tidy(axes)
    used = {_colour(result, each) for each in held}
    key = {label: colour for label, colour in _KEY.items() if colour in used}
    add_key(figure, key, "" if held else "The NPU keeps nothing in SRAM.", [cpu_key()] if on_cpu else [])
    for axes, peak in peaks.items():
        add_callouts(axes, [peak])
    return figure


def _draw_memories(axes: Axes, result: ResultData, held: list[Tenancy], used_by_npu: Collection[int]) -> None:
    """Those in SRAM, one above the other."""
    sizes = {index: memory.size for index, memory in enumerate(result.memories) if is_in_sram(result, memory)}
    for each in held:
        sizes[each.memory] = max(sizes[each.memory], each.high)
    bases, total = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False)), sum(sizes.values())
    held = [each._replace(low=each.low + bases[each.memory], high=each.high + bases[each.memory]) for each in held]
    unit, scale = byte_unit(total)
    axes.set(ylim=(0, total / scale), ylabel=f"Address, {unit}")
    _draw_map(axes, result, held, scale)
    _name_tenants(axes, result, held, scale)
    for memory, size in sizes.items():
        if size:
            axes.axhline((bases[memory] + size) / scale, color=GREY, linewidth=0.8, linestyle="--", clip_on=False)
            role = result.memories[memory].role
            is_the_cpus = role == "arena" and memory not in used_by_npu
            text = f"{'CPU only' if is_the_cpus else plain(role)}\n{size_text(size)}"
            place = (bases[memory] + size / 2) / total
            axes.text(1.006, place, text, transform=axes.transAxes, va="center", size=SMALL, color=GREY)


def _colour(result: ResultData, held: Tenancy) -> str:
    if held.writer == GIVEN:
        return _GIVEN_COLOUR
    op = result.ops[held.writer]
    return ORANGE if op.kind == DMA else (BLUE, SKY)[op.layer % 2]


def _draw_map(axes: Axes, result: ResultData, held: list[Tenancy], scale: int) -> None:
    corners = np.array([[(t.start, t.low), (t.end, t.low), (t.end, t.high), (t.start, t.high)] for t in held]) / (
        1,
        scale,
    )
    colours = [_colour(result, each) for each in held]
    # An outline sets a large rectangle off from its neighbours, and keeps a small one in sight.
    shares = (corners[:, 2] - corners[:, 0]) / (np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim()))
    outlines = np.where(shares.min(axis=1) >= _LEAST_SET_OFF, "white", colours).tolist()
    shapes = PolyCollection(list(corners), facecolors=colours, edgecolors=outlines, linewidths=0.4)
    shapes.set_rasterized(len(held) > _MOST_SHAPES)
    axes.add_collection(shapes, autolim=False)


def _name_tenants(axes: Axes, result: ResultData, held: list[Tenancy], scale: int) -> None:
    """Each layer's name goes in its largest rectangle that has room for one."""
    (start, end), (_, top) = axes.get_xlim(), axes.get_ylim()
    labels, named = Labels(result), set()
    for each in sorted(held, key=lambda each: (each.low - each.high) * (each.end - each.start)):
        width, height = (each.end - each.start) / (end - start), (each.high - each.low) / scale / top
        wide, high = width * LETTERS_ACROSS, height * _ASPECT * LETTERS_ACROSS
        along, across, rotation = max((wide, high, 0), (high, wide, 90))
        if each.writer == GIVEN or along < _LEAST_LETTERS or across < _LINE:
            continue
        if (layer := result.ops[each.writer].layer) not in named:
            named.add(layer)
            middle = (each.start + each.end) / 2, (each.low + each.high) / 2 / scale
            colour = "white" if _colour(result, each) == BLUE else INK
            name = labels.of(layer, int(along))
            kind = type_text(result.layers[layer].operator)
            name += f"\n{kind}" if across >= 2 * _LINE and along >= len(kind) and kind not in name else ""
            axes.text(
                *middle, name, ha="center", va="center", rotation=rotation, size=SMALL, color=colour, in_layout=False
            )
