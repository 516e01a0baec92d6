"""What the pictures of a sweep share: panels, marks, the scale of latency, and the notes under them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from npusim.explore.sweeps.keys import Value, value_text
from npusim.explore.sweeps.rows import Row
from npusim.views import style
from npusim.views.style import FONT_SIZE, plain

_COLOURS = tuple(colour for colour in style.PALETTE if colour != style.YELLOW)  # which is faint as a line
_MARKERS = "osD^vPX<>*"
MOST_LINES = 11  # one for each NPU
_MOST_PANELS, _COLUMNS = 24, 4
_TOO_LARGE = "too-large"
_WIDE = 20  # the ratio of the largest to the smallest from which a scale is logarithmic
LATENCY = "Latency, ms"
WITH_RANGE = "Latency and its range, ms"


def latency_scale(axes: Axes, rows: Sequence[Row], with_ranges: bool = False) -> None:
    """The same for all of a model's panels."""
    least = min(milliseconds(rows, "latency_low" if with_ranges else "latency"))
    most = max(milliseconds(rows, "latency_high" if with_ranges else "latency"))
    axes.set_ylabel(WITH_RANGE if with_ranges else LATENCY)
    axes.grid(axis="y", color=style.FAINT)
    if least and most / least > _WIDE:
        axes.set(yscale="log", ylim=(least / 1.3, most * 1.3))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most / least < 1000 else (1,)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.08 * most or 1)


def draw_dots(axes: Axes, places: Sequence[float], rows: Sequence[Row], look: dict[str, Any], **more: Any) -> None:
    more |= {"marker": look["marker"], "edgecolors": look["color"], "zorder": 3}
    for hypothetical, fill in ((True, "white"), (False, look["color"])):  # so that no hollow mark hides a real one
        chosen = [n for n, row in enumerate(rows) if row["hypothetical"] == hypothetical]
        axes.scatter([places[n] for n in chosen], milliseconds(rows[n] for n in chosen), facecolors=fill, **more)
    if too_large := [n for n, row in enumerate(rows) if not row["fits"]]:
        at = [places[n] for n in too_large], milliseconds(rows[n] for n in too_large)
        axes.scatter(*at, s=60, marker="x", color=style.INK, linewidths=0.8, zorder=4, gid=_TOO_LARGE)


def new_panels(count: int, bars: int = 0, scale: float = 1) -> tuple[Figure, list[Axes]]:
    count = min(count, _MOST_PANELS)
    lines = math.ceil(count / _COLUMNS) or 1
    columns = math.ceil(count / lines) or 1
    width, height = (6.0, 4.2) if count <= 1 else (4.0, 3.2)
    height = min(1.4 + 0.3 * bars, 60 / lines) if bars else height
    figure = style.new_figure(1.5 + scale * width * columns, scale * height * lines)
    if not count:  # the layout needs one
        figure.add_subplot().set_axis_off()
    panels = [figure.add_subplot(lines, columns, n + 1) for n in range(count)]
    for axes in panels:
        style.tidy(axes)
    return figure, panels


def finished(
    figure: Figure, rows: Sequence[Row], handles: Sequence[Artist], title: str = "", panels: int = 1
) -> Figure:
    if handles:
        place: dict[str, Any] = {"loc": "outside right center", "frameon": False}
        figure.legend(handles=handles, title=title, fontsize=FONT_SIZE, title_fontsize=FONT_SIZE, **place)
    failed = sum(row["error"] is not None for row in rows)
    notes = {
        "Hollow marks are hypothetical hardware.": any(row["hypothetical"] for row in rows),
        f"{failed:,} of {len(rows):,} points failed.": failed,
        "Crosses do not fit their board.": figure.findobj(lambda artist: artist.get_gid() == _TOO_LARGE),
        "Untimed operators are left out.": any(row["untimed_operators"] for row in rows),
        f"The first {_MOST_PANELS} of {panels} panels.": panels > _MOST_PANELS,
    }
    if said := " ".join(note for note, applies in notes.items() if applies):
        figure.supxlabel(said, fontsize=FONT_SIZE, color=style.GREY)
    return figure


def look_of(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def text_of(key: str, value: Value) -> str:
    return plain(value_text(key, value), 32)


def milliseconds(rows: Iterable[Row], column: str = "latency") -> list[float]:
    return [1e3 * row[column] for row in rows]
