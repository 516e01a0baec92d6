import os
import re

import click

from npudriver import Error
from npusim.cli.output import print_fact

_CYCLE = r"\s*(\d[\d,_]{0,24})?\s*"


def _cycle_range(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int | None] | None:
    """A number may be written as the summary prints it, with commas."""
    if text is None:
        return None
    if not (match := re.fullmatch(f"{_CYCLE}(?::|-|\\.\\.){_CYCLE}", text)):
        raise click.BadParameter(f"{text!r} is not START:END in whole cycles, as in 20000:35000")
    start, end = (int(re.sub("[,_]", "", number)) if number else None for number in match.groups())
    return start or 0, end


@click.command("plot")
@click.argument("trace")
@click.option("-o", "--output", metavar="FILE", required=True, help="A .png, .svg or .pdf file.")
@click.option(
    "--kind", metavar="KIND", default="timeline", help="What to draw: timeline (the default), layers, roofline or sram."
)
@click.option(
    "--cycles",
    metavar="START:END",
    callback=_cycle_range,
    help="Zoom a timeline or sram plot to these cycles. Either end may be left out.",
)
@click.option("--layer", metavar="NAME", help="Zoom to the layer of this name, or else to all whose names contain it.")
def command(trace: str, output: str, kind: str, cycles: tuple[int, int | None] | None, layer: str | None) -> None:
    """Draw TRACE, a file that the run command wrote with --trace."""
    from npusim.result import Result

    if os.path.realpath(output) == os.path.realpath(trace):
        raise Error(f"{output} is the trace itself; write to another file")
    result = Result.read_trace(trace)
    span = None if cycles is None else (cycles[0], result.cycles if cycles[1] is None else cycles[1])
    result.write_plot(output, kind, cycles=span, layer=layer)
    print_fact("Wrote", output)
