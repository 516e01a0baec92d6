"""An FVP's command line, as a plan for `boot`."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from npudriver.errors import Error
from npusim.config import Config
from npusim.firmware import plan, semihosting
from npusim.firmware.fvp.executables import FVPS
from npusim.firmware.fvp.parameters import parameters_of, settings_in
from npusim.firmware.signs import Wishes

_INSTANCE = re.compile(r"^(?:[\w.]+\.)?cpu[0*]?=")  # in front of a file's name
_SPACE = re.compile(r"@(?:Memory|0):(?=[^@]*$)")  # in front of an address


class Request(NamedTuple):
    plan: plan.Plan
    in_file: str
    out_file: str
    wants_totals: bool
    is_fast: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(message)


def _parser(name: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=name, allow_abbrev=False, description="npusim, in the place of Arm's FVP of this name.")
    add = parser.add_argument
    add("images", nargs="*", metavar="IMAGE", help="the firmware")
    add("-a", "--application", action="append", default=[], metavar="IMAGE", help="the firmware")
    add("--data", action="append", default=[], metavar="FILE@ADDRESS", help="load a file before the start")
    add("--dump", action="append", default=[], metavar="FILE@ADDRESS,SIZE", help="save memory at the end")
    add("-C", "--parameter", action="append", default=[], metavar="KEY=VALUE", help="set a parameter")
    add("-f", "--config-file", action="append", default=[], metavar="FILE", help="set those in a file, before -C")
    add("-T", "--timelimit", "--cpulimit", metavar="SECONDS", help="end the run after this long, with status 1")
    add("--stat", action="store_true", help="print totals at the end")
    add("-q", "--quiet", action="store_true", help="has no effect")
    add("-Q", "--quantum", metavar="N", help="has no effect")
    return parser


def request_of(name: str, words: Sequence[str], needs_image: bool = True) -> Request:
    given, unknown = _parser(name).parse_known_intermixed_args(words)
    if unknown:
        raise Error(f"the option {unknown[0].partition('=')[0]} is refused: npusim does not model it")
    images = [_plain(image) for image in (*given.application, *given.images)]
    if not (images or needs_image):
        images = [""]
    if len(images) != 1:
        raise Error(f"give one image, with -a, and not {len(images)}; others can be loaded with --data")

    fvp = FVPS[name]
    from_files = [setting for path in given.config_file for setting in settings_in(path)]
    parameters = parameters_of(fvp, [*from_files, *given.parameter])
    if not os.path.isdir(parameters.folder):
        raise Error(f"semihosting-cwd is {parameters.folder}, which is not a folder")
    hosting = semihosting.Settings(
        Path(parameters.folder),
        parameters.command_line or Path(images[0]).name,
        tuple(parameters.heap_and_stack.values()),
    )
    asked = plan.Plan(
        images[0],
        plan.unset_config(Config(npu=f"ethos-{fvp.family}-{parameters.macs}")),
        data=[plan.data_file(_plain(text)) for text in given.data],
        dumps=[plan.dump(_plain(text)) for text in given.dump],
        timeout=None if given.timelimit is None else plan.seconds_in(given.timelimit),
        wishes=Wishes(ends_at_eot=parameters.ends_at_eot, tag=os.fsencode(parameters.tag)),
        semihosting=hosting if parameters.semihosts else None,
        joined_uarts=sorted(parameters.joined_uarts),
    )
    return Request(asked, parameters.in_file, parameters.out_file, given.stat, parameters.is_fast)


def _plain(text: str) -> str:
    """Without the CPU and the address space, of each of which there is only one."""
    return _SPACE.sub("@", _INSTANCE.sub("", text))
