"""A file with several models lists them, and FILE:NAME picks one in every command."""

import json
from pathlib import Path

import pytest

from npudriver.payload import Payload
from tests.driver.firmware import array, elf, flash, intel_hex, library
from tests.driver.samples import compiled, payload, saved, small_model


def models():
    return compiled(small_model()).output, compiled(small_model(), npu="ethos-u55-64").output


@pytest.fixture
def firmware(npusim):
    first, second = models()
    arrays = {"_ZN3kwsL5modelE": first, "_ZN3vwwL5modelE": second, "original": small_model()}
    return saved(Path(), elf(arrays, address=0x1000), "app.axf")


def test_the_models_are_listed_one_a_line(npusim, firmware):
    finished = npusim("run", firmware)
    starts = [firmware.read_bytes().index(model) for model in (*models(), small_model())]
    assert finished.status == 2
    assert finished.err.splitlines() == [
        "npusim: app.axf: it holds 3 models; pick one as FILE:NUMBER or FILE:NAME or FILE:OFFSET:",
        f"  [0] 'kws::model' at {starts[0]:#x}, {len(models()[0]):,} bytes, .tflite for ethos-u55-128",
        f"  [1] 'vww::model' at {starts[1]:#x}, {len(models()[1]):,} bytes, .tflite for ethos-u55-64",
        f"  [2] 'original' at {starts[2]:#x}, {len(small_model()):,} bytes, source .tflite",
    ]


@pytest.mark.parametrize(
    ("container", "choice"),
    [
        (lambda a, b: flash(a, b), "1"),
        (lambda a, b: b + a, "0x0"),
        (lambda a, b: flash(b, payload().to_bytes()), "0x400"),
        (lambda a, b: intel_hex(flash(b, a), 0x80000000), "0x80000400"),
        (lambda a, b: elf({"first": a, "second.1": b}), "second.1"),
        (lambda a, b: elf({"_ZL5first": a, "_ZN2nn6secondE": b}, 64), "second"),
        (lambda a, b: library({"kws.o": elf({"model": a}), "vww.o": elf({"model": b})}), "vww.o"),
        (lambda a, b: (array("first", a) + array("second", b) + array("copy", b)).encode(), "copy"),
    ],
)
def test_each_way_to_pick(npusim, container, choice):
    path = saved(Path(), container(*models()), "a:b")
    unpicked, wrong = npusim("inspect", path), npusim("inspect", f"{path}:7")
    assert (unpicked.status, wrong.status) == (2, 2) and "2 models" in unpicked.err and "none is '7'" in wrong.err
    assert json.loads(npusim("inspect", f"{path}:{choice}", "--json").out)["npu"] == "ethos-u55-64"


@pytest.mark.parametrize(
    "words",
    [
        "run MODEL --trace --report page.html",
        "run MODEL --source app.axf:original",
        "verify MODEL --source app.axf:original",
        "compile MODEL -o out",
        "check MODEL",
        "disasm MODEL",
        "diff MODEL MODEL",
        "sweep MODEL --vary ext.read_latency=16,32 -o swept",
        "asm text.s --into MODEL -o out",
    ],
)
def test_every_command_takes_the_choice(npusim, firmware, words):
    assert npusim("disasm", "app.axf:1", "-o", "text.s").status == 0
    assert npusim(*words.replace("MODEL", "app.axf:vww::model").split()).status == 0
    unpicked = npusim(*words.replace("MODEL", "app.axf").split())
    assert unpicked.status == 2 and "3 models" in unpicked.err


@pytest.mark.parametrize("framed", [False, True])
def test_a_truncated_stream_is_unusable_to_run_and_a_finding_to_check(npusim, framed):
    cut = Payload(payload().stream[:-4])
    path = saved(Path(), cut.to_bytes() if framed else cut.stream)
    statuses = [npusim(command, path, "--npu", "u55-128").status for command in ("run", "inspect", "check")]
    assert statuses == [2, 2, 1]
