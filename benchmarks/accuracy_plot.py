"""Simulated against measured cycles, and the error of each case beside Vela's."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from measurements import Outcome

from npudriver import files

# Okabe and Ito's colours. The shape says the same as the colour.
_STYLES = {
    "networks": ("#0072B2", "o", "Networks, FVP"),
    "ideal_memory": ("#56B4E9", "s", "Ideal memory"),
    "memory_sweep": ("#009E73", "^", "Memory sweep, FVP"),
    "operators": ("#E69F00", "v", "Operators, FVP"),
    "fpga_networks": ("#D55E00", "D", "Networks, FPGA"),
    "fpga_operators": ("#CC79A7", "P", "Operators, FPGA"),
}


def write_plot(outcomes: Sequence[Outcome], path: Path) -> None:
    figure = Figure((10, 4.6), layout="constrained")
    totals, ratios = figure.subplots(1, 2, width_ratios=(2, 3))
    for group, (colour, marker, label) in _STYLES.items():
        if own := [each for each in outcomes if each.case.group == group]:
            style = {"s": 24, "marker": marker, "facecolors": "none", "edgecolors": colour, "zorder": 3}
            measured = [each.case.cycles for each in own]
            totals.scatter(measured, [each.cycles for each in own], label=label, **style)
            ratios.scatter(measured, [each.cycles / each.case.nearest(each.cycles) for each in own], **style)
    vela = [(case.cycles, case.vela_total / case.nearest(case.vela_total)) for case, *_ in outcomes if case.vela_total]
    if vela:
        ratios.scatter(*zip(*vela, strict=True), s=12, marker="x", color="0.6", lw=0.8, label="Vela's total estimate")
    ends = [pick(each.case.cycles for each in outcomes) for pick in (min, max)]
    totals.plot(ends, ends, color="0.3", lw=0.8)
    totals.set(xscale="log", yscale="log", xlabel="Measured cycles", ylabel="Simulated cycles")
    ratios.axhline(1, color="0.3", lw=0.8)
    ratios.axhspan(0.9, 1.1, color="0.92", zorder=0, label="Within 10 %")
    ratios.set(xscale="log", xlabel="Measured cycles", ylabel="Estimated / measured")
    ratios.set_yscale("log", base=2)
    ratios.yaxis.set(major_formatter=FuncFormatter(lambda ratio, _: f"{ratio:g}"), minor_locator=NullLocator())
    for axes in (totals, ratios):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    with files.replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:], dpi=100)
