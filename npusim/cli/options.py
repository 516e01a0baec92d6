"""The options that several commands share."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from npudriver import files
from npusim.cli.output import working
from npusim.config import Config, Option, offered
from npusim.flags import Flag
from npusim.support.logs import LEVELS, set_log_level

if TYPE_CHECKING:
    from npusim.simulator import Simulator

Command = Callable[..., Any]


def _start_logging(ctx: click.Context, option: click.Parameter, level: str) -> None:
    set_log_level(level)


log_level_option = click.option(
    "--log-level",
    type=click.Choice(LEVELS, case_sensitive=False),
    metavar="LEVEL",
    default="warning",
    expose_value=False,
    callback=_start_logging,
    help="How much to log: debug, info, warning (the default), error or fatal.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of the random input. Default: 0."
)


def input_options(command: Command) -> Command:
    kinds = "A .npy, raw, C, PNG or JPEG file, a folder of them, or a CSV table. Give one for each input of the model."
    inputs = click.option("--input", "input_files", metavar="FILE", multiple=True, help=kinds)
    pixels = click.option(
        "--pixel-range", metavar="BLACK,WHITE", help="The real values of black and white in pictures, as in -1,1."
    )
    return inputs(pixels(command))


class Given(NamedTuple):
    """A flag that was on the command line."""

    flag: Flag
    option: str  # the field of `Config` that it is for
    value: Any


class ConfigFlags:
    """The flags of some of `Config`'s options. With a `side`, they are for that side of a diff, as in --npu-a."""

    def __init__(self, options: Mapping[str, Option], side: str = "") -> None:
        self._options = {flag: name for name, option in options.items() for flag in (*option.shorthands, option.flag)}
        self._side = side

    def declarations(self) -> list[Callable[[Command], Command]]:
        """A decorator of click's for each flag."""
        return [self._declaration(flag) for flag in self._options]

    def declared(self, command: Command) -> Command:
        """A decorator for all of them."""
        for declare in reversed(self.declarations()):
            declare(command)
        return command

    def take(self, arguments: dict[str, Any]) -> list[Given]:
        """Removes these flags from the arguments of a command, and returns those that were given."""
        found = (Given(flag, name, arguments.pop(self._argument(flag))) for flag, name in self._options.items())
        return [given for given in found if given.value is not None]

    def spelling(self, flag: Flag) -> str:
        return f"{flag.name}-{self._side}" if self._side else flag.name

    def _argument(self, flag: Flag) -> str:
        return self.spelling(flag).removeprefix("--").replace("-", "_")

    def _declaration(self, flag: Flag) -> Callable[[Command], Command]:
        details: dict[str, Any] = {
            "help": f"{flag.name} for {self._side.upper()} alone." if self._side else flag.help,
            "callback": functools.partial(_read, flag),
        }
        if flag.kind is bool:
            details |= {"is_flag": True}
        else:
            details |= {"type": flag.kind, "metavar": flag.metavar, "multiple": flag.repeatable}
        return click.option(self.spelling(flag), self._argument(flag), **details)


def _read(flag: Flag, ctx: click.Context, parameter: click.Parameter, given: Any) -> Any:
    """None if the flag is absent."""
    if given is None or given is False or given == ():
        return None
    try:
        return flag.read(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def with_given(config: Config, flags: Iterable[Given]) -> Config:
    for given in flags:
        config = config.adding(**{given.option: given.value})
    return config


def config_options(*also: str, without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Gives a command the flags of `Config`, which reach it as one argument, `config`.

    `also` names options that are not everywhere.
    """
    flags = ConfigFlags(offered(also, without))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_config(**arguments: Any) -> Any:
            config = with_given(Config(), flags.take(arguments))
            return command(config=config, **arguments)

        return flags.declared(log_level_option(with_config))

    return decorate


def simulator_for(path: files.PathLike, config: Config) -> "Simulator":
    with working(f"Reading {path}, and compiling it if it is a source model"):
        from npusim.deployment.deploying import deploy
        from npusim.simulator import simulator_of

        return simulator_of(deploy(path, config))
