import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from npudriver import Error, files
from npusim.cli.options import ConfigFlags, with_given
from npusim.cli.output import complain, refuse_overwriting, usual_trace_file
from npusim.config import OPTIONS, Config

if TYPE_CHECKING:
    from npusim.firmware.booting import Booted
    from npusim.firmware.plan import Plan

_SETTINGS = ConfigFlags({name: OPTIONS[name] for name in ("board", "overrides")})


@click.command("boot")
@click.argument("image")
@click.option(
    "--npu", metavar="NAME", help="The NPU, such as u65-256. Default: the one that the models are for, or u55-128."
)
@click.option("--data", metavar="FILE@ADDRESS", multiple=True, help="Load a file into memory first. Repeatable.")
@click.option("--dump", "dumps", metavar="FILE@ADDRESS,SIZE", multiple=True, help="Save memory at the end. Repeatable.")
@click.option("--timeout", metavar="SECONDS", help="End the run after this long, with status 1.")
@click.option("--expect-output", metavar="REGEX", help="End the run, with status 0, once the console matches this.")
@click.option(
    "--semihosting-folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The only folder whose files the firmware may use. Default: the current one.",
)
@click.option("--command-line", metavar="TEXT", help="What semihosting gives the firmware as its command line.")
@click.option(
    "--source", "sources", metavar="MODEL", multiple=True, help="A source model, for its layers' names. Repeatable."
)
@click.option("--trace", is_flag=True, help="Write a trace for Perfetto, named after IMAGE, in traces/.")
@click.option("--trace-file", metavar="FILE", help="Write the trace to this file.")
@click.option("--report", metavar="FILE", help="Write an HTML page that covers every inference.")
@click.option(
    "--system",
    metavar="NAME|FILE",
    help="The memory system, until firmware sets the adapters. Default: corstone-unset.",
)
@_SETTINGS.declared
def command(
    image: str,
    npu: str | None,
    data: tuple[str, ...],
    dumps: tuple[str, ...],
    timeout: str | None,
    expect_output: str | None,
    semihosting_folder: Path,
    command_line: str | None,
    sources: tuple[str, ...],
    trace: bool,
    trace_file: str | None,
    report: str | None,
    system: str | None,
    **settings: Any,
) -> int:
    """Run the Corstone-300 firmware IMAGE on QEMU, with the simulated NPU attached.

    Its console is standard input and output, and its exit status is the command's.
    """
    from npusim.firmware import plan, semihosting
    from npusim.firmware.booting import boot
    from npusim.firmware.signs import Wishes

    config = with_given(Config(npu=npu), _SETTINGS.take(settings))
    config = config if system is None else replace(config, system=system)
    if trace and trace_file is None:
        trace_file = usual_trace_file(image)
    asked = plan.Plan(
        image,
        config if system or config.board else plan.unset_config(config),
        data=list(map(plan.data_file, data)),
        dumps=list(map(plan.dump, dumps)),
        sources=sources,
        timeout=None if timeout is None else plan.seconds_in(timeout),
        wishes=Wishes(expected=None if expect_output is None else _pattern(expect_output)),
        semihosting=semihosting.Settings(semihosting_folder, command_line or Path(image).name),
        is_traced=trace_file is not None or report is not None,
    )
    check_files(asked, config.files_read(), [path for path in (trace_file, report) if path is not None])

    booted = boot(asked, standard_input(), standard_output(), complain)
    tell_totals(booted)
    if booted.traced and trace_file is not None:
        booted.traced.result.write_trace(trace_file)
        complain(f"wrote {trace_file}")
    if booted.traced and report is not None:
        from npusim.explore.report import firmware_page

        words = _repeating(click.get_current_context(), booted.npu)
        files.write_text(report, firmware_page(*booted.traced, shlex.join(words)))
        complain(f"wrote {report}")
    return booted.status


def check_files(plan: "Plan", also_read: Sequence[str], also_written: Sequence[str]) -> None:
    """Refuses, before the run, a file that it could not or must not write."""
    written = [*(each.path for each in plan.dumps), *also_written]
    refuse_overwriting([plan.image, *(each.path for each in plan.data), *plan.sources, *also_read], written)
    for path in written:
        files.require_writable(path)


def standard_input() -> int | None:
    """Its file descriptor, if it has one."""
    with suppress(AttributeError, OSError, ValueError):
        return sys.stdin.fileno()
    return None


def standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise Error("standard output is closed, so the console has nowhere to go; send it to /dev/null instead")
    return sys.stdout.buffer


def tell_totals(booted: "Booted") -> None:
    from npusim.views.stretches import stretch_lines, totals_text

    complain(totals_text(booted.stretches, booted.npu), *stretch_lines(booted.stretches))
    if (timing := booted.timing) and timing.system.board is None and timing.has_usual_ports:
        config = replace(timing.config, npu=None, memory_mode=timing.layout)
        complain(f"'npusim run' times a model in the same way with {shlex.join(config.words())}")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise Error(f"--expect-output '{text}' is not a regular expression: {error}") from None


def _repeating(context: click.Context, npu: str) -> Sequence[str]:
    """The command without the files that it writes."""
    given = context.params
    image = f"./{given['image']}" if given["image"].startswith("-") else given["image"]
    words = ["npusim", "boot", image, f"--npu={npu}"]
    for name in ("system", "board", "timeout", "expect_output", "command_line"):
        words += [f"--{name.replace('_', '-')}={given[name]}"] if given[name] else []
    words += [f"--data={each}" for each in given["data"]] + [f"--source={each}" for each in given["sources"]]
    words += OPTIONS["overrides"].flag.words(given["set"] or {})
    folder = given["semihosting_folder"]
    return words + ([f"--semihosting-folder={folder}"] if folder != Path() else [])
