"""Labels for points, each put where it covers no other label and as few points as it can, inside its panel."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from npusim.views.style import FONT_SIZE, GREY, INK, settle_layout

GID = "callout"
_SIZE = FONT_SIZE - 1
_POINTS_AN_INCH = 72
# In points.
_DISTANCES = (9, 16, 26, 38, 54, 74, 100)  # from a point to the nearest side of its label
_CLEARANCE, _DOT_RADIUS = 1.5, 4
_LINE_IN_DOTS = 0.5  # how much it matters to hide a part of a line
_DIRECTIONS = (45, -45, 0, 90, -90, 135, -135, 180, 20, -20, 70, -70, 110, -110, 160, -160)  # degrees, the best first


class Callout(NamedTuple):
    x: float
    y: float
    text: str  # which is `plain` already


class _Place(NamedTuple):
    """In pixels."""

    box: Bbox
    leader: np.ndarray  # points along the way from the labelled point to the box


class _Drawn(NamedTuple):
    """What a label had better not hide, in pixels."""

    dots: np.ndarray
    dot_radius: float
    lines: list[Path]


def add_callouts(axes: Axes, callouts: Sequence[Callout]) -> int:
    """Returns how many found no room. The first has the first choice.

    Room can be measured only in a settled layout, so the rest of the figure must be complete.
    """
    figure = axes.figure.figure
    settle_layout(figure)
    pixels = figure.dpi / _POINTS_AN_INCH
    ruler = RendererAgg(1, 1, figure.dpi)
    drawn = _drawn_in(axes, _DOT_RADIUS * pixels)
    taken: list[_Place] = []
    for callout in callouts:
        extent = Text(text=callout.text, size=_SIZE, figure=figure).get_window_extent(ruler)
        size = np.array(extent.padded(_CLEARANCE * pixels).size)
        around = _places(axes.transData.transform((callout.x, callout.y)), size, pixels)
        free = (place for place in around if _is_inside(place.box, axes.bbox) and not _covers(place, taken))
        if best := _least_cluttered(free, taken, drawn):
            taken.append(best)
            _draw(axes, callout, best.box)
    return len(callouts) - len(taken)


def _drawn_in(axes: Axes, dot_radius: float) -> _Drawn:
    marked = [np.asarray(each.get_offsets()) for each in axes.collections if isinstance(each, PathCollection)]
    dots = axes.transData.transform(np.concatenate([np.empty((0, 2)), *marked]))
    lines = [line.get_transform().transform_path(line.get_path()) for line in axes.lines]
    return _Drawn(dots, dot_radius, lines)


def _places(point: np.ndarray, size: np.ndarray, pixels: float) -> Iterator[_Place]:
    """The nearest first."""
    for distance in _DISTANCES:
        for angle in map(math.radians, _DIRECTIONS):
            heading = np.array([math.cos(angle), math.sin(angle)])
            tip = point + distance * pixels * heading
            corner = tip + (np.sign(heading.round(3)) - 1) * size / 2
            yield _Place(Bbox([corner, corner + size]), np.linspace(point, tip, 12)[1:])


def _is_inside(box: Bbox, frame: Bbox) -> bool:
    return all(frame.contains(x, y) for x, y in box.get_points())


def _covers(place: _Place, taken: Sequence[_Place]) -> bool:
    return any(place.box.overlaps(other.box) for other in taken)


def _least_cluttered(places: Iterable[_Place], taken: Sequence[_Place], drawn: _Drawn) -> _Place | None:
    """The first of them, if several are as good."""
    best, least = None, math.inf
    for place in places:
        if (clutter := _clutter(place, taken, drawn)) < least:
            best, least = place, clutter
        if not least:
            break
    return best


def _clutter(place: _Place, taken: Sequence[_Place], drawn: _Drawn) -> float:
    """The dots that the label would hide, and the leaders and lines that would run through a label."""
    crossings = sum(
        bool(place.box.count_contains(other.leader) or other.box.count_contains(place.leader)) for other in taken
    )
    lines = sum(line.intersects_bbox(place.box, filled=False) for line in drawn.lines if len(line) > 1)
    return place.box.padded(drawn.dot_radius).count_contains(drawn.dots) + crossings + _LINE_IN_DOTS * lines


def _draw(axes: Axes, callout: Callout, box: Bbox) -> None:
    label = axes.annotate(
        callout.text,
        (callout.x, callout.y),
        tuple(axes.transAxes.inverted().transform(box.get_points().mean(axis=0)).round(4)),
        textcoords="axes fraction",
        ha="center",
        va="center",
        size=_SIZE,
        color=INK,
        arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0},
        bbox={"boxstyle": "square,pad=0.05", "facecolor": "white", "linewidth": 0, "alpha": 0.8},
        zorder=5,
    )
    label.set(gid=GID, in_layout=False)
