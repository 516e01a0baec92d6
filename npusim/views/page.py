"""A result as one HTML page, with every script and picture inside it."""

import base64
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

import jinja2

from npusim.hw.diagram import CAUSES
from npusim.results.data import ResultData
from npusim.support import text
from npusim.views import plots
from npusim.views.latency_text import basis_text, parts_text
from npusim.views.layer_times import costliest_first, is_cpu_only, is_npu_alone, layer_times
from npusim.views.memories import bytes_elsewhere, bytes_in_sram, title_in
from npusim.views.page_timeline import timeline_html
from npusim.views.plots.parts import with_micro_sign
from npusim.views.stretches import functions_text
from npusim.views.style import CAUSE_COLOURS, KERNEL_COLOURS, rendered
from npusim.views.summary import memory_texts, system_text

_LEAST_SAVING = 0.01  # for a change to lead the page
_LEAST_PADDING = 0.001  # of the run, for a layer to be pointed out
_MOST_PADDED = 6
_PLOTS = {
    "Time by layer and cause": plots.plot_layers,
    "Roofline": plots.plot_roofline,
    "SRAM occupancy": plots.plot_sram,
    "Timeline with the use of the MAC array and the ports": plots.plot_timeline,
}
_OF_THE_NPU = (plots.plot_roofline, plots.plot_sram)
_FILTERS = {
    "count": "{:,}".format,
    "functions": functions_text,
    "percent": lambda fraction, places=1: f"{fraction:.{places}%}",
    "printable": text.printable,
    "shell": shlex.join,
    "shorten": text.shorten,
    "size": text.size_text,
    "time": lambda seconds: with_micro_sign(text.time_text(seconds)),
}


def page(
    result: ResultData,
    *,
    advice: Sequence[Any] | None,
    padding: Sequence[Any],
    command: str,
    system_file: str,
    checksum: str,
) -> str:
    """`advice` and `padding` are the records of `explore.advice` and `explore.padding`. None leaves advice out."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(_FILTERS, cause=partial(title_in, result))
    on_cpu = sum(not layer.timed for layer in result.layers)
    return environment.get_template("page.html.jinja").render(
        result=result,
        title=PurePath(result.model).name or result.model,
        notice=text.notice_among(result.assumptions)[0],
        array=result._array_macs,
        on_cpu=on_cpu and f"{on_cpu:,} operator{'s' * (on_cpu > 1)}",
        system=system_text(result),
        places=memory_texts(result) if result.placement else [],
        figures=_figures(result),
        parts=with_micro_sign(parts_text(result)),
        basis=basis_text(result),
        in_cycles=is_npu_alone(result),
        kernel_colours=KERNEL_COLOURS,
        causes=Counter(result.causes).most_common(),
        colours=CAUSE_COLOURS,
        descriptions={name: cause.description for name, cause in CAUSES.items()},
        stretches=result._stretches,
        advice=advice,
        least_saving=_LEAST_SAVING,
        padding=[item for item in padding if item.cycles >= _LEAST_PADDING * result.cycles],
        most_padded=_MOST_PADDED,
        waste={item.layer: item.waste for item in padding},
        timeline=timeline_html(result) if result.latency else "",
        layers=costliest_first(layer_times(result)),
        pictures=_pictures(result) if result.latency else {},
        command=command,
        system_file=system_file,
        checksum=checksum,
    )


def _figures(result: ResultData) -> dict[str, str]:
    """By their labels."""
    latency = with_micro_sign(text.rounded_time(result.latency))
    subject = "on the NPU in all" if result._stretches else "latency"
    label = f"{subject}, {with_micro_sign(text.range_text(*result.latency_range))}"
    figures = {f"{label}, plus the untimed": f"at least {latency}"} if result.untimed else {label: latency}
    if not is_cpu_only(result):
        figures["cycles" if is_npu_alone(result) else "NPU cycles"] = f"{result.cycles:,}"
        figures["MACs"] = f"{result.macs:,}"
        figures["MAC utilisation"] = f"{result.mac_utilisation:.1%}"
    if result.memories or result.placement:
        figures["in SRAM"] = text.size_text(bytes_in_sram(result))
        figures["in other memory" if result.placement else "in external memory"] = text.size_text(
            bytes_elsewhere(result)
        )
    return figures


def _pictures(result: ResultData) -> dict[str, str]:
    wanted = {title: plot for title, plot in _PLOTS.items() if result.cycles or plot not in _OF_THE_NPU}
    return {title: base64.b64encode(rendered(plot(result), "svg")).decode() for title, plot in wanted.items()}
