"""What several plots of a result have: a heading, a key, layers' labels and an axis of cycles."""

from collections.abc import Iterable
from pathlib import PurePath

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from npudriver.npus import NPUS
from npusim.hw.diagram import cause_title
from npusim.hw.memory.ports import shares_cap
from npusim.results.data import ResultData
from npusim.support.text import time_text
from npusim.views.style import CAUSE_COLOURS, FAINT, FONT_SIZE, GREY, INK, new_figure, plain

WIDTH = 12  # inches
SMALL = FONT_SIZE - 1
_HEADING = 0.6  # inches


def headed_figure(result: ResultData, subject: str, height: float) -> Figure:
    """`subject` is drawn as it is, so users' text in it must be `plain` already."""
    height += _HEADING
    figure = new_figure(WIDTH, height)
    figure.set_layout_engine("constrained", rect=(0.004, 0, 0.992, 1 - _HEADING / height))
    model, system = (plain(PurePath(name).name, 40) for name in (result.model, result.system.name))
    time = time_text(result.seconds).replace("us", "\N{MICRO SIGN}s")
    facts = (
        f"{result.npu}, {result.memory_mode}, {system} at {result.system.clock / 1e6:g} MHz",
        f"{result.cycles:,} cycles ({time})",
        f"{result.mac_utilisation:.1%} MAC utilisation",
        *["hypothetical hardware"] * bool(result.system.npu),
    )
    figure.text(0.008, 1 - 0.27 / height, f"{model}: {subject}", size=FONT_SIZE + 3, weight="bold", color=INK)
    figure.text(0.008, 1 - 0.49 / height, plain("  \N{MIDDLE DOT}  ".join(facts)), size=FONT_SIZE, color=GREY)
    return figure


def note_figure(result: ResultData, subject: str, note: str) -> Figure:
    """In place of a plot that would be empty."""
    figure = headed_figure(result, subject, 1)
    figure.text(0.5, 0.3, note, ha="center", size=FONT_SIZE + 1, color=INK)
    return figure


def add_key(figure: Figure, colours: dict[str, str], title: str = "") -> None:
    handles = [Patch(color="none", label=title)] * bool(title)
    handles += [Patch(color=colour, label=label) for label, colour in colours.items()]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=len(handles),
        frameon=False,
        fontsize=SMALL,
        labelcolor=INK,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def cause_colours(causes: Iterable[str | None]) -> dict[str, str]:
    shown = set(causes)
    colours = {cause_title(cause): colour for cause, colour in CAUSE_COLOURS.items() if cause in shown}
    return colours | ({"off the critical path": FAINT} if None in shown else {})


def cycle_axis(axes: Axes, start: float, end: float, label: str = "NPU cycles") -> None:
    axes.set(xlim=(start, end), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")


def port_cap(result: ResultData, port: str) -> float:
    """The beats a cycle that the system allows all the ports of a kind, as a share of one each."""
    settings = result.system.port(port)
    if not (settings.period and settings.bandwidth_cap and shares_cap(port)):
        return settings.beats_per_cycle
    return min(settings.beats_per_cycle, settings.bandwidth_cap / settings.period / NPUS[result.npu].ports(port))
