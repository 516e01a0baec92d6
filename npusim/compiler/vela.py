"""Compiles a source model with Vela. It runs in a subprocess, because it prints and sometimes crashes."""

import hashlib
import io
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from npudriver import files
from npudriver.errors import Error
from npudriver.npus import Npu
from npusim.compiler import vela_config
from npusim.compiler.settings import Settings
from npusim.compiler.vela_command import Vela, find_vela, run
from npusim.compiler.vela_config import Configuration

_FAILURE_LINES = 4
_OWN_OPTIONS = {"--accelerator-config": "--npu", "--memory-mode": "--memory-mode", "--output-dir": "-o"}


@dataclass(frozen=True)
class Compilation:
    output: bytes
    debug_database: str
    log: str
    notes: tuple[str, ...] = ()  # on where it departs from what the user gave


def cache_folder() -> Path:
    return Path(os.environ.get("NPUSIM_CACHE") or platformdirs.user_cache_dir("npusim"))


def compile_model(model: bytes, suffix: str, npu: Npu, memory_mode: str | None, settings: Settings) -> Compilation:
    """Compiles `model`, or finds the result of an identical compilation in the cache."""
    vela = find_vela(settings.command)
    system, options = vela_config.split_options(settings.options, npu, settings.system)
    arguments = _arguments(vela, suffix, npu, options)
    mode = vela_config.mode_for(memory_mode, npu, system)

    def compiled(configuration: Configuration) -> Compilation:
        return _cached(vela, model, suffix, configuration.own_file, [*configuration.words, *arguments])

    if system is None:
        return compiled(vela_config.without_system(vela, mode if memory_mode else None))
    if not system.files:
        return compiled(vela_config.written_out(system, mode))
    try:
        return compiled(vela_config.from_files(system, mode))
    except Error as refusal:
        if not system.keys:
            raise
        # Vela is stricter than npusim about such things as letter case and comments.
        note = f"{system.name} and {mode.name} were written out afresh for Vela. With the file as it is, {refusal}"
        return replace(compiled(vela_config.written_out(system, mode)), notes=(note,))


def named_configs(options: Sequence[str]) -> list[str]:
    """The digest of each .ini file that the options name, since a compilation depends on it too."""
    values = (word.partition("=")[2] if word.startswith("--") else word for word in options)
    paths = (value for value in values if value.lower().endswith(".ini") and os.path.isfile(value))
    return [hashlib.sha256(files.read_bytes(path)).hexdigest() for path in paths]


def _arguments(vela: Vela, suffix: str, npu: Npu, options: Sequence[str]) -> list[str]:
    """All but the configuration. What npusim adds to the user's options only makes Vela say more."""
    for option, instead in _OWN_OPTIONS.items():
        if is_given(option, options):
            raise Error(f"npusim sets Vela's {option} itself; use npusim's {instead}")
    if npu.is_u85 and vela.is_before(4):
        raise Error(f"{vela} does not know {npu.name}; the Ethos-U85 needs Vela 4.0 or later")
    if suffix == ".tosa" and vela.is_before(4):
        raise Error(f"{vela} cannot compile TOSA; that needs Vela 4.0 or later")
    arguments = ["--accelerator-config", npu.name, *options, "--verbose-config"]
    is_raw = any(word.rpartition("=")[2] == "raw" for word in options)
    if is_raw and suffix == ".tflite" and _uses_python_core(vela, npu, options):
        return arguments  # that core fails if it is asked for a database too
    return [*arguments, "--enable-debug-db"]


def _uses_python_core(vela: Vela, npu: Npu, options: Sequence[str]) -> bool:
    if vela.is_before(5):
        return not (npu.is_u85 or is_given("--debug-force-regor", options))
    return is_given("--debug-force-legacy-core", options)


def is_given(option: str, words: Sequence[str]) -> bool:
    """Vela also takes any unambiguous start of an option."""
    return any(len(name := word.partition("=")[0]) > len("--") and option.startswith(name) for word in words)


def _cached(vela: Vela, model: bytes, suffix: str, config: str, arguments: list[str]) -> Compilation:
    recipe = json.dumps([vela.identity, arguments, config, named_configs(arguments)]).encode()
    entry = cache_folder() / "vela" / f"{hashlib.sha256(recipe + model).hexdigest()}.zip"
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(entry) as archive:
        return Compilation(archive.read("output"), archive.read("debug").decode(), archive.read("log").decode())
    compilation = _run(vela, model, suffix, config, arguments)
    with suppress(Error):  # a cache that cannot be written only costs time
        files.write_files({entry: _archive(compilation)})
    return compilation


def _archive(compilation: Compilation) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("output", compilation.output)
        archive.writestr("debug", compilation.debug_database)
        archive.writestr("log", compilation.log)
    return buffer.getvalue()


def _run(vela: Vela, model: bytes, suffix: str, config: str, arguments: list[str]) -> Compilation:
    with tempfile.TemporaryDirectory(prefix="npusim-") as scratch:
        source, ini, results = Path(scratch, f"model{suffix}"), Path(scratch, "npusim.ini"), Path(scratch, "out")
        files.write_files({source: model, ini: config.encode()})
        own_config = ["--config", str(ini)] if config else []
        finished = run([*vela.words, str(source), "--output-dir", str(results), *own_config, *arguments])
        log = finished.stdout.replace(f"{scratch}{os.sep}", "")
        outputs = sorted(results.glob("model*_vela*"))
        if finished.returncode or not outputs:
            raise Error(_failure(vela, finished.returncode, log))
        databases = (path.read_text(errors="replace") for path in results.glob("*_debug.xml"))
        return Compilation(outputs[0].read_bytes(), next(databases, ""), log)


def _failure(vela: Vela, status: int, log: str) -> str:
    """Quotes the log from its last complaint on, since the reason often follows on the next lines."""
    said = vela_config.without_report(log)
    lines = [line for line in said.splitlines() if line.strip()] or ["it printed nothing"]
    complaints = [
        n for n, line in enumerate(lines) if re.match(r"(?! ).*(error|exception|assert)", line, re.IGNORECASE)
    ]
    raised = [n for n in complaints if re.match(r"[\w.]+(Error|Exception)\b", lines[n])]
    quoted = lines[(raised or complaints or [-2])[-1] :][:_FAILURE_LINES]
    verb = f"crashed with signal {-status} on" if status < 0 else "could not compile"
    return f"{vela} {verb} it: {' '.join(map(str.strip, quoted))}"
