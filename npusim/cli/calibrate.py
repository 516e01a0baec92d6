import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npusim.cli.options import config_options, json_option
from npusim.cli.output import print_fact, print_json, working
from npusim.config import Config
from npusim.support.text import printable

if TYPE_CHECKING:
    from npusim.explore.calibration.calibrate import Calibration

_log = logging.getLogger(__name__)


@click.command("calibrate")
@click.argument("measurements")
@click.option("-o", "--output", metavar="FILE", default="board.toml", help="Where to write. Default: board.toml.")
@click.option(
    "--fit", metavar="KEY,...", multiple=True, help="Fit only these settings, as in ext.read_latency. Repeatable."
)
@json_option
@config_options()
def command(measurements: str, output: str, fit: tuple[str, ...], as_json: bool, config: Config) -> None:
    """Fit a memory system to MEASUREMENTS, and write it as a file for --system.

    MEASUREMENTS is a CSV file with a column 'file', and a column 'cycles' or columns named after PMU events.
    The search starts from --system, and holds what --set gives.
    """
    if Path(output).suffix.lower() != ".toml":
        raise click.UsageError(f"the system is written as TOML, so -o needs a name that ends in .toml, not {output!r}")
    with working("Fitting the memory system"):
        from npusim.explore.calibration.calibrate import calibrate

        keys = [key for given in fit for key in given.split(",") if key.strip()]
        found = calibrate(
            measurements, keys, on_trial=lambda e: _log.info("mean error %.2f%%", 100 * e), **config.said()
        )
    found.write(output)
    if as_json:
        print_json(found.to_dict())
        return
    _print(found)
    print_fact("Wrote", f"{output}; use it with --system {shlex.quote(output)}")


def _print(found: "Calibration") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    def table(*headings: str) -> Table:
        columns = (
            Column(text.lstrip(">"), justify="right" if ">" in text else "left", overflow="fold") for text in headings
        )
        return Table(*columns, box=None, pad_edge=False)

    errors = table("File", "Quantity", ">Measured", ">Error before", ">After")
    for each in found.measurements:
        figures = f"{each.measured:,.0f}", f"{each.error_before:+.1%}", f"{each.error_after:+.1%}"
        errors.add_row(printable(each.file), each.quantity, *figures)
    settings = table("Setting", ">Before", ">After", "Fixed by the data")
    before, after = found.start.settings(), found.system.settings()
    for key in found.fitted:
        verdict = f"no: {found.unfixed[key]}" if key in found.unfixed else "yes"
        settings.add_row(key, str(before[key]), str(after[key]), verdict)
    Console(markup=False, emoji=False, highlight=False).print(errors, "", settings, "")
    print_fact("NPU", found.npu)
    print_fact(
        "Error", f"{found.error_before:.1%} before and {found.error_after:.1%} after, on the data that was fitted"
    )
    for index, text in enumerate(found.assumptions):
        print_fact("" if index else "Assumed", text)
