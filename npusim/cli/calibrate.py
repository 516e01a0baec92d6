import shlex
from pathlib import Path

import click
from click.core import ParameterSource

from npusim.cli.calibration_progress import stages
from npusim.cli.options import config_options, json_option
from npusim.cli.output import print_fact, print_json
from npusim.config import Config


@click.command("calibrate")
@click.argument("measurements", required=False)
@click.option("-o", "--output", metavar="FILE", default="board.toml", help="Where to write. Default: board.toml.")
@click.option(
    "--fit",
    metavar="KEY,...",
    multiple=True,
    help="Fit only these settings, as in memory.flash.latency or ext.read_latency. Repeatable.",
)
@click.option("--kit", metavar="DIR", help="Fit nothing, but write small models to measure and a table to fill in.")
@json_option
@config_options()
def command(
    measurements: str | None, output: str, fit: tuple[str, ...], kit: str | None, as_json: bool, config: Config
) -> None:
    """Fit a board to MEASUREMENTS, check it on models that are left out, and write it as a file for --board.

    MEASUREMENTS is a CSV file with a column 'file', and columns such as 'us', 'ms', 'fps', 'cycles' or 'log'.
    The search starts from --board or else from the nearest preset, and holds what --set gives.
    With only cycles and PMU events, and no board, it fits the ports of --system.
    """
    if kit is not None:
        if measurements or fit or _is_given("output"):
            raise click.UsageError("--kit only writes the kit; measure it, and then give its table without --kit")
        _write_kit(Path(kit), config, as_json)
    elif measurements is None:
        raise click.UsageError("give MEASUREMENTS, or --kit DIR for models to measure and a table to fill in")
    else:
        _fit(measurements, output, fit, config, as_json)


def _fit(measurements: str, output: str, fit: tuple[str, ...], config: Config, as_json: bool) -> None:
    if Path(output).suffix.lower() != ".toml":
        raise click.UsageError(f"the system is written as TOML, so -o needs a name that ends in .toml, not {output!r}")
    keys = [key for given in fit for key in given.split(",") if key.strip()]
    options = config.said()
    if _is_given("system"):  # even the default one, which then keeps the fit from starting on a preset
        options["system"] = config.system
    with stages("Fitting the memory system") as shown:
        from npusim.cli.calibration_text import print_calibration
        from npusim.explore.calibration.calibrate import calibrate

        found = calibrate(measurements, keys, on_trial=shown.trial, on_stage=shown.stage, **options)
    found.write(output)
    if as_json:
        print_json(found.to_dict())
        return
    print_calibration(found)
    print_fact(
        "Wrote", f"{output}; use it with {'--board' if found.system.board else '--system'} {shlex.quote(output)}"
    )


def _write_kit(folder: Path, config: Config, as_json: bool) -> None:
    with stages("Writing the kit") as shown:
        from npusim.demo.kit import README, TABLE, write_kit

        kit = write_kit(folder, config, shown.stage)
    if as_json:
        print_json({"version": 1, "npu": kit.npu, "board": kit.board.name, "table": str(folder / TABLE)})
        return
    print_fact("NPU", f"{kit.npu}, compiled as for {kit.board.name}")
    if not (config.npu or config.board or _is_given("system")):
        print_fact("Assumed", f"the NPU is {kit.npu}, the default; --npu or --board names another")
    print_fact("Wrote", f"{kit.models} models with their C arrays, and {kit.rows} rows to fill in")
    print_fact("Next", f"measure as {folder / README} says, and run: {kit.command}")


def _is_given(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE
