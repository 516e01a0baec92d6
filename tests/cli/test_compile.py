from pathlib import Path

import pytest

from npusim import write_bundle
from tests.streams import Stream


@pytest.mark.parametrize(("options", "guesses"), [([], 1), (["--memory-mode", "sram_only"], 0)])
def test_a_guess_at_the_memory_mode_is_not_stored(npusim, options, guesses):
    Path("stream.bin").write_bytes(Stream("ethos-u55-128").to_bytes())
    assert npusim("compile", "stream.bin", "--npu", "u55-128", *options).status == 0
    assert npusim("run", "build").out.count("the file does not say") == guesses
    assert "the file does not say" not in npusim("run", "build", "--memory-mode", "Sram_Only").out


def test_a_setting_that_would_change_nothing_is_refused(npusim, demo_model):
    ran = npusim("compile", demo_model, "--set", "ext.read_latency=500")
    assert ran.status == 2
    assert "--retune" in ran.err
    assert not Path("build").exists()


def test_python_writes_the_same_files(npusim, demo_model):
    npusim("compile", demo_model, "--npu", "u85-256", "--optimise", "Size")
    written = write_bundle(demo_model, "other", "u85-256", vela_options=["--optimise", "Size"])
    assert {path.name: path.read_bytes() for path in written} == {
        path.name: path.read_bytes() for path in Path("build").iterdir()
    }
