"""Latency against the keys of a sweep, in a form that suits them."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from npusim.explore.sweeps.keys import Value, is_numeric
from npusim.explore.sweeps.plots.parts import (
    LATENCY,
    MOST_LINES,
    WITH_RANGE,
    draw_dots,
    finished,
    latency_scale,
    look_of,
    milliseconds,
    new_panels,
    text_of,
)
from npusim.explore.sweeps.rows import Row, by_model, grouped
from npusim.views import style
from npusim.views.style import FONT_SIZE, plain

_MOST_SPLITS = 8
_MOST_TICKS = 10
_SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
_SPREAD = 0.6  # of the room for a name on the x axis, over which its marks lie
_BACKING = {"color": "white", "pad": 1}  # which keeps a limit's line out of the text


Values = dict[str, list[Value]]


def sweep_figure(rows: Sequence[Row], varied: Sequence[str], most_seconds: float | None = None) -> Figure:
    values: Values = {key: list(dict.fromkeys(row[key] for row in rows)) for key in varied}
    values = {key: sorted(each) if is_numeric(key) else each for key, each in values.items() if len(each) > 1}
    # The longest run of numbers goes along the x axis.
    keys = sorted(values, key=lambda key: (not is_numeric(key), -len(values[key])))
    models = by_model(rows)
    if not models:
        return finished(new_panels(0)[0], rows, [])
    if not keys:
        figure, [axes] = new_panels(1, len(models))
        _bars(axes, [own[0] for own in models.values()], "model")
        return finished(figure, rows, _limit_line(axes, most_seconds, is_bars=True))
    sizes = [len(values[key]) for key in keys]
    if len(keys) > 3 or (len(keys) == 3 and min(sizes[1:]) > _MOST_SPLITS):
        return _effects(rows, values)
    if len(keys) == 3 and sizes[2] > sizes[1]:
        keys[1:] = keys[2], keys[1]
    groups = [
        (plain(model, 44) + (f"\n{keys[2]} = {text_of(keys[2], value)}" if keys[2:] else ""), part)
        for model, own in models.items()
        for value, part in grouped(own, keys[2] if keys[2:] else "model").items()
    ]
    is_bars = len(keys) == 1 and not is_numeric(keys[0])
    figure, panels = new_panels(len(groups), sizes[0] if is_bars else 0)
    handles: list[Line2D] = []
    limit: list[Line2D] = []
    for axes, (title, part) in zip(panels, groups, strict=False):
        axes.set_title(title, fontsize=FONT_SIZE)
        if is_bars:
            _bars(axes, part, keys[0])
            limit = _limit_line(axes, most_seconds, is_bars=True) or limit
        elif keys[1:] and len(values[keys[1]]) > MOST_LINES:
            _heat_map(figure, axes, part, keys[0], keys[1], values)
        else:
            handles = _lines(axes, part, keys[:2], values)
            latency_scale(axes, models[part[0]["model"]], with_ranges=not is_numeric(keys[0]))
            limit = _limit_line(axes, most_seconds, is_bars=False) or limit
    return finished(figure, rows, [*handles, *limit], keys[1] if handles else "", len(groups))


def _limit_line(axes: Axes, most_seconds: float | None, is_bars: bool) -> list[Line2D]:
    """Keeps the axes' scales, so a limit that is far away is not drawn. Returns what the legend should show."""
    low, high = axes.get_xlim() if is_bars else axes.get_ylim()
    if most_seconds is None or not low < 1e3 * most_seconds < high:
        return []
    draw = axes.axvline if is_bars else axes.axhline
    return [draw(1e3 * most_seconds, color=style.VERMILION, linestyle="--", linewidth=1.2, label="limit")]


def _effects(rows: Sequence[Row], values: Values) -> Figure:
    """With too many keys to show at once, each gets a panel in which the others are the spread."""
    groups = [(model, own, key) for model, own in by_model(rows).items() for key in values]
    figure, panels = new_panels(len(groups))
    for axes, (model, own, key) in zip(panels, groups, strict=False):
        axes.set_title(plain(model, 44), fontsize=FONT_SIZE)
        places, parts = _x_axis(axes, key, values[key]), grouped(own, key)
        draw_dots(axes, [places[row[key]] for row in own], own, look_of(0), s=16, alpha=0.5)
        medians = [statistics.median(milliseconds(parts[value])) if value in parts else math.nan for value in places]
        axes.plot(list(places.values()), medians, "_-" if is_numeric(key) else "_", color=style.VERMILION, ms=18, mew=2)
        latency_scale(axes, own)
    handles = [Line2D([], [], label="median over\nthe other keys", color=style.VERMILION)]
    return finished(figure, rows, handles, "", len(groups))


def _lines(axes: Axes, rows: Sequence[Row], keys: Sequence[str], values: Values) -> list[Line2D]:
    x, places = keys[0], _x_axis(axes, keys[0], values[keys[0]])
    by = keys[1] if keys[1:] else "model"
    parts, handles = grouped(rows, by), []
    series = values.get(by, list(parts))
    for n, value in enumerate(series):
        part, look = parts.get(value, []), look_of(n)
        if is_numeric(x):  # with a gap where a point failed
            found = dict(zip((row[x] for row in part), milliseconds(part), strict=True))
            axes.plot(list(places), [found.get(each, math.nan) for each in places], color=look["color"], linewidth=1.3)
            across = [places[row[x]] for row in part]
        else:  # side by side, so that the ranges do not hide each other
            across = [places[row[x]] + _SPREAD * ((n + 0.5) / len(series) - 0.5) for row in part]
            axes.vlines(
                across,
                milliseconds(part, "latency_low"),
                milliseconds(part, "latency_high"),
                color=look["color"],
                linewidth=1,
            )
        draw_dots(axes, across, part, look, s=28 if len(places) <= 30 else 6)
        handles.append(Line2D([], [], label=text_of(by, value), linestyle="-" if is_numeric(x) else "", **look))
    return handles if keys[1:] else []


def _bars(axes: Axes, rows: Sequence[Row], key: str) -> None:
    fills = ["white" if row["hypothetical"] else style.SKY if row["fits"] else style.FAINT for row in rows]
    axes.barh(range(len(rows)), milliseconds(rows), 0.7, color=fills, edgecolor=style.BLUE)
    highs = milliseconds(rows, "latency_high")
    axes.hlines(range(len(rows)), milliseconds(rows, "latency_low"), highs, color=style.INK, linewidth=1.2)
    for place, (row, high) in enumerate(zip(rows, highs, strict=True)):
        text = f"{'at least ' * bool(row['untimed_operators'])}{1e3 * row['latency']:.4g}"
        text += "" if row["fits"] else ", does not fit"
        axes.annotate(
            text, (high, place), (4, 0), textcoords="offset points", va="center", fontsize=FONT_SIZE, bbox=_BACKING
        )
    axes.set_yticks(range(len(rows)), [text_of(key, row[key]) for row in rows])
    axes.set(xlabel=WITH_RANGE, ylabel=key)
    axes.margins(x=0.15)
    axes.invert_yaxis()


def _heat_map(figure: Figure, axes: Axes, rows: Sequence[Row], x: str, y: str, values: Values) -> None:
    cells = np.full((len(values[y]), len(values[x])), math.nan)
    across, up = ({value: n for n, value in enumerate(values[key])} for key in (x, y))
    for row, ms in zip(rows, milliseconds(rows), strict=True):
        cells[up[row[y]], across[row[x]]] = ms
    image = axes.imshow(cells, "cividis", origin="lower", aspect="auto", interpolation="nearest")
    style.tidy(figure.colorbar(image, ax=axes, label=LATENCY).ax)
    for axis, key in ((axes.xaxis, x), (axes.yaxis, y)):
        every = math.ceil(len(values[key]) / _MOST_TICKS)
        axis.set_ticks(range(0, len(values[key]), every), [text_of(key, value) for value in values[key][::every]])
        axis.set_label_text(key)
    unreal = [row for row in rows if row["hypothetical"]]
    at = [across[row[x]] for row in unreal], [up[row[y]] for row in unreal]
    axes.scatter(*at, s=8, facecolors="white", edgecolors=style.GREY, linewidths=0.5)


def _x_axis(axes: Axes, key: str, values: Sequence[Any]) -> dict[Any, float]:
    """Returns the place of each value."""
    axes.set_xlabel(key)
    places = {value: value if is_numeric(key) else n for n, value in enumerate(values)}
    if not is_numeric(key):
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif len(values) > 2 and values[0] > 0 and values[-1] - values[-2] > 1.9 * (values[1] - values[0]):
        axes.set_xscale("log")
        axes.xaxis.set_ticks([], minor=True)
    ticks = values[:: math.ceil(len(values) / _MOST_TICKS)] if is_numeric(key) else values
    labels = [text_of(key, value) for value in ticks]
    slant = _SLANTED if len("  ".join(labels)) > 42 else {}
    axes.set_xticks([places[value] for value in ticks], labels, **slant)
    return places
