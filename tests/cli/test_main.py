import os
import subprocess
import sys
from pathlib import Path

import pytest

from npusim import Result
from npusim.cli import COMMANDS
from npusim.cpu import interpreter


def in_a_process(*arguments, stdout):
    return subprocess.run(
        [sys.executable, "-m", "npusim", *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True
    )


def test_the_demo_checks_itself_and_leaves_a_trace(npusim):
    ran = npusim("demo")
    assert ran.status == 0
    assert "13 of 13 tensors equal bit for bit" in ran.out
    assert f"{Result.read_trace('traces/demo.json').cycles:,}" in ran.out
    assert len(ran.out.splitlines()) <= 24


def test_the_demo_falls_back_on_litert(npusim, monkeypatch):
    monkeypatch.setattr(interpreter, "find_spec", lambda name: None)
    ran = npusim("demo")
    assert ran.status == 0
    assert "LiteRT" in ran.out


def test_the_demo_notices_a_wrong_output(npusim, monkeypatch):
    real = interpreter.Interpreter.run
    monkeypatch.setattr(interpreter.Interpreter, "run", lambda self, inputs: real(self, [~inputs[0]]))
    assert npusim("demo").status == 1


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_imports_nothing_heavy(command):
    script = "import sys; from npusim.cli import main; print(main(sys.argv[1:]), 'numpy' in sys.modules)"
    shown = subprocess.check_output([sys.executable, "-c", script, *command, "--help"], text=True)
    assert shown.startswith("Usage: npusim")
    assert shown.endswith("0 False\n")


def test_an_unknown_command_is_refused(npusim):
    assert npusim("options").status == 2


def test_ctrl_c_is_quiet(npusim, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("npusim.deployment.deploying.deploy", interrupt)
    assert npusim("run", "model.tflite") == (130, "", "\nnpusim: interrupted\n")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        ran = in_a_process("run", "--help", stdout=closed)
    assert (ran.returncode, ran.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with open("/dev/full", "w") as full:
        ran = in_a_process("--help", stdout=full)
    assert (ran.returncode, ran.stderr) == (2, "npusim: No space left on device\n")
