import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from npusim import Simulator, disasm
from tests.driver.samples import assert_matches, compiled, small_model

HEAVY = {"numba", "simpy", "scipy", "tflite_micro", "ai_edge_litert.interpreter", "ethosu", "rich"}


def test_the_name_in_the_manuals_stream_reaches_the_run(npusim):
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "edit-a-stream.md").read_text()
    Path("page.s").write_text(re.search(r'```text title="copy.s"\n(.*?)```', page, re.DOTALL)[1])
    assert npusim("asm", "page.s", "-o", "page.bin").status == 0
    assert json.loads(npusim("run", "page.bin", "--json").out)["ops"][0]["name"] == "copy the frame"


def test_statuses(npusim, demo_model):
    too_small = npusim("inspect", demo_model, "--arena", "1KiB", "--json")
    assert too_small.status == 1 and json.loads(too_small.out)["fits"] is False
    Path("a.s").write_text(".npu u55-128\n.payload\nOP_IRQ\n.word 0x3ff")
    assert npusim("asm", "a.s", "-o", "a.bin").status == 0
    damaged = npusim("disasm", "a.bin")
    assert damaged.status == 1 and "OP_IRQ" in damaged.out and "offset 0x4" in damaged.err
    Path("b.s").write_text(".npu u55-128\nOP_HALT")
    refused = npusim("asm", "b.s", "-o", "b.bin")
    assert refused.status == 2 and "b.s: line 2" in refused.err and not Path("b.bin").exists()


def test_reading_a_compiled_file_imports_nothing_heavy(tmp_path):
    (tmp_path / "m.tflite").write_bytes(compiled(small_model()).output)
    code = "import sys; from npusim.cli import main\n"
    code += "assert not any(main([c, 'm.tflite']) for c in ('inspect', 'disasm')); print(*sys.modules, file=sys.stderr)"
    finished = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not HEAVY & set(finished.stderr.split())


@pytest.mark.parametrize("options", [[], ["--npu", "u85-256", "--optimise", "Size", "--memory-mode", "Sram_Only"]])
def test_a_source_models_text_goes_back_into_it(npusim, demo_model, options):
    assert npusim("disasm", demo_model, "-o", "a.s", *options).status == 0
    Path("a.s").write_text(Path("a.s").read_text().replace("OP_STOP", "OP_KERNEL_WAIT\n OP_STOP"))
    assert npusim("asm", "a.s", "--into", demo_model, "-o", "edited", *options).status == 0
    edited, model = Simulator("edited"), demo_model.read_bytes()
    assert_matches(edited, model)
    assert str(disasm(edited.program)).count("OP_KERNEL_WAIT") == Path("a.s").read_text().count("OP_KERNEL_WAIT")


def test_the_text_of_another_compilation_is_refused(npusim, demo_model):
    npusim("disasm", demo_model, "-o", "a.s", "--npu", "u85-256", "--optimise", "Size", "--memory-mode", "Sram_Only")
    refused = npusim("asm", "a.s", "--into", demo_model, "-o", "edited")
    assert (refused.status, Path("edited").exists()) == (2, False)
    assert "the options that disasm had" in refused.err
    assert "add --into" in npusim("asm", "a.s", "-o", "a.bin", "--optimise", "Size").err
