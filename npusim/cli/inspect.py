import click

from npusim.cli.options import config_options, json_option
from npusim.cli.output import FINDING, print_json
from npusim.config import Config


@click.command("inspect")
@click.argument("file")
@click.option(
    "--arena",
    metavar="BYTES",
    help="The size of the board's arena, as in 128KiB. Exit with status 1 if it is too small.",
)
@json_option
@config_options()
def command(file: str, arena: str | None, as_json: bool, config: Config) -> None:
    """Show FILE's subgraphs, their tensors, its memory map and the layer that needs most arena."""
    from npusim.debug.inspection import inspect
    from npusim.support.quantities import parse_size

    report = inspect(file, arena=None if arena is None else parse_size(arena), **config.said())
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(str(report))
    if report.fits is False:
        raise click.exceptions.Exit(FINDING)
