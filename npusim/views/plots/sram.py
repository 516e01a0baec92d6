"""What the SRAM holds, by address and time."""

from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from npusim.results.data import ResultData
from npusim.results.records import DMA
from npusim.support.text import size_text
from npusim.views.memories import is_in_sram
from npusim.views.plots.names import Labels
from npusim.views.plots.occupancy import GIVEN, Tenancy, bytes_in_use, tenancies
from npusim.views.plots.parts import LETTERS_ACROSS, SMALL, add_key, cycle_axis, headed_figure, note_figure
from npusim.views.plots.zoom import window_of
from npusim.views.style import BLUE, FAINT, FONT_SIZE, GREEN, GREY, INK, ORANGE, SKY, plain, tidy, tint

_GIVEN_COLOUR = "#BBBBBB"
_KEY = {
    "computed (odd layers)": BLUE,
    "computed (even layers)": SKY,
    "copied in by DMA": ORANGE,
    "input or constant": _GIVEN_COLOUR,
}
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
    if not held:
        return note_figure(result, subject, "The NPU keeps nothing in SRAM.")
    sizes = {index: memory.size for index, memory in enumerate(result.memories) if is_in_sram(result, memory)}
    for each in held:
        sizes[each.memory] = max(sizes[each.memory], each.high)
    bases, total = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False)), sum(sizes.values())
    held = [each._replace(low=each.low + bases[each.memory], high=each.high + bases[each.memory]) for each in held]
    unit, scale = ("KiB", 1024) if total >= 4096 else ("bytes", 1)

    figure = headed_figure(result, subject, 6)
    chart, amount = figure.subplots(2, sharex=True, height_ratios=(3.4, 1))
    chart.set(xlim=(start, end), ylim=(0, total / scale), ylabel=f"Address, {unit}")
    _draw_map(chart, result, held, scale)
    _name_tenants(chart, result, held, scale)
    for memory, size in sizes.items():
        if size:
            chart.axhline((bases[memory] + size) / scale, color=GREY, linewidth=0.8, linestyle="--", clip_on=False)
            role = result.memories[memory].role
            is_the_cpus = role == "arena" and all(each.memory != memory for each in whole_run)
            text = f"{'CPU only' if is_the_cpus else plain(role)}\n{size_text(size)}"
            place = (bases[memory] + size / 2) / total
            chart.text(1.006, place, text, transform=chart.transAxes, va="center", size=SMALL, color=GREY)
    _draw_amount(amount, held, scale)
    amount.set(ylim=(0, total / scale), ylabel=f"In use, {unit}")
    cycle_axis(amount, start, end)
    for axes in (chart, amount):
        axes.yaxis.set_major_formatter("{x:,g}")
        tidy(axes)
    used = {_colour(result, each) for each in held}
    add_key(figure, {label: colour for label, colour in _KEY.items() if colour in used})
    return figure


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
            axes.text(
                *middle, name, ha="center", va="center", rotation=rotation, size=SMALL, color=colour, in_layout=False
            )


def _draw_amount(axes: Axes, held: list[Tenancy], scale: int) -> None:
    cycles, amounts = bytes_in_use(held)
    axes.stairs(amounts[:-1] / scale, cycles, fill=True, facecolor=tint(GREEN), edgecolor=GREEN, linewidth=0.8)
    peak = amounts.argmax()
    axes.plot(cycles[peak], amounts[peak] / scale, "o", color=INK, markersize=4, clip_on=False, in_layout=False)
    text = f"Peak: {size_text(amounts[peak])} at cycle {cycles[peak]:,}"
    axes.set_title(text, loc="left", size=FONT_SIZE, color=INK)
    axes.grid(axis="y", color=FAINT, linewidth=0.5)
