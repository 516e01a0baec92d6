"""The layers, each unit's lane, and the use of the MAC array and the ports, over time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

from npusim.boards.system import PORTS
from npusim.hw.diagram import LANES
from npusim.results.data import ResultData
from npusim.views import activity
from npusim.views.plots.layer_band import draw_layer_band, stretches_of
from npusim.views.plots.parts import SMALL, add_key, cause_colours, cycle_axis, headed_figure, note_figure, port_cap
from npusim.views.plots.zoom import window_of
from npusim.views.style import FAINT, FONT_SIZE, GREY, INK, LANE_COLOURS, PORT_COLOURS, tidy, tint

# Time is averaged in bins, so that a picture is as true, and as small, for 5,000 operations as for 3.
_LANE_BINS, _CURVE_BINS = 640, 320
_LANE_HEIGHT = 0.76
_LEAST_DIVIDED = 1 / 250  # of the width; the lines around narrower layers would hide the lanes


def plot_timeline(result: ResultData, *, cycles: tuple[int, int] | None = None, layer: str | None = None) -> Figure:
    start, end, caption = window_of(result, cycles, layer)
    if not result.cycles:
        return note_figure(result, "timeline", "Nothing runs on the NPU.")
    figure = headed_figure(result, f"timeline{caption}", 6.6)
    band, lanes, macs, *ports = figure.subplots(3 + len(PORTS), sharex=True, height_ratios=(0.42, 3, 1, 1.3, 1.1))
    stretches = stretches_of(result, start, end)
    draw_layer_band(band, result, stretches, start, end)
    _draw_lanes(lanes, result, _edges(start, end, _LANE_BINS))
    edges = _edges(start, end, _CURVE_BINS)
    _draw_macs(macs, result, edges)
    for axes, port in zip(ports, PORTS, strict=True):
        _draw_port(axes, result, port, edges)

    wide = [each for each in stretches if each.end - each.start >= (end - start) * _LEAST_DIVIDED]
    borders = sorted({cycle for each in wide for cycle in (each.start, each.end)} - {start, end})
    for axes in (lanes, macs, *ports):
        tidy(axes)
        axes.vlines(borders, 0, 1, transform=axes.get_xaxis_transform(), color=INK, alpha=0.22, linewidth=0.5)
        axes.tick_params(bottom=axes is ports[-1])
    for axes in (macs, *ports):
        axes.tick_params(axis="y", labelsize=SMALL - 1, labelcolor=GREY)
    lanes.spines[["left", "bottom"]].set_visible(False)
    cycle_axis(ports[-1], start, end)
    add_key(figure, cause_colours(result.layers[each.layer].bound for each in stretches), "A layer is bound by:")
    return figure


def _edges(start: int, end: int, bins: int) -> np.ndarray:
    return np.linspace(start, end, min(bins, end - start) + 1)


def _fill(axes: Axes, tops: np.ndarray, edges: np.ndarray, floor: float, colour: str) -> StepPatch:
    """As `Axes.stairs` draws it, without the slow search for limits that every row sets anyway."""
    patch = StepPatch(tops, edges, baseline=floor, fill=True, facecolor=colour, linewidth=0)
    axes.add_artist(patch)
    return patch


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


def _draw_share(axes: Axes, share: np.ndarray, edges: np.ndarray, colour: str) -> None:
    _fill(axes, share.clip(-1, 1), edges, 0, colour)


def _draw_macs(axes: Axes, result: ResultData, edges: np.ndarray) -> None:
    share = activity.mac_utilisation(result, edges)
    _draw_share(axes, share, edges, LANE_COLOURS["mac"])
    _label_row(axes, "MAC utilisation", 0, 1)
    _side_note(axes, f"mean: {share.mean():.1%}")


def _draw_port(axes: Axes, result: ResultData, port: str, edges: np.ndarray) -> None:
    """A port with a low cap gets a scale on which it can be seen to reach it."""
    reads, writes = (activity.port_utilisation(result, port, is_write, edges) for is_write in (False, True))
    cap = port_cap(result, port)
    top = min(1, math.ceil(20 * max(cap * 1.1, reads.max(), writes.max())) / 20)
    _draw_share(axes, reads, edges, PORT_COLOURS[port])
    _draw_share(axes, -writes, edges, tint(PORT_COLOURS[port], 0.55))
    _label_row(axes, activity.PORT_TITLES[port], -top if writes.any() else 0, top)
    notes = ["up: reads", "down: writes"] if writes.any() else ["reads"]
    if cap < 0.99:
        axes.axhline(cap, color=INK, linewidth=0.7, linestyle="--")
        notes.append(f"dashes: nominal\ncap, {cap * 100:.3g}%")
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
