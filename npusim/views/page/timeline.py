"""The timeline of the HTML report, which Plotly draws."""

import html
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from npusim.results.data import ResultData
from npusim.support.text import printable, shorten, time_text
from npusim.views import activity
from npusim.views.elapsed import CPU_LANE, HOST_LANE, Elapsed, TimeUnit, time_unit
from npusim.views.layer_times import UNTIMED
from npusim.views.memories import port_cap, title_in
from npusim.views.page.colouring import HOST, ON_CPU, Key, bound_key, keys_in
from npusim.views.perfetto import Turn, all_tracks
from npusim.views.stretches import STRETCH_LANE
from npusim.views.style import CAUSE_COLOURS, GREY, INK, PORT_COLOURS

_CYCLES = TimeUnit("NPU cycles", 1)
_MOST_OUTLINED = 150  # operations; with more, the outlines would hide the bars
_THINNEST, _THICKEST = 0.1, 0.8  # of a lane
_LABEL_WIDTH = 20
_LEAST_LABELLED = 0.005  # of the run; the browser measures every label, shown or not, each time that it draws
_CURVE_BINS = 1000
_LANE_PIXELS, _CURVE_PIXELS, _GAP_PIXELS = 32, 48, 18
_MARGINS = {"l": 110, "r": 45, "t": 8, "b": 45}
_CONFIG = {
    "displayModeBar": False,  # the page has buttons that a finger and a keyboard can use
    "doubleClick": False,  # and handles this itself
    "responsive": True,
    "showTips": False,
    "typesetMath": False,
}
_CLEAR = "rgba(0,0,0,0)"  # the page's theme shows through
_DIMMED = {"marker": {"opacity": 0.2}, "textfont": {"color": GREY}}  # the other layers, while one is picked


class Span(NamedTuple):
    """From a layer's first work to its last, in the unit of the timeline's axis."""

    start: float
    end: float


class Timeline(NamedTuple):
    html: str  # a <div> that holds Plotly's script too
    legend: list[Key]
    spans: list[Span]  # for each layer


class _Bar(NamedTuple):
    lane: str
    turn: Turn


def timeline_of(result: ResultData, elapsed: Elapsed) -> Timeline:
    """Each bar has the colour of what its operation mostly waited for, and carries the number of its layer."""
    unit = time_unit(result, elapsed.end) if elapsed.pauses else _CYCLES
    lanes = all_tracks(elapsed)
    groups: dict[Key, list[_Bar]] = defaultdict(list)
    for bar in (_Bar(lane, turn) for lane, turns in lanes.items() for turn in turns):
        groups[_key_of(result, bar)].append(bar)
    legend = [key for key in keys_in(result) if key in groups]
    figure = go.Figure()
    for key in legend:
        draw = _untimed_marks if key.term == UNTIMED else _bars
        figure.add_trace(draw(elapsed, unit, key, groups[key]))
    titles = list(lanes)
    if result._stretches:
        figure.add_trace(_inferences(result))
        titles.insert(0, STRETCH_LANE)
    height = _LANE_PIXELS * len(titles)
    if result.cycles:
        height = _add_curves(figure, elapsed, unit, height)
    scale = {"title": unit.name, "tickformat": ",d"} if unit is _CYCLES else {"title": f"Time, {unit.name}"}
    figure.update_layout(
        template="none",
        barmode="overlay",
        height=height + _MARGINS["t"] + _MARGINS["b"],
        margin=_MARGINS,
        font={"family": "system-ui, sans-serif", "size": 12},
        paper_bgcolor=_CLEAR,
        plot_bgcolor=_CLEAR,
        showlegend=False,  # the page has one that explains itself
        uniformtext={"minsize": 11, "mode": "hide"},
        hovermode="closest",
        hoverlabel={"align": "left", "bgcolor": "white"},
        xaxis={"range": [0, elapsed.end / unit.ticks], "zeroline": False, **scale},
        yaxis={"categoryorder": "array", "categoryarray": titles[::-1], "fixedrange": True, "ticksuffix": " "},
    )
    drawing = figure.to_html(config=_CONFIG, include_plotlyjs=True, full_html=False, div_id="timeline")
    spans = [Span(layer.start / unit.ticks, layer.end / unit.ticks) for layer in elapsed.moved.layers]
    return Timeline(drawing, legend, spans)


def _key_of(result: ResultData, bar: _Bar) -> Key:
    op = result.ops[bar.turn.op]
    if bar.lane == HOST_LANE:
        return HOST
    if bar.lane == CPU_LANE:
        return ON_CPU[UNTIMED if op.cpu_seconds is None else op.mode]
    return bound_key(result, op)


def _layers_of(elapsed: Elapsed, bars: list[_Bar]) -> list[int | None]:
    """The host's time belongs to no layer."""
    return [None if lane == HOST_LANE else elapsed.moved.ops[turn.op].layer for lane, turn in bars]


def _add_curves(figure: go.Figure, elapsed: Elapsed, unit: TimeUnit, lane_pixels: int) -> int:
    """Rows of utilisation under the lanes, on the same axis of time. Returns the height of it all."""
    result = elapsed.moved
    edges = np.linspace(0, elapsed.end, min(_CURVE_BINS, elapsed.end) + 1)
    curves = {"MAC use": (activity.mac_utilisation(result, edges), CAUSE_COLOURS["mac"])}
    for port, title in activity.PORT_TITLES.items():
        sides = [activity.port_utilisation(result, port, is_write, edges) for is_write in (False, True)]
        curves[title] = np.maximum(*sides) / port_cap(result, port), PORT_COLOURS[port]
    pitch = _CURVE_PIXELS + _GAP_PIXELS
    height = lane_pixels + pitch * len(curves)
    for row, (title, (shares, colour)) in enumerate(reversed(curves.items())):
        number, bottom, top = row + 2, row * pitch / height, (row * pitch + _CURVE_PIXELS) / height
        figure.add_scatter(
            x=edges.round() / unit.ticks,
            y=np.append(shares, shares[-1]).astype(np.float32),
            yaxis=f"y{number}",
            mode="lines",
            line={"shape": "hv", "width": 1, "color": colour},
            fill="tozeroy",
            hovertemplate=f"{title}: %{{y:.1%}}<extra></extra>",
        )
        most = max(1, shares.max())  # a U85 gets through sparse weights at twice its rate
        scale = {"range": [0, 1.02 * most], "tickvals": [0, 1], "tickformat": ".0%", "side": "right", "zeroline": False}
        figure.update_layout({f"yaxis{number}": {"domain": [bottom, top], "anchor": "x", "fixedrange": True, **scale}})
        figure.add_annotation(
            text=f"{title} ",
            x=0,
            y=(bottom + top) / 2,
            xref="paper",
            yref="paper",
            xanchor="right",
            yanchor="middle",
            showarrow=False,
        )
    figure.update_layout(xaxis={"anchor": "y2"}, yaxis={"domain": [1 - lane_pixels / height, 1]})
    return height


def _bars(elapsed: Elapsed, unit: TimeUnit, key: Key, bars: list[_Bar]) -> go.Bar:
    return go.Bar(
        name=key.title,
        customdata=_layers_of(elapsed, bars),
        unselected=_DIMMED,
        orientation="h",
        y=[lane for lane, _ in bars],
        base=[turn.start / unit.ticks for _, turn in bars],
        x=[(turn.end - turn.start) / unit.ticks for _, turn in bars],
        width=[_thickness(turn) for _, turn in bars],
        hovertext=[_hover(elapsed, bar) for bar in bars],
        hoverinfo="text",
        text=[_label(elapsed, bar) for bar in bars],
        textposition="inside",
        textangle=0,
        insidetextanchor="middle",
        textfont={"size": 11},
        marker={
            "color": key.colour,
            "line": {"color": "white", "width": 0.6 if len(elapsed.moved.ops) <= _MOST_OUTLINED else 0},
        },
    )


def _inferences(result: ResultData) -> go.Bar:
    """Those of a firmware's run, which has no pauses, and so is drawn in cycles."""
    inferences = [stretch for stretch in result._stretches if stretch.streams]
    names = [html.escape(printable(each.name), quote=False) for each in inferences]
    return go.Bar(
        orientation="h",
        y=[STRETCH_LANE] * len(inferences),
        base=[each.start for each in inferences],
        x=[each.end - each.start for each in inferences],
        width=_THICKEST,
        text=names,
        hovertext=[
            f"<b>{name}</b><br>{each.end - each.start:,} cycles" for name, each in zip(names, inferences, strict=True)
        ],
        hoverinfo="text",
        textposition="inside",
        textangle=0,
        insidetextanchor="middle",
        textfont={"size": 11},
        marker={"color": INK, "line": {"color": "white", "width": 1}},
    )


def _untimed_marks(elapsed: Elapsed, unit: TimeUnit, key: Key, bars: list[_Bar]) -> go.Scatter:
    return go.Scatter(
        name=key.title,
        customdata=_layers_of(elapsed, bars),
        unselected=_DIMMED,
        mode="markers",
        x=[turn.start / unit.ticks for _, turn in bars],
        y=[lane for lane, _ in bars],
        hovertext=[_hover(elapsed, bar) for bar in bars],
        hoverinfo="text",
        marker={"symbol": "diamond", "size": 9, "color": key.colour, "line": {"color": INK, "width": 1}},
        cliponaxis=False,
    )


def _thickness(turn: Turn) -> float:
    busy = 1 if turn.busy is None else min(1, turn.busy / max(1, turn.end - turn.start))
    return round(max(_THINNEST, _THICKEST * busy), 2)


def _label(elapsed: Elapsed, bar: _Bar) -> str:
    """Plotly hides it until the bar is wide enough. The lanes of the units and the host go without."""
    result, turn = elapsed.moved, bar.turn
    is_whole = turn.busy is None and bar.lane != HOST_LANE
    if not is_whole or turn.end - turn.start < _LEAST_LABELLED * elapsed.end:
        return ""
    return html.escape(shorten(result.layers[result.ops[turn.op].layer].name, _LABEL_WIDTH), quote=False)


def _hover(elapsed: Elapsed, bar: _Bar) -> str:
    """Plotly reads some HTML tags in its text, so names are escaped."""
    name, *details = (html.escape(line, quote=False) for line in _described(elapsed, bar))
    return "<br>".join([f"<b>{name}</b>", *details])


def _described(elapsed: Elapsed, bar: _Bar) -> list[str]:
    turn = bar.turn
    op = elapsed.moved.ops[turn.op]
    if bar.lane == HOST_LANE:
        return ["The driver", f"{time_text(op.host_seconds)} around this run of a stream"]
    layer = elapsed.moved.layers[op.layer]
    heading = [
        shorten(layer.name, 70) + op.name.removeprefix(layer.name),
        f"Layer {op.layer}, {layer.operator} {'x'.join(map(str, op.output_shape))}",
    ]
    if bar.lane == CPU_LANE:
        cost = UNTIMED if op.cpu_seconds is None else f"{time_text(op.cpu_seconds)}, {op.mode} kernel"
        return [*heading, f"On the CPU: {cost}"]
    busy = "" if turn.busy is None else f", busy for {turn.busy:,}"
    causes = sorted(op.causes.items(), key=lambda item: -item[1])[:3]
    return [
        *heading,
        f"{turn.end - turn.start:,} cycles from {turn.start - elapsed.delays[turn.op]:,}{busy}",
        *(f"{title_in(elapsed.moved, cause)}: {cycles:,} on the critical path" for cause, cycles in causes),
    ]
