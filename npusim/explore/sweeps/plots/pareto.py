"""The Pareto front of a sweep: latency against SRAM, with the settings of each point on it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from npusim.explore.sweeps.keys import Value, value_text
from npusim.explore.sweeps.plots.parts import (
    MOST_LINES,
    draw_dots,
    finished,
    latency_scale,
    look_of,
    milliseconds,
    new_panels,
)
from npusim.explore.sweeps.rows import Row, by_model, grouped
from npusim.support.text import rounded_time
from npusim.views import style
from npusim.views.callouts import Callout, add_callouts
from npusim.views.style import FONT_SIZE, plain

_PANEL_SCALE = 1.35  # for the labels
_MOST_LABELS, _LABEL_WIDTH = 24, 32


def pareto_figure(
    rows: Sequence[Row],
    limits: Mapping[str, float] | None = None,
    smallest: Mapping[str, Row | None] | None = None,
    varied: Sequence[str] = (),
) -> Figure:
    models = by_model(rows)
    counts = sorted({row["mac_count"] for own in models.values() for row in own})
    looks = {count: look_of(n) for n, count in enumerate(counts)}
    figure, panels = new_panels(len(models), scale=_PANEL_SCALE)
    marks: dict[str, Artist] = {}
    for axes, (model, own) in zip(panels, models.items(), strict=False):
        axes.set_title(f"Pareto front of {plain(model, 30)}", fontsize=FONT_SIZE)
        for count, part in grouped(own, "mac_count").items():
            beaten = [row for row in part if not row["pareto"]]
            front = sorted((row for row in part if row["pareto"]), key=lambda row: row["sram_bytes"])
            draw_dots(axes, _kib(beaten), beaten, looks[count], s=14, alpha=0.45)
            draw_dots(axes, _kib(front), front, looks[count], s=50)
            real = [row for row in front if not row["hypothetical"]]
            axes.plot(_kib(real), milliseconds(real), drawstyle="steps-post", color=looks[count]["color"], linewidth=1)
        axes.set_xlabel("SRAM, KiB")
        axes.set_xlim(0, 1.15 * max(_kib(own)) or 1)
        latency_scale(axes, own)
        marks |= _mark_answer(axes, limits or {}, (smallest or {}).get(model))
    handles = [Line2D([], [], label=f"{count:g} MACs", **look) for count, look in looks.items()][: 2 * MOST_LINES]
    handles.append(Line2D([], [], label="off the front", color=style.GREY, marker=".", linestyle="", alpha=0.5))
    finished(figure, rows, [*handles, *marks.values()], "", len(models))
    for axes, (model, own) in zip(panels, models.items(), strict=False):
        _label_front(axes, own, varied, (smallest or {}).get(model))
    return figure


def _label_front(axes: Axes, rows: Sequence[Row], varied: Sequence[str], smallest: Row | None) -> None:
    """Each point gets the settings that set it apart. The answer has the first choice of room, then real hardware."""
    front = [row for row in rows if row["pareto"]]
    keys = _differing(front, varied) or _differing(rows, varied)
    by_place: dict[tuple[float, float], list[Row]] = {}
    for row in sorted(front, key=lambda row: (row != smallest, row["hypothetical"], row["latency"])):
        by_place.setdefault((_kib([row])[0], milliseconds([row])[0]), []).append(row)
    callouts = [Callout(kib, ms, _label(alike, keys)) for (kib, ms), alike in by_place.items()]
    left_out = add_callouts(axes, callouts[:_MOST_LABELS]) + len(callouts[_MOST_LABELS:])
    if left_out:
        axes.set_xlabel(f"{axes.get_xlabel()} (no room to label {left_out:,} of the {len(callouts):,} points)")


def _differing(rows: Sequence[Row], keys: Sequence[str]) -> list[str]:
    return [key for key in keys if len({row[key] for row in rows}) > 1]


def _label(alike: Sequence[Row], keys: Sequence[str]) -> str:
    """For rows with the same latency and SRAM. With no setting to tell, it gives the time."""
    first, *others = alike
    lines = [_setting_text(key, first[key]) for key in keys] or [rounded_time(first["latency"])]
    return "\n".join(lines) + (f" (+{len(others):,} alike)" if others else "")


def _setting_text(key: str, value: Value) -> str:
    """A name speaks for itself."""
    text = value_text(key, value).removeprefix("ethos-")
    return plain(text if isinstance(value, str) else f"{key}={text}", _LABEL_WIDTH)


def _mark_answer(axes: Axes, limits: Mapping[str, float], smallest: Row | None) -> dict[str, Artist]:
    """Keeps the axes' scales, so a limit that is far away is not drawn. Returns what the legend should show."""
    marks: dict[str, Artist] = {}
    for shade, most, end in (
        (axes.axhspan, 1e3 * limits.get("latency", math.inf), axes.get_ylim()[1]),
        (axes.axvspan, limits.get("sram_bytes", math.inf) / 1024, axes.get_xlim()[1]),
    ):
        if most < end:
            marks["past"] = shade(most, end, color=style.FAINT, linewidth=0, zorder=0, label="past a limit")
    if smallest:
        ring: dict[str, Any] = {"markersize": 15, "fillstyle": "none", "color": style.INK, "clip_on": False}
        [marks["smallest"]] = axes.plot(
            _kib([smallest]), milliseconds([smallest]), "o", label="smallest within\nthe limits", **ring
        )
    return marks


def _kib(rows: Iterable[Row]) -> list[float]:
    return [row["sram_bytes"] / 1024 for row in rows]
