"""The options that several commands share."""

import functools
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from npudriver import files
from npusim.cli.output import working
from npusim.support.logs import LEVELS, set_log_level

if TYPE_CHECKING:
    from npusim.simulator import Simulator

Command = Callable[..., Any]


@dataclass(frozen=True)
class Target:
    """What the shared options chose, under the names that `Simulator` gives them."""

    npu: str | None = None
    system: str = "corstone-fvp"
    memory_mode: str | None = None
    overrides: dict[str, str] = field(default_factory=dict)
    vela_options: tuple[str, ...] = ()
    retune: bool = False
    delegate: int | None = None
    vela_command: str | None = None

    def simulator(self, path: files.PathLike, **more: Any) -> "Simulator":
        with working(f"Reading {path}, and compiling it if it is a source model"):
            from npusim.simulator import Simulator

            return Simulator(path, **vars(self), **more)


def _start_logging(ctx: click.Context, option: click.Parameter, level: str) -> None:
    set_log_level(level)


def read_settings(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    settings = {}
    for text in given:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{text!r} is not KEY=VALUE, as in ext.read_latency=128")
        settings[key] = value
    return settings


def read_words(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(word for text in given for word in shlex.split(text))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


log_level_option = click.option(
    "--log-level",
    type=click.Choice(LEVELS, case_sensitive=False),
    metavar="LEVEL",
    default="warning",
    expose_value=False,
    callback=_start_logging,
    help="debug, info, warning (the default), error or fatal.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the random input."
)

source_option = click.option("--source", metavar="MODEL", help="The .tflite model that a compiled file came from.")

region_option = click.option(
    "--region", "regions", metavar="N=FILE", multiple=True, help="Memory for a bare stream. Repeatable."
)


def input_options(command: Command) -> Command:
    kinds = "A .npy, raw, C, PNG or JPEG file, or a folder of them. Once for each input."
    inputs = click.option("--input", "input_files", metavar="FILE", multiple=True, help=kinds)
    pixels = click.option(
        "--pixel-range", metavar="BLACK,WHITE", help="The real values that pictures span, as in -1,1."
    )
    return inputs(pixels(command))


_TARGET_OPTIONS = (
    click.option("--npu", metavar="NAME", help="Such as ethos-u65-256. Default: the file's own, or ethos-u55-128."),
    click.option(
        "--system",
        metavar="NAME|FILE",
        default=Target.system,
        help="The memory system: corstone-fvp (the default), corstone-fpga, rtl-core or a file.",
    ),
    click.option(
        "--memory-mode", metavar="MODE", help="Sram_Only, Shared_Sram, Dedicated_Sram_384KB, or another in the .ini."
    ),
    click.option(
        "--set",
        "overrides",
        metavar="KEY=VALUE",
        multiple=True,
        callback=read_settings,
        help="Change the system, as in ext.read_latency=128. Repeatable.",
    ),
    click.option("--retune", is_flag=True, help="Have Vela compile for the system as --set leaves it."),
    click.option("--optimise", metavar="GOAL", help="Vela's strategy: Performance or Size."),
    click.option("--arena-cache-size", metavar="SIZE", help="The SRAM that Vela may plan with, as in 256KiB."),
    click.option(
        "--vela",
        metavar="OPTIONS",
        multiple=True,
        callback=read_words,
        help="Any other options of Vela's, in quotes. Repeatable.",
    ),
    click.option("--vela-command", metavar="PATH", help="Compile with this Vela, and not with the installed one."),
    click.option("--delegate", type=int, metavar="N", help="Take one NPU part alone, counted from 0."),
    log_level_option,
)


def target_options(command: Command) -> Command:
    """Gives a command the shared options, which reach it as one argument, `target`."""

    @functools.wraps(command)
    def with_target(**given: Any) -> Any:
        given["vela_options"] = vela_words(given.pop("optimise"), given.pop("arena_cache_size")) + given.pop("vela")
        target = Target(**{name: given.pop(name) for name in Target.__dataclass_fields__})
        return command(target=target, **given)

    for option in reversed(_TARGET_OPTIONS):
        option(with_target)
    return with_target


def vela_words(optimise: str | None, arena_cache_size: str | None) -> tuple[str, ...]:
    from npudriver.errors import choose
    from npudriver.regions import parse_size

    words: tuple[str, ...] = ()
    if optimise is not None:
        words += ("--optimise", choose(optimise, ("Performance", "Size"), "strategy"))
    if arena_cache_size is not None:
        words += ("--arena-cache-size", str(parse_size(arena_cache_size)))
    return words
