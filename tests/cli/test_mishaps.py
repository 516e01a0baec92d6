"""Ctrl-C, a full disk, a shared cache and a read-only install, each in a real process."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import npusim
from tests.waiting import HANG_SECONDS

pytestmark = pytest.mark.slow

SWALLOWED = f"ctypes.CFUNCTYPE(None)(press)(); [time.sleep(0.01) for _ in range({100 * HANG_SECONDS})]"
# As on a busy machine, the thread that presses again gets far ahead of the one that started it.
DELAYED = f"go = Thread.start; Thread.start = lambda thread: (go(thread), time.sleep(0.2)); {SWALLOWED}"
CONVERTED = "try: press()\n    except KeyboardInterrupt: raise ImportError('initialization failed')"


def start(*arguments, folder, before=None, **variables):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=before,
    )


@pytest.mark.parametrize(
    "library", ["press()", SWALLOWED, DELAYED, CONVERTED], ids=["raised", "swallowed", "delayed", "converted"]
)
def test_ctrl_c_in_mid_write_keeps_the_old_file(tmp_path, library):
    script = f"""
import ctypes, signal, sys, time
from threading import Thread
import npusim.cli.disasm, npusim.__main__
from npudriver import files
def press(): signal.raise_signal(signal.SIGINT)
def library():
    {library}
def write(**_):
    with files.replacing("kept") as temporary:
        temporary.write_text("half")
        library()
npusim.cli.disasm.command.callback = write
sys.exit(npusim.__main__.script())
"""
    (tmp_path / "kept").write_text("old")
    child = start(
        "-c", script, "disasm", "x", folder=tmp_path, before=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert (child.communicate()[1], child.returncode) == ("\nnpusim: interrupted\n", 130)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


@pytest.mark.parametrize("option", ["--trace-file", "--dump-tensors", "--plot"])
def test_a_disk_that_fills_keeps_the_old_file(tmp_path, demo_model, option):
    simulator = npusim.Simulator(demo_model)
    simulator.run(simulator.random_inputs())  # fills the caches
    kept = tmp_path / "kept.svg"
    kept.write_text("old")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    # Without -B, Python would leave cut-off bytecode for other tests to find.
    child = start("-B", "-m", "npusim", "run", demo_model, option, kept.name, folder=tmp_path, before=fill)
    message = child.communicate()[1]
    assert (message.splitlines()[-1], child.returncode) == ("npusim: cannot write kept.svg: File too large", 2)
    assert "Traceback" not in message
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(kept, "old")]


def test_runs_share_a_cache_and_mend_a_damaged_entry(tmp_path, demo_model):
    def compile_into(name):
        return start(
            "-m", "npusim", "compile", demo_model, "-o", name, folder=tmp_path, NPUSIM_CACHE=tmp_path / "cache"
        )

    for child in [compile_into("a"), compile_into("b")]:
        assert (child.communicate()[1], child.returncode) == ("", 0)
    [entry] = (tmp_path / "cache" / "vela").iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    assert compile_into("c").communicate()[1] == ""
    assert len({(tmp_path / name / "cmdstream.bin").read_bytes() for name in "abc"}) == 1
    assert zipfile.ZipFile(entry).testzip() is None


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the user's cache only on Linux")
@pytest.mark.parametrize("cache", ["writable", "read-only"])
def test_kernels_compile_in_a_read_only_install(tmp_path, cache):
    """A file in a folder's place stops even root from writing there."""
    package = tmp_path / "npusim"
    shutil.copytree(Path(npusim.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "support" / "native" / "__pycache__").touch()
    (package / "probe.py").write_text("from npusim.support.jit import kernel\n@kernel\ndef double(x): return 2 * x[0]")
    if cache == "read-only":
        (tmp_path / "cache").touch()

    script = (
        "import numpy, npusim.probe as p, npusim.support.jit as jit; print(jit.bound(p.double, numpy.array([21]))())"
    )
    options = {"folder": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache"}
    announcement = "compiling numeric kernels for this machine; later runs reuse them\n"
    assert start("-c", script, **options).communicate() == ("42\n", announcement)
    assert start("-c", script, **options).communicate() == ("42\n", "" if cache == "writable" else announcement)
