"""The releases of Vela that the run uses. `make velas` gives each an environment of its own."""

import hashlib
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

from npudriver import files

BUILD = Path(__file__).parents[2] / "build"
VERSIONS = Path(__file__).with_name("releases.txt").read_text().split()  # the Makefile reads it too
FAMILIES = {version: ("u55", "u65") if version.startswith("3.") else ("u55", "u65", "u85") for version in VERSIONS}
_SECONDS = 120  # of processor time, so that a busy machine gives the same verdicts


class VelaRefusedError(Exception):
    pass


def command_of(version):
    return Path(os.environ.get("VELAS") or BUILD / "velas", version, "bin", "vela")


def compile_with(version, model, options, parent):
    """Runs the plain `vela` command, as a vendor would, unless `parent` still holds the result.

    Returns the folder with model.tflite, model_vela.tflite and Vela's database of names.
    """
    folder = parent / hashlib.sha256(repr((version, options)).encode() + model).hexdigest()[:16]
    log = folder / "log.txt"
    if not log.exists():
        shutil.rmtree(folder, ignore_errors=True)
        files.write_files({folder / "model.tflite": model})
        command = [command_of(version), "model.tflite", "--output-dir", ".", "--enable-debug-db", *options]
        ran = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=_limit_processor_time)
        timed_out = ran.returncode == -signal.SIGXCPU
        log.write_bytes(f"it did not end within {_SECONDS} seconds".encode() if timed_out else ran.stdout + ran.stderr)
    if not (folder / "model_vela.tflite").exists():
        raise VelaRefusedError((log.read_text(errors="replace").strip() or "it printed nothing").splitlines()[-1])
    return folder


def _limit_processor_time():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS + 1))
