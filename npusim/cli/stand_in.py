import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click

from npusim.cli.boot import check_files, standard_input, standard_output, tell_totals
from npusim.cli.output import complain, print_fact
from npusim.firmware.fvp.executables import FVPS, OPTIONS_RELEASE, write_executables


@click.command("stand-in")
@click.argument("words", nargs=-1, metavar="DIR")
@click.option("--as", "name", type=click.Choice(list(FVPS)), hidden=True)  # with which the executables call us
def command(words: tuple[str, ...], name: str | None) -> int:
    """Write executables with the names of Arm's FVPs into DIR.

    With DIR first on its PATH, a script that calls an FVP then runs its firmware as 'npusim boot' does.
    """
    if name is not None:
        return _act_as(name, words)
    if len(words) != 1 or not words[0]:
        raise click.UsageError("give one folder, as in: npusim stand-in build/fvp")
    for path in write_executables(Path(words[0])):
        print_fact("Wrote", str(path))
    print_fact("Next", f'export PATH={shlex.quote(os.path.abspath(words[0]))}:"$PATH"')
    return 0


def _act_as(name: str, words: Sequence[str]) -> int:
    from importlib.metadata import version

    identity = f"npusim {version('npusim')}, standing in for {name}"
    complain(f"this is {identity}, and not Arm's FVP")
    if "--version" in words:
        click.echo(f"Takes the options of Fast Models [{OPTIONS_RELEASE}]. This is {identity}.")
        return 0

    from npusim.firmware.booting import boot
    from npusim.firmware.fvp.arguments import request_of
    from npusim.firmware.fvp.parameters import STANDARD_STREAM

    plan, in_file, out_file, wants_totals = request_of(name, words)
    check_files(plan, [in_file], [] if out_file == STANDARD_STREAM else [out_file])
    with ExitStack() as stack:
        source = standard_input() if in_file == STANDARD_STREAM else stack.enter_context(open(in_file)).fileno()
        sink = standard_output() if out_file == STANDARD_STREAM else stack.enter_context(open(out_file, "wb"))
        booted = boot(plan, source, sink, complain)
    if wants_totals:
        tell_totals(booted)
    return booted.status
