"""The timeline of the HTML report, which Plotly draws."""

import html
from collections import defaultdict

import numpy as np
import plotly.graph_objects as go

from npusim.hw.diagram import CAUSES, cause_title
from npusim.results.data import ResultData
from npusim.support.text import shorten
from npusim.views import activity
from npusim.views.perfetto import Turn, tracks
from npusim.views.plots.parts import port_cap
from npusim.views.style import CAUSE_COLOURS, PORT_COLOURS

_HIDDEN = "off the critical path"
_HIDDEN_COLOUR = "#d5d9df"
_MOST_OUTLINED = 150  # operations; with more, the outlines would hide the bars
_THINNEST, _THICKEST = 0.1, 0.8  # of a lane
_LABEL_WIDTH = 20
_LEAST_LABELLED = 0.005  # of the run; the browser measures every label, shown or not, each time that it draws
_CURVE_BINS = 1000
_LANE_PIXELS, _CURVE_PIXELS, _GAP_PIXELS = 32, 48, 18
_MARGINS = {"l": 110, "r": 45, "t": 55, "b": 45}
_CONFIG = {
    "displaylogo": False,
    "responsive": True,
    "typesetMath": False,
    "modeBarButtons": [["zoom2d", "pan2d", "zoomOut2d", "resetScale2d"]],
}


def timeline_html(result: ResultData) -> str:
    """A <div> that holds Plotly's script too. Each bar has the colour of what its operation mostly waited for."""
    lanes = {title: turns for title, turns in tracks(result).items() if result.ops[turns[0].op].timed}
    by_cause: dict[str, list[tuple[str, Turn]]] = defaultdict(list)
    for lane, turns in lanes.items():
        for turn in turns:
            causes = result.ops[turn.op].causes
            by_cause[max(causes, key=causes.__getitem__, default=_HIDDEN)].append((lane, turn))
    figure = go.Figure([_bars(result, cause, by_cause[cause]) for cause in (*CAUSES, _HIDDEN) if cause in by_cause])
    height = _add_curves(figure, result, _LANE_PIXELS * len(lanes))
    figure.update_layout(
        template="none",
        barmode="overlay",
        height=height + _MARGINS["t"] + _MARGINS["b"],
        margin=_MARGINS,
        font={"family": "system-ui, sans-serif", "size": 12},
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        uniformtext={"minsize": 11, "mode": "hide"},
        hovermode="closest",
        hoverlabel={"align": "left", "bgcolor": "white"},
        xaxis={"title": "NPU cycles", "range": [0, result.cycles], "zeroline": False, "tickformat": ",d"},
        yaxis={"categoryorder": "array", "categoryarray": list(lanes)[::-1], "fixedrange": True, "ticksuffix": " "},
    )
    return figure.to_html(config=_CONFIG, include_plotlyjs=True, full_html=False, div_id="timeline")


def _add_curves(figure: go.Figure, result: ResultData, lane_pixels: int) -> int:
    """Rows of utilisation under the lanes, on the same axis of time. Returns the height of it all."""
    edges = np.linspace(0, result.cycles, min(_CURVE_BINS, result.cycles) + 1)
    curves = {"MAC utilisation": (activity.mac_utilisation(result, edges), CAUSE_COLOURS["mac"])}
    for port, title in activity.PORT_TITLES.items():
        sides = [activity.port_utilisation(result, port, is_write, edges) for is_write in (False, True)]
        curves[title] = np.maximum(*sides) / port_cap(result, port), PORT_COLOURS[port]
    pitch = _CURVE_PIXELS + _GAP_PIXELS
    height = lane_pixels + pitch * len(curves)
    for row, (title, (shares, colour)) in enumerate(reversed(curves.items())):
        number, bottom, top = row + 2, row * pitch / height, (row * pitch + _CURVE_PIXELS) / height
        figure.add_scatter(
            x=edges.round(),
            y=np.append(shares, shares[-1]).clip(max=1).astype(np.float32),
            yaxis=f"y{number}",
            mode="lines",
            line={"shape": "hv", "width": 1, "color": colour},
            fill="tozeroy",
            showlegend=False,
            hovertemplate=f"{title}: %{{y:.1%}}<extra></extra>",
        )
        scale = {"range": [0, 1.02], "tickvals": [0, 1], "tickformat": ".0%", "side": "right", "zeroline": False}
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


def _bars(result: ResultData, cause: str, placed: list[tuple[str, Turn]]) -> go.Bar:
    return go.Bar(
        name=cause_title(cause),
        orientation="h",
        y=[lane for lane, _ in placed],
        base=[turn.start for _, turn in placed],
        x=[turn.end - turn.start for _, turn in placed],
        width=[_thickness(turn) for _, turn in placed],
        hovertext=[_hover(result, turn) for _, turn in placed],
        hoverinfo="text",
        text=[_label(result, turn) for _, turn in placed],
        textposition="inside",
        textangle=0,
        insidetextanchor="middle",
        textfont={"size": 11},
        marker={
            "color": CAUSE_COLOURS.get(cause, _HIDDEN_COLOUR),
            "line": {"color": "white", "width": 0.6 if len(result.ops) <= _MOST_OUTLINED else 0},
        },
    )


def _thickness(turn: Turn) -> float:
    busy = 1 if turn.busy is None else min(1, turn.busy / max(1, turn.end - turn.start))
    return round(max(_THINNEST, _THICKEST * busy), 2)


def _label(result: ResultData, turn: Turn) -> str:
    """Plotly hides it until the bar is wide enough. The units' lanes go without."""
    name = result.layers[result.ops[turn.op].layer].name
    is_labelled = turn.busy is None and turn.end - turn.start >= _LEAST_LABELLED * result.cycles
    return html.escape(shorten(name, _LABEL_WIDTH), quote=False) if is_labelled else ""


def _hover(result: ResultData, turn: Turn) -> str:
    """Plotly reads some HTML tags in its text, so names are escaped."""
    op = result.ops[turn.op]
    layer = result.layers[op.layer]
    name = shorten(layer.name, 70) + op.name.removeprefix(layer.name)
    busy = "" if turn.busy is None else f", busy for {turn.busy:,}"
    causes = sorted(op.causes.items(), key=lambda item: -item[1])[:3]
    lines = [
        f"Layer {op.layer}, {layer.operator} {'x'.join(map(str, op.output_shape))}",
        f"{turn.end - turn.start:,} cycles from {turn.start:,}{busy}",
        *(f"{cause_title(cause)}: {cycles:,} on the critical path" for cause, cycles in causes),
    ]
    return "<br>".join(
        [f"<b>{html.escape(name, quote=False)}</b>", *(html.escape(line, quote=False) for line in lines)]
    )
