import json

import click

from npudriver import files
from npusim.cli.options import config_options, json_option
from npusim.cli.output import finding
from npusim.config import Config


@click.command("disasm")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", help="Write there, as UTF-8, instead of to standard output.")
@json_option
@config_options()
def command(file: str, output: str | None, as_json: bool, config: Config) -> None:
    """Print FILE's command streams as text that asm reads back.

    A damaged stream is printed as far as it can be read, and the exit status is then 1.
    """
    from npusim.debug.assembly.disassembling import disasm

    listing = disasm(file, **config.said())
    text = json.dumps(listing.to_dict()) + "\n" if as_json else str(listing)
    if output is None:
        click.echo(text, nl=False)
    else:
        files.write_text(output, text)
    if listing.problems:
        finding("; ".join(listing.problems))
