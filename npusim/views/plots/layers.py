"""Each layer's cycles, stacked by cause, and each CPU operator's time. Both are drawn in ticks of the NPU's clock."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from npusim.results.data import ResultData
from npusim.support.text import time_text
from npusim.views.elapsed import time_unit
from npusim.views.layer_times import UNTIMED, LayerTime, costliest_first, is_npu_alone, layer_times
from npusim.views.plots import parts, scales
from npusim.views.plots.names import Labels
from npusim.views.style import CAUSE_COLOURS, FAINT, FONT_SIZE, GREY, INK, KERNEL_COLOURS, OFF_PATH_TITLE, tidy

_MOST_ROWS, _MOST_COLUMNS, _NAME_WIDTH = 30, 200, 44
_ROW, _OVERVIEW, _MARGINS = 0.2, 1.7, 1.5  # inches


class _Series(NamedTuple):
    """One colour of the bars: a cause, or a kind of kernel."""

    name: str
    colour: str
    ticks: np.ndarray  # for each layer


def plot_layers(result: ResultData) -> Figure:
    """With too many layers to name, the costliest are named, under an overview of them all."""
    times = layer_times(result)
    in_cycles = is_npu_alone(result)
    subject = "cycles by layer" if in_cycles else "time by layer"
    if not any(each.seconds for each in times):
        return parts.note_figure(result, subject, "Nothing runs on the NPU, and nothing on the CPU is timed.")
    if len(times) <= _MOST_ROWS:
        figure = parts.headed_figure(result, subject, _MARGINS + _ROW * max(len(times), 5))
        _draw_rows(figure.subplots(), result, times, in_cycles)
    else:
        figure = parts.headed_figure(result, subject, 2 * _MARGINS + _OVERVIEW + _ROW * _MOST_ROWS)
        overview, rows = figure.subplots(2, height_ratios=(_OVERVIEW, _ROW * _MOST_ROWS))
        costliest = costliest_first(times)[:_MOST_ROWS]
        _draw_overview(overview, result, times, in_cycles)
        _draw_rows(rows, result, costliest, in_cycles)
        share = f"{sum(each.share or 0 for each in costliest):.0%} of the {'cycles' if in_cycles else 'latency'}"
        overview.set_title(f"All {len(times):,} layers", loc="left", size=FONT_SIZE, color=INK)
        rows.set_title(f"The costliest {_MOST_ROWS}: {share}", loc="left", size=FONT_SIZE, color=INK)
    colours = parts.cause_colours(result, result.causes) | parts.kernel_colours(times)
    is_marked = result.cycles and any(not each.layer.timed for each in times)
    parts.add_key(figure, colours, marks=[parts.cpu_key()] if is_marked else [])
    return figure


def _series(result: ResultData, times: list[LayerTime]) -> list[_Series]:
    found = [
        _Series(cause, colour, np.array([each.layer.causes.get(cause, 0) for each in times]))
        for cause, colour in CAUSE_COLOURS.items()
        if cause in result.causes
    ]
    for kernel, colour in KERNEL_COLOURS.items():
        seconds = np.array([each.seconds if each.kernel == kernel else 0 for each in times])
        if seconds.any():
            found.append(_Series(kernel, colour, seconds * result.system.clock))
    return found


def _cost_text(timed: LayerTime, in_cycles: bool) -> str:
    if timed.seconds is None:
        return UNTIMED
    if timed.layer.timed and not timed.layer.cycles:
        return OFF_PATH_TITLE
    cost = f"{timed.layer.cycles:,}" if in_cycles else parts.with_micro_sign(time_text(timed.seconds))
    return f"{cost} ({timed.share:.1%})"


def _draw_rows(axes: Axes, result: ResultData, times: list[LayerTime], in_cycles: bool) -> None:
    rows, totals = np.arange(len(times)), np.zeros(len(times))
    for name, colour, ticks in _series(result, times):
        some = ticks > 0
        axes.barh(rows[some], ticks[some], 0.75, totals[some], color=colour, label=name)
        totals += ticks
    for row, each in enumerate(times):
        axes.text(totals[row], row, f"  {_cost_text(each, in_cycles)}", va="center", size=parts.SMALL, color=GREY)
    if result.cycles and (on_cpu := [row for row, each in enumerate(times) if not each.layer.timed]):
        axes.plot([0] * len(on_cpu), on_cpu, **parts.CPU_MARKER, clip_on=False, in_layout=False)
    labels = Labels(result)
    axes.set_yticks(rows, [labels.with_type(each.number, _NAME_WIDTH) for each in times])
    axes.set_ylim(len(times) - 0.4, -0.6)
    if in_cycles:
        scales.cycle_axis(axes, 0, totals.max() * 1.2, "NPU cycles on the critical path")
        scales.add_time_axis(axes, result)
    else:
        scales.time_axis(axes, result, 0, totals.max() * 1.25 or 1, "Time on the critical path")
        if result.cycles:
            scales.add_cycle_axis(axes, "Cycles of the NPU's clock")
    axes.grid(axis="x", color=FAINT, linewidth=0.5)
    tidy(axes)
    axes.tick_params(left=False)


def _draw_overview(axes: Axes, result: ResultData, times: list[LayerTime], in_cycles: bool) -> None:
    joined = math.ceil(len(times) / _MOST_COLUMNS)
    firsts = np.arange(0, len(times), joined)
    unit = time_unit(result, max(each.seconds or 0 for each in times) * result.system.clock)
    edges, floor = np.append(firsts, len(times)) - 0.5, np.zeros(len(firsts))
    for _, colour, ticks in _series(result, times):
        top = floor + np.add.reduceat(ticks, firsts) / (1 if in_cycles else unit.ticks)
        parts.add_stairs(axes, top, edges, baseline=floor, facecolor=colour, linewidth=0)
        floor = top
    axes.vlines(edges, 0, floor.max(), color="white", linewidth=0.6)
    grouping = f", {joined} to a bar" if joined > 1 else ""
    across, up = ("NPU layers", "NPU cycles") if in_cycles else ("Layers", f"Time, {unit.name}")
    axes.set(xlim=edges[[0, -1]], ylim=(0, floor.max() or 1), xlabel=f"{across} in order{grouping}", ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.10g}")
    tidy(axes)
    if in_cycles:
        scales.add_scale_on_right(axes, 1 / unit.ticks, f"Time, {unit.name}")
    elif result.cycles:
        scales.add_scale_on_right(axes, unit.ticks, "Cycles of the NPU's clock")
        on_cpu = [each.number for each in times if not each.layer.timed]
        # Above the bars, since a quick or an untimed operator has none to see.
        axes.plot(on_cpu, [1] * len(on_cpu), **parts.CPU_MARKER, **parts.by_share_of_height(axes))
