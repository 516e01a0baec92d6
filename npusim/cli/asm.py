import click

from npudriver import Error, files
from npusim.cli.options import config_options, json_option
from npusim.cli.output import print_fact, print_json
from npusim.config import Config


@click.command("asm")
@click.argument("text")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write, or with --into the folder.")
@click.option("--into", metavar="FILE", help="Replace this model's streams, and keep its constants and tensors.")
@json_option
@config_options()
def command(text: str, output: str, into: str | None, as_json: bool, config: Config) -> None:
    """Turn the file TEXT, as disasm prints it, into a command stream.

    The operations' names go to FILE.names.json, where the other commands find them. If --into names a source model,
    give the same options that disasm had. If the text has no .npu line, give --npu.
    """
    from npusim.debug.assembly.assembling import asm, write_assembled

    if into is None and config != Config(config.npu):
        raise click.UsageError("the system and Vela's options are for the model that --into names; add --into")
    source = files.read_text(text)
    try:
        program = asm(source, into=into, **config.said())
    except Error as error:
        raise Error(f"{text}: {error}") from None
    written = [str(path) for path in write_assembled(program, output, as_folder=into is not None)]
    if as_json:
        print_json({"npu": program.npu.name, "files": written})
    else:
        print_fact("Wrote", ", ".join(written))
