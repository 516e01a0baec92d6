"""The command line: arguments and printing. A command is imported only when it is used."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from npudriver import Error, Fault
from npudriver.errors import ChoiceError, DamagedStreamError, choose
from npusim.cli.output import FINDING, INTERRUPTED, PIPE_CLOSED, UNUSABLE, complain

# Each is a module of this package with a click command called `command`.
COMMANDS = {
    "demo": "Build a small network, run it, check it and write its trace and timeline.",
    "boards": "List the boards, or show one with the source of each figure.",
    "compile": "Compile a model with Vela into a command stream.",
    "run": "Simulate a model or a command stream: values, latency and a trace.",
    "advise": "Say what to change in a model, its compilation and its placement.",
    "boot": "Run Corstone-300 firmware on QEMU, with the simulated NPU attached.",
    "stand-in": "Write executables that take the place of Arm's FVPs in a script.",
    "plot": "Draw a trace: its timeline, layers, roofline or SRAM.",
    "inspect": "Show the subgraphs, the memory map and the peak arena.",
    "disasm": "Print the command streams as text.",
    "asm": "Turn that text back into a command stream.",
    "check": "Find what in a command stream would hang or corrupt real hardware.",
    "verify": "Compare each layer with a reference interpreter.",
    "sweep": "Time a model on many NPUs and memory systems, and find the smallest that will do.",
    "diff": "Compare two runs layer by layer.",
    "calibrate": "Fit a board to times or cycles that were measured on it.",
}


def command_named(name: str) -> click.Command:
    return import_module(f"{__name__}.{name.replace('-', '_')}").command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command_named(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not (ctx.resilient_parsing or args[0].startswith("-")):
            args = [choose(args[0], COMMANDS, "command"), *args[1:]]
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would report it with the status of a finding
            _drop_unwritten_output()
            ctx.exit(PIPE_CLOSED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="npusim")
def _npusim() -> None:
    """A bit-exact, cycle-approximate simulator of Arm's Ethos-U NPUs.

    Start with 'npusim demo', then try 'npusim run MODEL.tflite --trace'.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _npusim.main(arguments, "npusim", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return UNUSABLE
    except (click.Abort, KeyboardInterrupt):
        complain("interrupted")
        return INTERRUPTED
    except ChoiceError as error:
        complain(*error.lines)
        return UNUSABLE
    except Error as error:
        complain(str(error))
        return FINDING if isinstance(error, Fault) and not isinstance(error, DamagedStreamError) else UNUSABLE
    except MemoryError:
        complain("this computer ran out of memory")
        return UNUSABLE
    except OSError as error:
        complain(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        _drop_unwritten_output()
        return UNUSABLE


def _drop_unwritten_output() -> None:
    """Or Python would try again, and fail aloud, on its way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
