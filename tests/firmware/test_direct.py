"""The stand-in without firmware, as ExecuTorch's tests call it."""

import re
import subprocess

import numpy as np
import pytest

from tests.driver.executorch.examples import accumulated, accumulator, flipper, real_images
from tests.driver.executorch.programs import CHANNELS_LAST, Method, program, stored
from tests.driver.samples import saved

U55 = "FVP_Corstone_SSE-300_Ethos-U55"
(IMAGE,) = real_images(1)
COMMAND = "executor_runner -m program.pte -o out -i i0.bin -i i1.bin"


@pytest.fixture
def job(tmp_path):
    folder = tmp_path / "job"
    folder.mkdir()
    saved(folder, program(accumulator()), "program.pte")
    saved(folder, stored(IMAGE, CHANNELS_LAST), "i0.bin")
    saved(folder, b"\1", "i1.bin")
    return folder


def options(folder, *more, command=COMMAND):
    settings = ["mps3_board.uart0.out_file='-'", "cpu0.semihosting-enable=1", f"cpu0.semihosting-cwd={folder}"]
    settings += [f"cpu0.semihosting-cmd_line='{command}'", *more]
    return [*(word for setting in settings for word in ("-C", setting)), "-a", "an/absent/runner"]


@pytest.fixture
def direct(npusim):
    return lambda *words: npusim("stand-in", f"--as={U55}", "--direct", "--", *words)


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["ethosu.extra_args='--fast'"]])
def test_the_outputs_are_written_as_the_runner_would_and_it_says_what_it_is(npusim, job, tmp_path, more):
    assert "no firmware" in npusim("stand-in", "fvp", "--direct").out
    ran = subprocess.run([tmp_path / "fvp" / U55, *options(job, *more)], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert (job / "out-0.bin").read_bytes() == stored(accumulated([IMAGE], [True])[0][0], CHANNELS_LAST)
    assert "without the runner's firmware" in ran.stdout
    assert ("cycles" in ran.stdout) == (not more)
    assert not re.search(r"^[EF][: ]|Hard fault|Assertion", ran.stdout + ran.stderr, re.MULTILINE)


def test_a_program_for_the_cpu_alone_runs_and_its_fixed_argument_is_passed_over(direct, job):
    saved(job, program(flipper()), "program.pte")
    saved(job, np.float32([1, 2, 3, 4, 5, 6]).tobytes(), "i0.bin")
    assert direct(*options(job)).status == 0
    assert np.fromfile(job / "out-0.bin", np.float32).tolist() == [1, 4, 2, 5, 3, 6]


@pytest.mark.parametrize(
    ("cause", "more", "command"),
    [
        ("ethos-u55-128.*ethos-u55-256", ["ethosu.num_macs=256"], COMMAND),
        ("input files is 1, and the program takes 2", [], COMMAND.removesuffix(" -i i1.bin")),
        ("i1.bin has 1 bytes", [], COMMAND.replace("i0", "i1")),
        ("cannot follow '-x'", [], f"{COMMAND} -x 1"),
        ("no firmware runs", [], "executor_runner"),
        ("not an ExecuTorch program", [], COMMAND.replace("program.pte", "i0.bin")),
    ],
)
def test_a_job_that_cannot_be_done_fails_and_writes_nothing(direct, job, cause, more, command):
    finished = direct(*options(job, *more, command=command))
    assert finished.status == 2
    assert re.search(cause, finished.err)
    assert not list(job.glob("out*"))


def test_the_time_limit_holds(direct, job, monkeypatch):
    monkeypatch.setattr("npudriver.limits.LOOP_ITERATIONS", 10**12)
    endless = Method()
    endless.jump(unless=False, to=0)
    saved(job, program(endless), "program.pte")
    finished = direct(
        *options(job, "ethosu.extra_args='--fast'", command="runner -m program.pte -o out"), "--timelimit=1"
    )
    assert (finished.status, "time limit of 1 s" in finished.err) == (1, True)
