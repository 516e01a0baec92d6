from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from npusim.cli.options import Command, Target, json_option, read_settings, read_words, target_options, vela_words
from npusim.cli.output import print_json, working

if TYPE_CHECKING:
    from npusim import Result

# The shared options that a side can have for itself, by the field of `Target` that each sets, if it has one.
_OWN_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "npu": ("--npu", {"metavar": "NAME"}),
    "system": ("--system", {"metavar": "NAME|FILE"}),
    "memory_mode": ("--memory-mode", {"metavar": "MODE"}),
    "overrides": ("--set", {"metavar": "KEY=VALUE", "multiple": True, "callback": read_settings}),
    "optimise": ("--optimise", {"metavar": "GOAL"}),
    "arena_cache_size": ("--arena-cache-size", {"metavar": "SIZE"}),
    "vela_options": ("--vela", {"metavar": "OPTIONS", "multiple": True, "callback": read_words}),
    "vela_command": ("--vela-command", {"metavar": "PATH"}),
}


def _side_options(command: Command) -> Command:
    for field, (flag, details) in reversed(_OWN_OPTIONS.items()):
        for side in "ba":
            click.option(f"{flag}-{side}", f"{field}_{side}", help=f"{flag} for {side.upper()} alone.", **details)(
                command
            )
    return command


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option(
    "--top", type=click.IntRange(min=0), default=12, metavar="N", help="How many layers to list. Default: 12."
)
@json_option
@target_options
@_side_options
def command(a: str, b: str, top: int, as_json: bool, target: Target, **own: Any) -> None:
    """Compare two runs layer by layer, largest change first. A and B are saved traces, or any files that run.

    An option applies to both, unless it ends in -a or -b:

    \b
      npusim diff old.tflite new.tflite --npu ethos-u55-256
      npusim diff kws.tflite kws.tflite --set-b ext.read_latency=128
    """
    from npusim.explore.diff import diff, is_trace

    if is_trace(a) and is_trace(b) and target != Target():
        raise click.UsageError("A and B are saved traces, so no NPU, system or setting can change them")
    chosen = {side: {field: value for field in _OWN_OPTIONS if (value := own[f"{field}_{side}"])} for side in "ab"}
    for side, path in (("a", a), ("b", b)):
        if chosen[side] and is_trace(path):
            flag, _ = _OWN_OPTIONS[next(iter(chosen[side]))]
            raise click.UsageError(
                f"{side.upper()} is a saved trace, so {flag}-{side} cannot change it; give the model"
            )
    found = diff(_result(a, target, chosen["a"]), _result(b, target, chosen["b"]))
    if as_json:
        print_json(found.to_dict())
    else:
        click.echo(found.summary(top))


def _result(path: str, shared: Target, own: dict[str, Any]) -> "Result":
    from npusim import Result
    from npusim.explore.diff import is_trace

    if is_trace(path):
        return Result.read_trace(path)
    named = vela_words(own.pop("optimise", None), own.pop("arena_cache_size", None))
    added = {
        "overrides": shared.overrides | own.get("overrides", {}),
        "vela_options": shared.vela_options + named + own.get("vela_options", ()),
    }
    simulator = replace(shared, **own | added).simulator(path)
    with working("Simulating"):
        return simulator.estimate()
