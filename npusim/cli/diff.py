from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from npusim.boards import DEFAULT_SYSTEM
from npusim.cli.gates import conclude, gates_entry
from npusim.cli.options import Command, ConfigFlags, Given, config_options, json_option, simulator_for, with_given
from npusim.cli.output import print_json, working
from npusim.cli.percent import Percent
from npusim.config import Config, offered

if TYPE_CHECKING:
    from npusim import Result

_VARYING = {name: option for name, option in offered().items() if option.varies}
_SIDES = {side: ConfigFlags(_VARYING, side) for side in "ab"}


def _side_options(command: Command) -> Command:
    pairs = zip(_SIDES["a"].declarations(), _SIDES["b"].declarations(), strict=True)
    for declare in reversed([declare for pair in pairs for declare in pair]):
        declare(command)
    return command


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option(
    "--top", type=click.IntRange(min=0), default=12, metavar="N", help="How many layers to list. Default: 12."
)
@click.option(
    "--max-regression",
    type=Percent(),
    metavar="PERCENT",
    help="Exit with status 1 if B's whole latency is more than this above A's, as in 5%.",
)
@json_option
@config_options()
@_side_options
def command(
    a: str, b: str, top: int, max_regression: Fraction | None, as_json: bool, config: Config, **side_arguments: Any
) -> None:
    """Compare two runs layer by layer, largest change first. A and B are saved traces, or any files that run.

    An option applies to both, unless it ends in -a or -b:

    \b
      npusim diff old.tflite new.tflite --npu ethos-u55-256
      npusim diff kws.tflite kws.tflite --set-b ext.read_latency=128
      npusim diff kws.tflite kws.tflite --board renesas-ra8p1 --cpu-only-b
    """
    from npusim.explore.diff import diff, is_trace
    from npusim.explore.gates.regression import regression_gate

    if is_trace(a) and is_trace(b) and config.said():
        raise click.UsageError("A and B are saved traces, so no NPU, system or setting can change them")
    # An empty word, as from a variable that is not set, leaves the side with what both have.
    own = {side: [given for given in flags.take(side_arguments) if given.value != ""] for side, flags in _SIDES.items()}
    for side, path in (("a", a), ("b", b)):
        if own[side] and is_trace(path):
            flag = _SIDES[side].spelling(own[side][0].flag)
            raise click.UsageError(f"{side.upper()} is a saved trace, so {flag} cannot change it; give the model")
    found = diff(_result(a, _for_side(config, own["a"])), _result(b, _for_side(config, own["b"])))
    gates = [] if max_regression is None else [regression_gate(found.a, found.b, max_regression)]
    if as_json:
        print_json(found.to_dict() | gates_entry(gates))
    else:
        click.echo(found.summary(top))
    conclude(gates, as_json)


def _for_side(shared: Config, own: Sequence[Given]) -> Config:
    """A board and a system are one choice, so a side's own replaces the shared one under either name."""
    if any(given.option in ("board", "system") for given in own):
        shared = replace(shared, board=None, system=DEFAULT_SYSTEM)
    return with_given(shared, own)


def _result(path: str, config: Config) -> "Result":
    from npusim import Result
    from npusim.explore.diff import is_trace

    if is_trace(path):
        return Result.read_trace(path)
    simulator = simulator_for(path, config)
    with working("Simulating"):
        return simulator.estimate()
