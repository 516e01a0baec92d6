"""Each layer's MAC rate against its MACs a byte, under the limits of the array and of each kind of port."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import NullFormatter

from npusim.boards.system import PORTS
from npusim.results.data import ResultData
from npusim.views.activity import PORT_TITLES, mac_peak
from npusim.views.bounds import shown_cause
from npusim.views.callouts import Callout, add_callouts
from npusim.views.memories import memories_behind
from npusim.views.plots.names import Labels, type_text
from npusim.views.plots.parts import SMALL, add_key, cause_colours, colour_of, headed_figure, note_figure
from npusim.views.plots.rates import LayerRate, bytes_a_cycle, layer_rates
from npusim.views.plots.scales import add_scale_on_right
from npusim.views.style import FAINT, FONT_SIZE, GREY, INK, plain, tidy

_MOST_NAMED, _NAME_WIDTH = 6, 36
_LEAST_AREA, _MOST_AREA = 16, 260  # square points
_MARKERS, _FOR_OTHER_TYPES = "os^vP", "X"


def plot_roofline(result: ResultData) -> Figure:
    rates = layer_rates(result)
    if not rates:
        return note_figure(result, "roofline", "No layer multiplies on the NPU.")
    ports = [port for port in PORTS if any(port in rate.macs_a_byte for rate in rates)]
    types = Counter(result.layers[rate.number].operator for rate in rates)
    markers = dict(zip(dict(types.most_common()), chain(_MARKERS, repeat(_FOR_OTHER_TYPES)), strict=False))

    figure = headed_figure(result, "roofline", 6.1)
    grid = figure.add_gridspec(2, len(ports), height_ratios=(7, 1.4))
    panels = {port: figure.add_subplot(grid[0, column]) for column, port in enumerate(ports)}
    for port, axes in panels.items():
        _draw_points(axes, result, port, rates, markers)
        _draw_roof(axes, result, port, rates)
    right = add_scale_on_right(panels[ports[-1]], result.system.clock / 1e9, "Billions of MACs a second")
    right.yaxis.set_minor_formatter(NullFormatter())
    _list_names(figure.add_subplot(grid[1, :]), result, rates[:_MOST_NAMED])
    bounds = [shown_cause(result.layers[rate.number]) for rate in rates]
    add_key(figure, cause_colours(result, bounds), "Area is cycles. Bound by:", _type_keys(markers))
    for port, axes in panels.items():
        numbers = [
            Callout(rate.macs_a_byte[port], rate.macs_a_cycle, str(rank))
            for rank, rate in enumerate(rates[:_MOST_NAMED], 1)
            if port in rate.macs_a_byte
        ]
        add_callouts(axes, numbers)
    return figure


def _draw_points(axes: Axes, result: ResultData, port: str, rates: list[LayerRate], markers: Mapping[str, str]) -> None:
    """`rates` has the costliest first, so small points are drawn over large ones."""
    most_cycles = result.layers[rates[0].number].cycles or 1
    shown = [rate for rate in rates if port in rate.macs_a_byte]
    layers = [result.layers[rate.number] for rate in shown]
    points = axes.scatter(
        [rate.macs_a_byte[port] for rate in shown],
        [rate.macs_a_cycle for rate in shown],
        [max(_MOST_AREA * layer.cycles / most_cycles, _LEAST_AREA) for layer in layers],
        [colour_of(layer) for layer in layers],
        edgecolors=["white" if shown_cause(layer) else GREY for layer in layers],
        linewidths=0.5,
        alpha=0.85,
        zorder=3,
    )
    shapes = {operator: MarkerStyle(marker) for operator, marker in markers.items()}
    paths = {operator: shape.get_path().transformed(shape.get_transform()) for operator, shape in shapes.items()}
    points.set_paths([paths[layer.operator] for layer in layers])


def _draw_roof(axes: Axes, result: ResultData, port: str, rates: list[LayerRate]) -> None:
    across = [rate.macs_a_byte[port] for rate in rates if port in rate.macs_a_byte]
    up = [rate.macs_a_cycle for rate in rates]
    bandwidth, roof = bytes_a_cycle(result, port), mac_peak(result)
    ridge = roof / bandwidth
    left, right = min(*across, ridge / 4) / 2, max(*across, ridge * 2) * 2.5
    axes.plot([left, ridge, right], [left * bandwidth, roof, roof], color=INK, linewidth=1.2)
    axes.set(xscale="log", yscale="log", xlim=(left, right), xlabel="MACs for each byte read", ylabel="MACs a cycle")
    axes.set_ylim(min(*up, roof / 10) / 1.6, max(*up, roof) * 1.6)
    sparse = ", with sparse weights" if roof > result._array_macs else ""
    limits = f"The roof is {bandwidth:.3g} B and {roof:,g} MACs a cycle{sparse}"
    names = " and ".join(memory.name for memory in memories_behind(result, port))
    title = f"{PORT_TITLES[port]}, to {plain(names, 24)}" if names else PORT_TITLES[port]
    axes.set_title(f"{title}\n{limits}", loc="left", size=FONT_SIZE, color=INK)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(color=FAINT, linewidth=0.5)
    tidy(axes)


def _type_keys(markers: Mapping[str, str]) -> list[Line2D]:
    labels = {marker: type_text(operator) for operator, marker in markers.items()}
    if len(markers) > len(labels):
        labels[_FOR_OTHER_TYPES] = "other types"
    return [Line2D([], [], marker=marker, linestyle="", color=GREY, label=label) for marker, label in labels.items()]


def _list_names(axes: Axes, result: ResultData, rates: list[LayerRate]) -> None:
    axes.set_axis_off()
    labels, rows = Labels(result), _MOST_NAMED // 2
    look: dict[str, Any] = {"va": "top", "size": SMALL, "in_layout": False}
    for rank, rate in enumerate(rates):
        column, row = divmod(rank, rows)
        share = result.layers[rate.number].cycles / result.cycles
        text = f"{rank + 1}   {labels.with_type(rate.number, _NAME_WIDTH)}   {share:.1%} of the cycles"
        axes.text(column * 0.53, 0.95 - row / (rows + 1), text, color=INK, **look)
    if on_cpu := sum(not layer.timed for layer in result.layers):
        subject = f"{on_cpu:,} operators on the CPU have" if on_cpu > 1 else "1 operator on the CPU has"
        text = f"{subject} no point here: {result.cpu_seconds / result.latency:.1%} of the latency"
        axes.text(0, 0.95 - rows / (rows + 1), text, color=GREY, **look)
