import click

from npudriver import Error, files
from npusim.cli.options import json_option, log_level_option
from npusim.cli.output import print_fact, print_json


@click.command("asm")
@click.argument("text")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write, or with --into the folder.")
@click.option("--into", metavar="FILE", help="Put the streams in place of this file's own, with its constants.")
@click.option("--npu", metavar="NAME", help="For a text with no .npu line.")
@json_option
@log_level_option
def command(text: str, output: str, into: str | None, npu: str | None, as_json: bool) -> None:
    """Turn the file TEXT, as disasm prints it, into a command stream.

    Names go to FILE.names.json, where the other commands find them. A second stream goes to NAME.1.bin, and so on.
    """
    from npusim.analysis.assembly import asm, write_assembled

    source = files.read_text(text)
    try:
        program = asm(source, npu, into=into)
    except Error as error:
        raise Error(f"{text}: {error}") from None
    written = [str(path) for path in write_assembled(program, output, as_folder=into is not None)]
    if as_json:
        print_json({"npu": program.npu.name, "files": written})
    else:
        print_fact("Wrote", ", ".join(written))
