"""Compiles a source model with Vela. It runs in a subprocess, because it prints and sometimes crashes."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import platformdirs

from npudriver import files
from npudriver.errors import Error
from npudriver.memory_modes import MEMORY_MODES
from npudriver.npus import Npu

SYSTEM_NAME = "npusim"
FAST_MEMORY_BYTES = 384 * 1024  # in Dedicated_Sram, unless --arena-cache-size says otherwise
_AREAS = {"sram": "Axi0", "ext": "Axi1"}
_ARM_SYSTEMS = {"u55": "Ethos_U55_High_End_Embedded", "u65": "Ethos_U65_High_End", "u85": "Ethos_U85_SYS_DRAM_Low"}
_FAILURE_LINES = 4
_OWN_OPTIONS = {"--accelerator-config": "--npu", "--memory-mode": "--memory-mode", "--output-dir": "-o"}


@dataclass(frozen=True)
class Settings:
    memory_mode: str | None = None
    system_config: str = ""  # the keys of a System_Config section; one of Arm's systems if empty
    options: Sequence[str] = ()
    retune: bool = False  # the user asked for `system_config`, so a file that is already compiled is refused


@dataclass(frozen=True)
class Compilation:
    output: bytes
    debug_database: str
    log: str


def cache_folder() -> Path:
    return Path(os.environ.get("NPUSIM_CACHE") or platformdirs.user_cache_dir("npusim"))


def version() -> str:
    return metadata.version("ethos-u-vela")


def compile_model(model: bytes, suffix: str, npu: Npu, memory_mode: str, settings: Settings) -> Compilation:
    """Compiles `model`, or finds the result of an identical compilation in the cache."""
    for option, instead in _OWN_OPTIONS.items():
        if _is_given(option, settings.options):
            raise Error(f"npusim sets Vela's {option} itself; use npusim's {instead}")
    config = _config(memory_mode, settings.system_config)
    arguments = ["--accelerator-config", npu.name, "--memory-mode", SYSTEM_NAME, *settings.options]
    is_raw = any(word.rpartition("=")[2] == "raw" for word in settings.options)
    if not (is_raw and _is_given("--debug-force-legacy-core", settings.options)):  # with which Vela would fail
        arguments.append("--enable-debug-db")
    if not _is_given("--system-config", settings.options):
        arms = ["--system-config", _ARM_SYSTEMS[npu.family.name], "--config", os.path.join("Arm", "vela.ini")]
        arguments += ["--system-config", SYSTEM_NAME] if settings.system_config else arms
    recipe = json.dumps([version(), arguments, config, named_configs(settings.options)]).encode()
    entry = cache_folder() / "vela" / f"{hashlib.sha256(recipe + model).hexdigest()}.zip"
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(entry) as archive:
        return Compilation(archive.read("output"), archive.read("debug").decode(), archive.read("log").decode())
    compilation = _run(model, suffix, config, arguments)
    with suppress(Error):  # a cache that cannot be written only costs time
        files.write_files({entry: _archive(compilation)})
    return compilation


def named_configs(options: Sequence[str]) -> list[str]:
    """The text of each .ini file that the options name, since a compilation depends on it too."""
    values = (word.partition("=")[2] if word.startswith("--") else word for word in options)
    return [files.read_text(value) for value in values if value.endswith(".ini") and os.path.isfile(value)]


def _is_given(option: str, words: Sequence[str]) -> bool:
    """Vela also takes any unambiguous start of an option."""
    return any(len(name := word.partition("=")[0]) > len("--") and option.startswith(name) for word in words)


def _archive(compilation: Compilation) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("output", compilation.output)
        archive.writestr("debug", compilation.debug_database)
        archive.writestr("log", compilation.log)
    return buffer.getvalue()


def _config(memory_mode: str, system_config: str) -> str:
    ports = MEMORY_MODES[memory_mode]
    lines = [
        f"[Memory_Mode.{SYSTEM_NAME}]",
        f"const_mem_area={_AREAS[ports['constants']]}",
        f"arena_mem_area={_AREAS[ports['arena']]}",
        f"cache_mem_area={_AREAS[ports['fast']]}",
    ]
    if ports["arena"] != ports["fast"]:
        lines.append(f"arena_cache_size={FAST_MEMORY_BYTES}")
    return "\n".join([*lines, f"[System_Config.{SYSTEM_NAME}]", system_config, ""])


def _run(model: bytes, suffix: str, config: str, arguments: list[str]) -> Compilation:
    with tempfile.TemporaryDirectory(prefix="npusim-") as scratch:
        source, ini, results = Path(scratch, f"model{suffix}"), Path(scratch, "npusim.ini"), Path(scratch, "out")
        files.write_files({source: model, ini: config.encode()})
        command = [sys.executable, "-P", "-m", "ethosu.vela", source, "--config", ini, "--output-dir", results]
        finished = subprocess.run(
            [*map(str, command), *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
        log = finished.stdout.replace(f"{scratch}{os.sep}", "")
        outputs = sorted(results.glob("model_vela*"))
        if finished.returncode or not outputs:
            raise Error(_failure(finished.returncode, log))
        databases = (path.read_text(errors="replace") for path in results.glob("*_debug.xml"))
        return Compilation(outputs[0].read_bytes(), next(databases, ""), log)


def _failure(status: int, log: str) -> str:
    """Quotes the log from its last complaint on, since the reason often follows on the next lines."""
    lines = [line for line in log.splitlines() if line.strip()] or ["it printed nothing"]
    complaints = [
        n for n, line in enumerate(lines) if re.match(r"(?! ).*(error|exception|assert)", line, re.IGNORECASE)
    ]
    raised = [n for n in complaints if re.match(r"[\w.]+(Error|Exception)\b", lines[n])]
    quoted = lines[(raised or complaints or [-2])[-1] :][:_FAILURE_LINES]
    verb = f"crashed with signal {-status} on" if status < 0 else "could not compile"
    return f"Vela {version()} {verb} it: {' '.join(map(str.strip, quoted))}"
