"""Under the SRAM's map: the bytes in use over time as `inspect` counts them, with the peak and the CPU's operators."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from npusim.results.data import ResultData
from npusim.results.live_bytes import Touches, live_bytes
from npusim.results.node_runs import node_runs
from npusim.support.text import size_text
from npusim.views.callouts import Callout
from npusim.views.memories import is_in_sram
from npusim.views.plots.names import Labels
from npusim.views.plots.parts import CPU_MARKER, add_stairs
from npusim.views.style import FAINT, FONT_SIZE, GREEN, GREY, INK, tint

_TITLES = {"arena": "Arena", "fast": "Fast memory"}
_NAME_WIDTH = 44
_HEADROOM = 1.4  # for the peak's label


class Amount(NamedTuple):
    """What is in use during one operation."""

    op: int
    start: int
    end: int
    nbytes: int


def amounts_of(result: ResultData, role: str) -> list[Amount]:
    """Each lasts until the next operation starts, since nothing is freed in between."""
    roles = [memory.role for memory in result.memories]
    amounts: list[Amount] = []
    cycle = 0
    for run in node_runs(result):
        ops = [result.ops[index] for index in run.ops]
        live = live_bytes([Touches(op.reads, op.writes) for op in ops], run.around, roles, role)
        starts = [cycle, *(op.start for op in ops[1:])]
        cycle += run.cycles
        ends = [max(op.end, following) for op, following in zip(ops, [*starts[1:], cycle], strict=True)]
        amounts += map(Amount, run.ops, starts, ends, live)
    return amounts


def amounts_between(result: ResultData, start: int, end: int) -> dict[str, list[Amount]]:
    """By role, for those memories that are in use then. The arena is among them wherever it lies."""
    roles = {"arena", *(memory.role for memory in result.memories if memory.size)}
    found = {
        role: [
            each._replace(start=max(each.start, start), end=min(each.end, end))
            for each in amounts_of(result, role)
            if (each.start < end and each.end > start) or start <= each.start == each.end <= end
        ]
        for role in _TITLES
        if role in roles
    }
    return {role: amounts for role, amounts in found.items() if any(each.nbytes for each in amounts)}


def draw_in_use(axes: Axes, result: ResultData, role: str, amounts: list[Amount], is_zoomed: bool) -> Callout:
    """Returns the label for the peak."""
    peak = max(amounts, key=lambda each: each.nbytes)
    unit, scale = byte_unit(peak.nbytes)
    is_sram = any(is_in_sram(result, memory) for memory in result.memories if memory.role == role)
    colour = GREEN if is_sram else GREY
    edges, heights = _curve(amounts)
    if len(heights):
        add_stairs(axes, heights / scale, edges, facecolor=tint(colour), edgecolor=colour, linewidth=0.8)
    if on_cpu := [each for each in amounts if each.nbytes and not result.ops[each.op].timed]:
        places = [each.start for each in on_cpu], [each.nbytes / scale for each in on_cpu]
        axes.plot(*places, **CPU_MARKER, clip_on=False, in_layout=False)

    layer = result.ops[peak.op].layer
    where = "in SRAM" if is_sram else "which is not in SRAM"
    # Neither an older trace nor a firmware's says which tensors wait outside a stream.
    is_rough = role == "arena" and (not result._surroundings or bool(result._stretches))
    text = f"{_TITLES[role]}, {where}. Peak{' of these cycles' * is_zoomed}: {'about ' * is_rough}{peak.nbytes:,} bytes"
    axes.set_title(f"{text} at {Labels(result).with_type(layer, _NAME_WIDTH)}", loc="left", size=FONT_SIZE, color=INK)
    axes.set(ylim=(0, _HEADROOM * peak.nbytes / scale), ylabel=f"In use, {unit}")
    axes.grid(axis="y", color=FAINT, linewidth=0.5)
    label = Callout((peak.start + peak.end) / 2, peak.nbytes / scale, f"peak {size_text(peak.nbytes)}")
    axes.scatter(label.x, label.y, 14, INK, clip_on=False, in_layout=False, zorder=4, gid=f"peak of {role}")
    return label


def byte_unit(most: int) -> tuple[str, int]:
    """Its name and its bytes."""
    return ("KiB", 1024) if most >= 4096 else ("bytes", 1)


def _curve(amounts: list[Amount]) -> tuple[np.ndarray, np.ndarray]:
    """The edges and the heights between them. Where operations overlap, the fullest counts."""
    edges = np.unique([cycle for each in amounts for cycle in (each.start, each.end)])
    heights = np.zeros(len(edges) - 1)
    for each in amounts:
        during = heights[slice(*np.searchsorted(edges, (each.start, each.end)))]
        np.maximum(during, each.nbytes, out=during)
    return edges, heights
