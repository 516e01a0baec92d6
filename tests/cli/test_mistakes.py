"""The command line names the cause for what people bring by mistake, in one line and with the status of bad input."""

import re
from pathlib import Path

import pytest

from npudriver.formats.bundle import write_bundle
from tests.compiler.test_loading import MISTAKES
from tests.driver.formats import test_pte, test_tosa
from tests.driver.samples import RAW, SEPARATE_IO, compiled, payload, saved, small_model, small_program

COMMANDS = pytest.mark.parametrize("command", ["run", "compile", "inspect", "disasm", "check", "verify"])


CONTAINERS = {
    "source": small_model,
    "tflite": lambda: compiled(small_model()).output,
    "tosa": lambda: test_tosa.MODEL,
    "npz": lambda: compiled(small_model(), *RAW).output,
    "COP1": lambda: payload().to_bytes(),
    "COP2": lambda: payload(*SEPARATE_IO).to_bytes(),
    "bare": lambda: payload().stream,
    "C": lambda: f"const char model[] = {{{', '.join(map(hex, small_model()))}}};".encode(),
    **{f"pte, {name}": test_pte.LAYOUTS[name] for name in ("six dimensions", "segments", "bundled", "blocks alone")},
}


def assert_names(finished, cause, statuses=(2,)):
    assert finished.status in statuses
    assert re.search(cause, finished.err.splitlines()[-1])


@COMMANDS
@pytest.mark.parametrize("cause", ["float model", "Git LFS pointer", "web page"])
def test_a_file_of_another_kind(npusim, command, cause):
    assert_names(npusim(command, saved(Path(), MISTAKES[cause], "model.tflite")), f"model.tflite.*{cause}")


@COMMANDS
def test_a_model_that_vela_rejects(npusim, command):
    model = saved(Path(), test_tosa.single("POW", "int32"), "model.tosa")
    assert_names(npusim(command, model), "Vela .* could not compile it.*(?i:pow)")


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rest", [b"", b"\0"], ids=["cut", "zeros"])
def test_a_half_downloaded_file(npusim, container, rest):
    """Some programs make the whole file first, as zeros. Only running a bare stream can show that it lacks its end."""
    data = CONTAINERS[container]()
    for length in (len(data) // 3, len(data) // 2, len(data) // 8 * 4):
        path = saved(Path(), data[:length] + rest * (len(data) - length))
        assert_names(npusim("run", path, "--npu", "u55-128"), "truncated", (1, 2) if container == "bare" else (2,))


def test_zeros_after_the_end_of_a_stream_are_padding(npusim):
    assert npusim("run", saved(Path(), payload().stream + bytes(4096)), "--npu", "u55-128").status == 0


@pytest.mark.parametrize("name", ["cmdstream.json", "cmdstream.bin", "constants.bin"])
def test_a_half_copied_bundle(npusim, name):
    write_bundle(small_program(), "bundle")
    path = Path("bundle", name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert_names(npusim("run", "bundle"), f"{name}.*truncated")


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        (["--set", "ext.read_latancy=1"], "ext.read_latency"),
        (["--set", "npu.mac_rat=1"], "npu.mac_rate"),
        (["--npu", "ethos-u55-182"], "ethos-u55-128"),
        (["--memory-mode", "Shared_Ram"], "Shared_Sram"),
        (["--system", "system.toml"], "ext.read_latency"),
        (["--trase"], "--trace"),
    ],
)
def test_a_misspelt_key(npusim, demo_model, arguments, nearest):
    Path("system.toml").write_text("[ext]\nread_latancy = 1\n")
    assert_names(npusim("run", demo_model, *arguments), f"Did you mean.*{nearest}")


def test_a_misspelt_command(npusim):
    assert_names(npusim("inspet"), "Did you mean.*inspect")
