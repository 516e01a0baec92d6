"""What several plots of a result have: a heading, a key, and the layers' colours and marks."""

import math
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, StepPatch

from npusim.results.data import ResultData
from npusim.results.records import Layer
from npusim.support.text import shorten, time_text
from npusim.views.bounds import shown_cause
from npusim.views.latency_text import latency_text
from npusim.views.layer_times import LayerTime, is_cpu_only, is_npu_alone
from npusim.views.memories import title_in
from npusim.views.style import (
    CAUSE_COLOURS,
    FONT_SIZE,
    GREY,
    INK,
    KERNEL_COLOURS,
    OFF_PATH_COLOUR,
    OFF_PATH_TITLE,
    new_figure,
    plain,
)

WIDTH = 12  # inches
SMALL = FONT_SIZE - 1
LETTERS_ACROSS = 145  # of small text, in a plot of the whole width
_KEY_LETTERS, _LETTERS_A_HANDLE = 185, 5  # that fit in a line of the key, and that a swatch takes
_HEADING = 0.6  # inches
CPU_MARKER: dict[str, Any] = {
    "marker": "D",
    "markersize": 5.5,
    "color": KERNEL_COLOURS["optimised"],
    "markeredgecolor": "white",
    "markeredgewidth": 0.6,
    "linestyle": "",
}


def headed_figure(result: ResultData, subject: str, height: float) -> Figure:
    """`subject` is drawn as it is, so users' text in it must be `plain` already."""
    height += _HEADING
    figure = new_figure(WIDTH, height)
    figure.set_layout_engine("constrained", rect=(0.004, 0, 0.992, 1 - _HEADING / height))
    model = plain(PurePath(result.model).name, 40)
    facts = (_hardware(result), *_totals(result), *["hypothetical hardware"] * bool(result.system.npu))
    figure.text(0.008, 1 - 0.27 / height, f"{model}: {subject}", size=FONT_SIZE + 3, weight="bold", color=INK)
    figure.text(0.008, 1 - 0.49 / height, plain("  \N{MIDDLE DOT}  ".join(facts)), size=FONT_SIZE, color=GREY)
    return figure


def _hardware(result: ResultData) -> str:
    system = shorten(PurePath(result.system.name).name, 40)
    if is_cpu_only(result):
        return f"{result._cpu.core}, {system} at {result._cpu.clock / 1e6:g} MHz"
    mode = "" if result.system.board else f"{result.memory_mode}, "  # a board says itself where things lie
    return f"{result.npu}, {mode}{system} at {result.system.clock / 1e6:g} MHz"


def _totals(result: ResultData) -> list[str]:
    cycles = f"{result.cycles:,} cycles ({with_micro_sign(time_text(result.seconds))})"
    if is_npu_alone(result):
        return [cycles, f"{result.mac_utilisation:.1%} MAC utilisation"]
    return [f"latency {with_micro_sign(latency_text(result))}", cycles if result.cycles else "nothing on the NPU"]


def note_figure(result: ResultData, subject: str, note: str) -> Figure:
    """In place of a plot that would be empty."""
    figure = headed_figure(result, subject, 1)
    figure.text(0.5, 0.3, note, ha="center", size=FONT_SIZE + 1, color=INK)
    return figure


def add_key(figure: Figure, colours: dict[str, str], title: str = "", marks: Sequence[Line2D] = ()) -> None:
    handles: list[Patch | Line2D] = [Patch(color="none", label=title)] * bool(title)
    handles += [Patch(color=colour, label=label) for label, colour in colours.items()]
    handles += marks
    letters = sum(len(str(handle.get_label())) + _LETTERS_A_HANDLE for handle in handles)
    if not handles:
        return
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=math.ceil(len(handles) / math.ceil(letters / _KEY_LETTERS)),
        frameon=False,
        fontsize=SMALL,
        labelcolor=INK,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def by_share_of_height(axes: Axes) -> dict[str, Any]:
    """Options for a mark that is placed along the data's axis, at a share of the height. It may cross the frame."""
    return {"transform": axes.get_xaxis_transform(), "clip_on": False, "in_layout": False}


def add_stairs(axes: Axes, tops: np.ndarray, edges: np.ndarray, **look: Any) -> StepPatch:
    """As `Axes.stairs` fills them, without its slow search for limits, which the caller must therefore set."""
    patch = StepPatch(tops, edges, fill=True, **look)
    axes.add_artist(patch)
    return patch


def cpu_key() -> Line2D:
    return Line2D([], [], label="CPU operator", **CPU_MARKER)


def colour_of(layer: Layer) -> str:
    """Of one on the NPU."""
    return CAUSE_COLOURS.get(shown_cause(layer) or "", OFF_PATH_COLOUR)


def cause_colours(result: ResultData, causes: Iterable[str | None]) -> dict[str, str]:
    shown = set(causes)
    colours = {title_in(result, cause): colour for cause, colour in CAUSE_COLOURS.items() if cause in shown}
    return colours | ({OFF_PATH_TITLE: OFF_PATH_COLOUR} if None in shown else {})


def kernel_colours(times: Iterable[LayerTime]) -> dict[str, str]:
    shown = {each.kernel for each in times}
    return {f"CPU, {kernel}": colour for kernel, colour in KERNEL_COLOURS.items() if kernel in shown}


def with_micro_sign(time: str) -> str:
    return time.replace(" us", " \N{MICRO SIGN}s")
