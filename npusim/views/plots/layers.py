"""Each layer's cycles, stacked by cause."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from npusim.results.data import ResultData
from npusim.views.plots.names import Labels
from npusim.views.plots.parts import SMALL, add_key, cause_colours, cycle_axis, headed_figure, note_figure
from npusim.views.style import CAUSE_COLOURS, FAINT, FONT_SIZE, GREY, INK, tidy

_MOST_ROWS, _MOST_COLUMNS, _NAME_WIDTH = 30, 200, 48
_ROW, _OVERVIEW, _MARGINS = 0.2, 1.7, 1.2  # inches


def plot_layers(result: ResultData) -> Figure:
    """With too many layers to name, the costliest are named, under an overview of them all."""
    timed = [index for index, layer in enumerate(result.layers) if layer.timed]
    if not result.cycles:
        return note_figure(result, "cycles by layer", "Nothing runs on the NPU.")
    if len(timed) <= _MOST_ROWS:
        figure = headed_figure(result, "cycles by layer", _MARGINS + _ROW * max(len(timed), 5))
        _draw_rows(figure.subplots(), result, timed)
    else:
        figure = headed_figure(result, "cycles by layer", 2 * _MARGINS + _OVERVIEW + _ROW * _MOST_ROWS)
        overview, rows = figure.subplots(2, height_ratios=(_OVERVIEW, _ROW * _MOST_ROWS))
        costliest = sorted(timed, key=lambda index: -result.layers[index].cycles)[:_MOST_ROWS]
        _draw_overview(overview, result, timed)
        _draw_rows(rows, result, costliest)
        share = sum(result.layers[index].cycles for index in costliest) / result.cycles
        overview.set_title(f"All {len(timed):,} layers", loc="left", size=FONT_SIZE, color=INK)
        rows.set_title(f"The costliest {_MOST_ROWS}: {share:.0%} of the cycles", loc="left", size=FONT_SIZE, color=INK)
    add_key(figure, cause_colours(result.causes))
    return figure


def _by_cause(result: ResultData, layers: list[int]) -> dict[str, np.ndarray]:
    causes = (cause for cause in CAUSE_COLOURS if cause in result.causes)
    return {cause: np.array([result.layers[index].causes.get(cause, 0) for index in layers]) for cause in causes}


def _draw_rows(axes: Axes, result: ResultData, layers: list[int]) -> None:
    rows, totals = np.arange(len(layers)), np.zeros(len(layers), int)
    for cause, cycles in _by_cause(result, layers).items():
        some = cycles > 0
        axes.barh(rows[some], cycles[some], 0.75, totals[some], color=CAUSE_COLOURS[cause], label=cause)
        totals += cycles
    for row, total in enumerate(totals):
        text = f"  {total:,} ({total / result.cycles:.1%})"
        axes.text(total, row, text, va="center", size=SMALL, color=GREY)
    labels = Labels(result)
    axes.set_yticks(rows, [labels.of(index, _NAME_WIDTH) for index in layers])
    axes.set_ylim(len(layers) - 0.4, -0.6)
    cycle_axis(axes, 0, totals.max() * 1.17, "NPU cycles on the critical path")
    axes.grid(axis="x", color=FAINT, linewidth=0.5)
    tidy(axes)
    axes.tick_params(left=False)


def _draw_overview(axes: Axes, result: ResultData, layers: list[int]) -> None:
    joined = math.ceil(len(layers) / _MOST_COLUMNS)
    firsts = np.arange(0, len(layers), joined)
    edges, floor = np.append(firsts, len(layers)) - 0.5, np.zeros(len(firsts))
    for cause, cycles in _by_cause(result, layers).items():
        top = floor + np.add.reduceat(cycles, firsts)
        axes.stairs(top, edges, baseline=floor, fill=True, color=CAUSE_COLOURS[cause], linewidth=0)
        floor = top
    axes.vlines(edges, 0, floor.max(), color="white", linewidth=0.6)
    grouping = f", {joined} to a bar" if joined > 1 else ""
    axes.set(xlim=edges[[0, -1]], ylim=(0, floor.max()), xlabel=f"NPU layers in order{grouping}", ylabel="NPU cycles")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    tidy(axes)
