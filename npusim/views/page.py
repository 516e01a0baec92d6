"""A result as one HTML page, with every script and picture inside it."""

import base64
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import jinja2

from npusim.hw.diagram import CAUSES, cause_title
from npusim.results.data import ResultData
from npusim.results.records import bytes_behind
from npusim.support import text
from npusim.views import plots
from npusim.views.page_timeline import timeline_html
from npusim.views.style import CAUSE_COLOURS, rendered

_LEAST_SAVING = 0.01  # for a change to lead the page
_LEAST_PADDING = 0.001  # of the run, for a layer to be pointed out
_MOST_PADDED = 6
_PLOTS = {
    "Cycles by layer and cause": plots.plot_layers,
    "Roofline": plots.plot_roofline,
    "SRAM occupancy": plots.plot_sram,
    "Timeline with the use of the MAC array and the ports": plots.plot_timeline,
}
_FILTERS = {
    "cause": cause_title,
    "count": "{:,}".format,
    "percent": lambda fraction, places=1: f"{fraction:.{places}%}",
    "printable": text.printable,
    "shell": shlex.join,
    "shorten": text.shorten,
    "size": text.size_text,
}


def page(
    result: ResultData, *, advice: Sequence[Any], padding: Sequence[Any], command: str, system_file: str, checksum: str
) -> str:
    """`advice` and `padding` are the records of `explore.advice` and `explore.padding`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(_FILTERS)
    on_cpu = sum(not layer.timed for layer in result.layers)
    return environment.get_template("page.html.jinja").render(
        result=result,
        title=PurePath(result.model).name or result.model,
        notice=text.notice_among(result.assumptions)[0],
        array=result._array_macs,
        on_cpu=on_cpu and f"{on_cpu:,} operator{'s' * (on_cpu > 1)}",
        figures=_figures(result),
        causes=Counter(result.causes).most_common(),
        colours=CAUSE_COLOURS,
        descriptions={name: cause.description for name, cause in CAUSES.items()},
        advice=advice,
        least_saving=_LEAST_SAVING,
        padding=[item for item in padding if item.cycles >= _LEAST_PADDING * result.cycles],
        most_padded=_MOST_PADDED,
        waste={item.layer: item.waste for item in padding},
        timeline=timeline_html(result) if result.cycles else "",
        layers=sorted(enumerate(result.layers), key=lambda item: -item[1].cycles),
        pictures=_pictures(result) if result.cycles else {},
        command=command,
        system_file=system_file,
        checksum=checksum,
    )


def _figures(result: ResultData) -> dict[str, str]:
    def memory(port: str) -> str:
        return text.size_text(bytes_behind(port, result.memories))

    return {
        "on the NPU": text.time_text(result.seconds).replace("us", "\N{MICRO SIGN}s"),
        "cycles": f"{result.cycles:,}",
        "MACs": f"{result.macs:,}",
        "MAC utilisation": f"{result.mac_utilisation:.1%}",
        "in SRAM": memory("sram"),
        "in external memory": memory("ext"),
    }


def _pictures(result: ResultData) -> dict[str, str]:
    return {title: base64.b64encode(rendered(plot(result), "svg")).decode() for title, plot in _PLOTS.items()}
