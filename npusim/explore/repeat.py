"""The command that repeats a run."""

import hashlib
import shlex
from collections.abc import Sequence

from npudriver import files
from npudriver.regions import RegionSource
from npusim.boards.system import System
from npusim.boards.system_files import load_system
from npusim.result import Result
from npusim.simulator import Simulator

SYSTEM_FILE = "system.toml"  # stands for a system that was built in Python


def command_of(simulator: Simulator, result: Result, more: Sequence[str] = ()) -> str:
    given, options = simulator._given, result.options
    model = f"./{result.model}" if result.model.startswith("-") else result.model
    system = _system_text(given["system"])
    words = ["npusim", "run", model]
    for name in ("npu", "memory_mode"):
        # A compilation's defaults stay unsaid: to name the mode that Vela chose could lift the cap on the cache.
        if given[name] or simulator.program.compiler is None:
            words += [_flag(name), getattr(result, name)]
    words += ["--system", system]
    for key, value in options["overrides"].items():
        words += ["--set", f"{key}={value}"]
    for number, content in (given["regions"] or {}).items():
        words += ["--region", f"{number}={_region_text(number, content)}"]
    for name in ("delegate", "source", "vela_command"):
        words += [] if given[name] is None else [_flag(name), str(given[name])]
    words += [f"--vela={shlex.join(options['vela_options'])}"] if options["vela_options"] else []
    words += ["--retune"] if options["retune"] else []
    words += ["--timing-only"] if result.outputs is None else []  # values can choose the path that is timed
    return shlex.join([*words, *more])


def _flag(argument: str) -> str:
    return f"--{argument.replace('_', '-')}"


def _system_text(system: files.PathLike | System) -> str:
    if not isinstance(system, System):
        return str(system)
    return f"{system.ini.files[-1]}:{system.ini.name}" if system.ini and not system.is_changed else SYSTEM_FILE


def system_file_of(simulator: Simulator) -> str:
    """Without the overrides, as Vela compiles for the system that it is given."""
    return load_system(simulator._given["system"], simulator.program.npu).to_toml()


def _region_text(number: int, content: RegionSource) -> str:
    if isinstance(content, tuple):
        return "{}+{}".format(*content)
    return f"region{number}.bin" if isinstance(content, bytes) else str(content)


def checksum_of(result: Result) -> str:
    """The model's SHA-256; empty if it is not one file."""
    file, _ = files.split_path(result.model)
    return hashlib.sha256(files.read_bytes(file)).hexdigest() if file.is_file() else ""
