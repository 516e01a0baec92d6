import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npusim.cli.boot import check_files, standard_input, standard_output, tell_totals
from npusim.cli.output import complain, finding, print_fact
from npusim.firmware.fvp.executables import FVPS, OPTIONS_RELEASE, write_executables
from npusim.support.text import printable

if TYPE_CHECKING:
    from npusim.firmware.fvp.arguments import Request


@click.command("stand-in")
@click.argument("words", nargs=-1, metavar="DIR")
@click.option("--direct", is_flag=True, help="Run the program that ExecuTorch's runner is given, without its firmware.")
@click.option("--as", "name", type=click.Choice(list(FVPS)), hidden=True)  # with which the executables call us
def command(words: tuple[str, ...], direct: bool, name: str | None) -> int:
    """Write executables with the names of Arm's FVPs into DIR.

    With DIR first on its PATH, a script that calls an FVP then runs its firmware as 'npusim boot' does.
    """
    if name is not None:
        return _act_as(name, words, direct)
    if len(words) != 1 or not words[0]:
        raise click.UsageError("give one folder, as in: npusim stand-in build/fvp")
    for path in write_executables(Path(words[0]), direct):
        print_fact("Wrote", str(path))
    if direct:
        print_fact("Note", "they run an ExecuTorch runner's program directly, and no firmware")
    print_fact("Next", f'export PATH={shlex.quote(os.path.abspath(words[0]))}:"$PATH"')
    return 0


def _act_as(name: str, words: Sequence[str], is_direct: bool) -> int:
    from importlib.metadata import version

    identity = f"npusim {version('npusim')}, standing in for {name}"
    complain(f"this is {identity}, and not Arm's FVP")
    if "--version" in words:
        click.echo(f"Takes the options of Fast Models [{OPTIONS_RELEASE}]. This is {identity}.")
        return 0

    from npusim.firmware.fvp.arguments import request_of

    request = request_of(name, words, needs_image=not is_direct)
    return _run_directly(request) if is_direct else _boot(request)


def _boot(request: "Request") -> int:
    from npusim.firmware.booting import boot
    from npusim.firmware.fvp.parameters import STANDARD_STREAM

    in_file, out_file = request.in_file, request.out_file
    check_files(request.plan, [in_file], [] if out_file == STANDARD_STREAM else [out_file])
    with ExitStack() as stack:
        source = standard_input() if in_file == STANDARD_STREAM else stack.enter_context(open(in_file)).fileno()
        sink = standard_output() if out_file == STANDARD_STREAM else stack.enter_context(open(out_file, "wb"))
        booted = boot(request.plan, source, sink, complain)
    if request.wants_totals:
        tell_totals(booted)
    return booted.status


def _run_directly(request: "Request") -> int:
    """What was done goes to the console, because that is what scripts keep."""
    from npusim.firmware.fvp.direct import TimeIsUp, run_directly

    try:
        done = run_directly(request.plan, is_timed=request.wants_totals or not request.is_fast)
    except TimeIsUp as late:
        finding(str(late))
    with click.open_file(request.out_file, "w", errors="backslashreplace") as console:
        console.writelines(f"npusim: {printable(line)}\n" for line in done)
    return 0
