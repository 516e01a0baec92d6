"""The layers, the lanes of the CPU and of each unit, and the use of the MAC array and the ports, over time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

from npusim.boards.system import PORTS
from npusim.hw.diagram import LANES
from npusim.results.data import ResultData
from npusim.views import activity
from npusim.views.bounds import shown_cause
from npusim.views.elapsed import Elapsed, elapsed_of
from npusim.views.layer_times import layer_times
from npusim.views.memories import cap_period, port_cap, port_speed
from npusim.views.plots import parts, scales
from npusim.views.plots.cpu_lanes import cpu_lanes_of, draw_cpu_lanes
from npusim.views.plots.layer_band import Stretch, draw_layer_band, stretches_of
from npusim.views.plots.parts import SMALL
from npusim.views.plots.zoom import elapsed_window_of
from npusim.views.style import FAINT, FONT_SIZE, GREY, INK, LANE_COLOURS, PORT_COLOURS, tidy, tint

# Time is averaged in bins, so that a picture is as true, and as small, for 5,000 operations as for 3.
_LANE_BINS, _CURVE_BINS = 640, 320
_LANE_HEIGHT = 0.76
_LEAST_DIVIDED = 1 / 250  # of the width; the lines around narrower layers would hide the lanes
_LEAST_PERIODS = 4  # of a cap; the means of fewer would hide when the transfers happen
# The rows' heights, in proportion to each other.
_BAND, _CPU_LANE = 0.42, 0.6
_NPU_ROWS = {"units": 3, "macs": 1, "sram": 1.3, "ext": 1.1}
# The figure's, in inches.
_WITH_NPU, _WITHOUT_NPU, _FOR_A_CPU_LANE = 7.4, 3.1, 0.4


def plot_timeline(result: ResultData, *, cycles: tuple[int, int] | None = None, layer: str | None = None) -> Figure:
    elapsed = elapsed_of(result)
    start, end, caption = elapsed_window_of(elapsed, cycles, layer)
    if not elapsed.end:
        return parts.note_figure(result, "timeline", "Nothing runs on the NPU, and nothing on the CPU is timed.")
    cpu_lanes = len(cpu_lanes_of(elapsed))
    heights = {"band": _BAND} | ({"cpu": _CPU_LANE * cpu_lanes} if cpu_lanes else {})
    heights |= _NPU_ROWS if result.cycles else {}
    inches = (_WITH_NPU if result.cycles else _WITHOUT_NPU) + _FOR_A_CPU_LANE * cpu_lanes
    figure = parts.headed_figure(result, f"timeline{caption}", inches)
    rows = dict(
        zip(heights, figure.subplots(len(heights), sharex=True, height_ratios=[*heights.values()]), strict=True)
    )

    stretches = stretches_of(elapsed, start, end)
    draw_layer_band(rows.pop("band"), elapsed.moved, stretches, start, end)
    for axes in rows.values():
        tidy(axes)
        axes.tick_params(bottom=False)
    if cpu_lanes:
        draw_cpu_lanes(rows["cpu"], elapsed, start, end)
        rows["cpu"].spines[["left", "bottom"]].set_visible(False)
        if result.untimed:
            _side_note(rows["cpu"], "\N{WHITE DIAMOND} untimed")
    if result.cycles:
        _draw_npu(rows, elapsed, stretches, start, end)

    *_, lowest = rows.values()
    lowest.tick_params(bottom=True)
    if elapsed.pauses:
        scales.time_axis(lowest, result, start, end)
        scales.add_npu_cycle_axis(lowest, elapsed)
    else:
        scales.cycle_axis(lowest, start, end)
        scales.add_time_axis(lowest, result)
    _add_key(figure, result, stretches)
    return figure


def _draw_npu(rows: dict[str, Axes], elapsed: Elapsed, stretches: list[Stretch], start: int, end: int) -> None:
    result = elapsed.moved
    _draw_lanes(rows["units"], result, _edges(start, end, _LANE_BINS))
    rows["units"].spines[["left", "bottom"]].set_visible(False)
    edges = _edges(start, end, _CURVE_BINS)
    _draw_macs(rows["macs"], result, edges)
    for port in PORTS:
        _draw_port(rows[port], result, port, edges, elapsed.cycle_at(end) - elapsed.cycle_at(start))
    for name in ("macs", *PORTS):
        rows[name].tick_params(axis="y", labelsize=SMALL - 1, labelcolor=GREY)

    wide = [each for each in stretches if each.end - each.start >= (end - start) * _LEAST_DIVIDED]
    borders = sorted({tick for each in wide for tick in (each.start, each.end)} - {start, end})
    for axes in (rows[name] for name in _NPU_ROWS):
        axes.vlines(borders, 0, 1, transform=axes.get_xaxis_transform(), color=INK, alpha=0.22, linewidth=0.5)


def _add_key(figure: Figure, result: ResultData, stretches: list[Stretch]) -> None:
    times = layer_times(result)
    shown = [times[each.layer] for each in stretches]
    colours = parts.cause_colours(result, [shown_cause(each.layer) for each in shown if each.layer.timed])
    parts.add_key(figure, colours | parts.kernel_colours(shown), "A layer is bound by:")


def _edges(start: int, end: int, bins: int) -> np.ndarray:
    return np.linspace(start, end, min(bins, end - start) + 1)


def _fill(axes: Axes, tops: np.ndarray, edges: np.ndarray, floor: float, colour: str) -> StepPatch:
    return parts.add_stairs(axes, tops, edges, baseline=floor, facecolor=colour, linewidth=0)


def _draw_lanes(axes: Axes, result: ResultData, edges: np.ndarray) -> None:
    titles = {name: lane.title for name, lane in LANES.items() if name in result._slices}  # a trace may lack a lane
    for row, unit in enumerate(titles):
        colour, floor = LANE_COLOURS[unit], -row - _LANE_HEIGHT / 2
        axes.axhspan(floor, floor + _LANE_HEIGHT, color=tint(FAINT), linewidth=0)
        for share, shade in ((activity.unit_held, tint(colour)), (activity.unit_busy, colour)):
            tops = floor + _LANE_HEIGHT * share(result, unit, edges).clip(max=1)
            _fill(axes, tops, edges, floor, shade).set_gid(unit)
    axes.set_yticks(-np.arange(len(titles)), titles.values())
    axes.set_ylim(0.5 - len(titles), 0.5)
    axes.tick_params(left=False)
    _side_note(axes, "solid: working\npale: stalled\ngrey: idle")


def _draw_macs(axes: Axes, result: ResultData, edges: np.ndarray) -> None:
    share = activity.mac_utilisation(result, edges)
    _fill(axes, share, edges, 0, LANE_COLOURS["mac"])
    _label_row(axes, "MAC utilisation", 0, activity.mac_peak(result) / result._array_macs)
    _side_note(axes, f"mean: {share.mean():.1%}")


def _draw_port(axes: Axes, result: ResultData, port: str, edges: np.ndarray, npu_cycles: int) -> None:
    """A port with a low cap gets a scale on which it can be seen to reach it."""
    period = cap_period(result, port)
    is_within_periods = npu_cycles < _LEAST_PERIODS * period
    measure = activity.bus_utilisation if is_within_periods else activity.port_utilisation
    reads, writes = (measure(result, port, is_write, edges) for is_write in (False, True))
    cap = port_speed(result, port) if is_within_periods else port_cap(result, port)
    top = min(1, math.ceil(20 * max(cap * 1.1, reads.max(), writes.max())) / 20)
    _fill(axes, reads, edges, 0, PORT_COLOURS[port])
    _fill(axes, -writes, edges, 0, tint(PORT_COLOURS[port], 0.55))
    _label_row(axes, activity.PORT_TITLES[port], -top if writes.any() else 0, top)
    notes = ["up: reads", "down: writes"] if writes.any() else ["reads"]
    if cap < 0.99:
        for level in (cap, -cap) if writes.any() else (cap,):
            axes.axhline(level, color=INK, linewidth=0.7, linestyle="--")
        notes.append(f"dashes: cap, {cap * 100:.3g}%")
    if is_within_periods:
        notes.append(f"cap: {port_cap(result, port) * 100:.3g}% of each\n{period:,} cycles")
    elif period:
        notes.append(f"of each {period:,} cycles")
    _side_note(axes, "\n".join(notes))


def _label_row(axes: Axes, title: str, bottom: float, top: float) -> None:
    axes.set(ylim=(bottom, top), yticks=[bottom, top])
    axes.yaxis.set_major_formatter(lambda share, _: f"{abs(share) * 100:.3g}%")
    axes.grid(axis="y", color=FAINT, linewidth=0.5)
    axes.annotate(
        title, (0, 0.5), (-7, 0), "axes fraction", "offset points", ha="right", va="center", size=FONT_SIZE, color=INK
    )


def _side_note(axes: Axes, text: str) -> None:
    axes.annotate(text, (1, 0.5), (6, 0), "axes fraction", "offset points", va="center", size=SMALL, color=GREY)
