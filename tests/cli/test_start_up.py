"""What a command's process loads, which is most of the time that a small model takes."""

import json
import os
import subprocess
import sys

import pytest

from npusim import Simulator

pytestmark = pytest.mark.slow

SCRIPT = """
import json, os, sys
from npusim.__main__ import script
assert script() == 0
print(json.dumps([list(sys.modules), os.environ["OPENBLAS_NUM_THREADS"]]))
"""
# No module of a package can be loaded without the package.
NOT_FOR_A_PLAIN_RUN = (
    *("numba", "scipy", "matplotlib", "jinja2", "PIL", "yaml", "ethosu", "tflite_micro", "elftools", "rich.console"),
    *("multiprocessing", "argparse"),
    *("npusim.debug", "npusim.demo", "npusim.explore", "npusim.firmware", "npusim.views.page", "npusim.views.plots"),
    "npusim.cpu.cost.laws",
    *(f"npusim.compiler.{name}" for name in ("vela", "compiling", "attribution", "debug_database", "editing")),
    *(f"npusim.inputs.{name}" for name in ("images", "labels", "samples", "tensor_files")),
    *(f"npudriver.formats.{name}" for name in ("c_array", "c_source", "npz", "pte", "tosa")),
)


@pytest.fixture(scope="module")
def compiled_file(demo_model, tmp_path_factory):
    simulator = Simulator(demo_model)
    simulator.run(simulator.random_inputs())  # compiles the kernels, if no other test has
    path = tmp_path_factory.mktemp("start_up") / "demo_vela.tflite"
    path.write_bytes(simulator.program.compiler.output)
    return path


def after_running(path, **variables):
    unset = ("OPENBLAS_NUM_THREADS", "FORCE_COLOR", "TTY_COMPATIBLE")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    words = [sys.executable, "-c", SCRIPT, "run", path, "--trace"]
    finished = subprocess.run(words, cwd=path.parent, env=environment, capture_output=True, text=True, check=True)
    return json.loads(finished.stdout.splitlines()[-1])


def test_a_plain_run_of_a_compiled_file_loads_only_what_it_uses(compiled_file):
    modules, blas_threads = after_running(compiled_file)
    assert "npusim.views.perfetto" in modules
    assert [name for name in NOT_FOR_A_PLAIN_RUN if name in modules] == []
    assert blas_threads == "1"


def test_the_quick_exit_keeps_the_status_and_what_is_still_to_be_written():
    script = """
import atexit, sys, npusim.cli, npusim.__main__
npusim.cli.main = lambda: (atexit.register(print, "at exit", end=""), print("buffered", end=" "), 7)[-1]
sys.exit(npusim.__main__.script())
"""
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    finished = subprocess.run([sys.executable, "-c", script], env=buffered, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout, finished.stderr) == (7, "buffered at exit", "")


def test_the_user_has_the_last_word_on_threads_and_on_what_is_a_terminal(compiled_file):
    modules, blas_threads = after_running(compiled_file, OPENBLAS_NUM_THREADS="2", FORCE_COLOR="1")
    assert "rich.live" in modules
    assert blas_threads == "2"
