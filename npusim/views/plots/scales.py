"""Axes of cycles and of time, and each beside the other. The data is always in ticks of the NPU's clock."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from npusim.results.data import ResultData
from npusim.views.elapsed import Elapsed, time_unit
from npusim.views.style import GREY, tidy

_ROUND_STEPS = [1, 2, 5, 10]
_MOST_MARKS = 8
_BELOW = 33  # points from the first axis to the second
_LEAST_APART = 0.085  # of the width, for the labels of two marks

_Marks = Mapping[float, str]  # labels by their places


def cycle_axis(axes: Axes, start: float, end: float, label: str = "NPU cycles") -> None:
    axes.set(xlim=(start, end), xlabel=label)
    axes.xaxis.set_major_locator(_cycle_locator())
    axes.xaxis.set_major_formatter("{x:,.0f}")


def time_axis(axes: Axes, result: ResultData, start: float, end: float, label: str = "Time") -> None:
    """The marks fall on round times."""
    marks = _time_marks(result, start, end)
    axes.set_xticks(list(marks), marks.values())
    axes.set(xlim=(start, end), xlabel=f"{label}, {time_unit(result, end).name}")


def add_time_axis(axes: Axes, result: ResultData, label: str = "Time") -> None:
    """Under an axis of cycles."""
    start, end = axes.get_xlim()
    _add_axis(axes, _time_marks(result, start, end), f"{label}, {time_unit(result, end).name}")


def add_cycle_axis(axes: Axes, label: str) -> None:
    """Under an axis of time, throughout which the clock is counted."""
    _add_axis(axes, {cycle: f"{cycle:,.0f}" for cycle in _cycle_locator().tick_values(*axes.get_xlim())}, label)


def add_npu_cycle_axis(axes: Axes, elapsed: Elapsed) -> None:
    """Under an axis of time. The NPU's count stands still during a pause, so its marks are uneven."""
    start, end = axes.get_xlim()
    first, last = elapsed.cycle_at(int(start)), elapsed.cycle_at(int(end))
    marks: dict[float, str] = {}
    for cycle in map(int, _cycle_locator().tick_values(first, max(last, first + 1))):
        place = elapsed.start_of(cycle)
        if first <= cycle < last and place >= max(marks, default=-np.inf) + _LEAST_APART * (end - start):
            marks[place] = f"{cycle:,}"
    if marks:
        _add_axis(axes, marks, "NPU cycles, which stand still while the CPU works")


def add_scale_on_right(axes: Axes, factor: float, label: str) -> Axes:
    """It reads `factor` times what the left one does."""
    right = axes.secondary_yaxis("right", functions=(partial(np.multiply, factor), partial(np.multiply, 1 / factor)))
    right.set_ylabel(label)
    tidy(right)  # type: ignore[arg-type]
    right.spines["right"].set(visible=True, color=GREY)
    right.yaxis.set_major_formatter("{x:,.10g}")
    return right  # type: ignore[return-value]


def _cycle_locator() -> MaxNLocator:
    return MaxNLocator(_MOST_MARKS, integer=True, steps=_ROUND_STEPS)


def _time_marks(result: ResultData, start: float, end: float) -> _Marks:
    unit = time_unit(result, end)
    times = MaxNLocator(_MOST_MARKS, steps=_ROUND_STEPS).tick_values(start / unit.ticks, end / unit.ticks)
    return {time * unit.ticks: f"{time:,.10g}" for time in times}


def _add_axis(axes: Axes, marks: _Marks, label: str) -> None:
    start, end = axes.get_xlim()
    shown = {place: text for place, text in marks.items() if start <= place <= end}
    second = axes.secondary_xaxis("bottom")
    second.spines["bottom"].set_position(("outward", _BELOW))
    second.set_xticks(list(shown), shown.values())
    second.set_xlabel(label)
    tidy(second)  # type: ignore[arg-type]
