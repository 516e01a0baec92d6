"""A result as one HTML page, with every script and picture inside it."""

import base64
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import jinja2

from npusim.results.data import ResultData
from npusim.support import text
from npusim.views import plots
from npusim.views.elapsed import elapsed_of
from npusim.views.layer_times import is_cpu_only, is_npu_alone
from npusim.views.page.answers import Verdict, fit_of, speed_of
from npusim.views.page.colouring import cause_key, keys_in
from npusim.views.page.curve import curve_drawing
from npusim.views.page.rows import layer_rows
from npusim.views.page.terms import TERMS
from npusim.views.page.timeline import timeline_of
from npusim.views.plots.parts import with_micro_sign
from npusim.views.stretches import functions_text
from npusim.views.style import rendered
from npusim.views.summary import system_text

__all__ = ["Page", "Verdict"]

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
    "rough_time": lambda seconds: with_micro_sign(text.rounded_time(seconds)),
    "shell": shlex.join,
    "shorten": text.shorten,
    "size": text.size_text,
    "time": lambda seconds: with_micro_sign(text.time_text(seconds)),
}
_TEMPLATE_FOLDERS = ("page/templates", "page")  # the second has the styles and the scripts


class Page:
    """Making it does the slow work, which needs no advice. `padding` comes from `explore.padding`."""

    def __init__(self, result: ResultData, padding: Sequence[Any], verdicts: Sequence[Verdict] = ()) -> None:
        on_cpu = sum(not layer.timed for layer in result.layers)
        self._environment = _environment()
        self._parts = {
            "result": result,
            "title": PurePath(result.model).name or result.model,
            "notice": text.notice_among(result.assumptions)[0],
            "on_cpu": on_cpu and text.counted(on_cpu, "operator"),
            "system": system_text(result),
            "verdicts": verdicts,
            "speed": speed_of(result),
            "fit": fit_of(result),
            "cpu_only": is_cpu_only(result),
            "in_cycles": is_npu_alone(result),
            "causes": {cause_key(result, cause): cycles for cause, cycles in Counter(result.causes).most_common()},
            "stretches": result._stretches,
            "padding": [item for item in padding if item.cycles >= _LEAST_PADDING * result.cycles],
            "most_padded": _MOST_PADDED,
            "waste": {item.layer: item.waste for item in padding},
            "timeline": timeline_of(result, elapsed_of(result)) if result.latency else None,
            "rows": layer_rows(result),
            "pictures": _pictures(result) if result.latency else {},
            "terms": TERMS | {key.term: key.explanation for key in keys_in(result)},
        }

    def html(self, *, advice: Any, command: str, system_file: str, checksum: str) -> str:
        """`advice` comes from `explore.advice.for_page`. None leaves it out."""
        return self._environment.get_template("page.html.jinja").render(
            self._parts, advice=advice, command=command, system_file=system_file, checksum=checksum
        )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("npusim.views", folder) for folder in _TEMPLATE_FOLDERS]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(_FILTERS)
    environment.globals.update(curve_drawing=curve_drawing)
    for name in environment.list_templates(filter_func=lambda name: "/" not in name and name.endswith(".jinja")):
        environment.get_template(name)  # which compiles it
    return environment


def _pictures(result: ResultData) -> dict[str, str]:
    wanted = {title: plot for title, plot in _PLOTS.items() if result.cycles or plot not in _OF_THE_NPU}
    return {title: base64.b64encode(rendered(plot(result), "svg")).decode() for title, plot in wanted.items()}
