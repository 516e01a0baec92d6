"""What has been released must keep working, so these lists only grow. The docs teach nothing else.

The promised attributes and methods are listed in docs/generate.py, which fails if one is missing.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import npusim
from npusim.cli import COMMANDS, command_named

ROOT = Path(__file__).parent.parent
EXPORTS = (
    "Error Fault Result Samples Simulator advise asm calibrate check diff disasm dump_tensors from_vela_operations "
    "inspect review run_data_set set_log_level sweep verify write_bundle write_report"
)
SHARED = (
    "--npu --system --memory-mode --set --retune --optimise --arena-cache-size --vela --delegate --method --log-level "
    "--vela-command --board --weights --arena --cpu-only --cut"
)
FLAGS = {
    "demo": f"{SHARED}",
    "boards": "--npu --toml --json",
    "compile": f"{SHARED} -o --output --emit",
    "advise": f"{SHARED} --source --region --limit --json",
    "run": f"{SHARED} --source --input --pixel-range --reset --seed -o --output --region --timing-only "
    "--max-cycles --top --layers --dump-tensors --dump-filter --dump-dequantised --dump-stats "
    "--dump-npy --json --trace --trace-blocks --report --trace-file --csv --plot "
    "--expect --tolerance --limit --max-cpu-operators --labels --min-accuracy",
    "boot": "--npu --data --dump --timeout --expect-output --semihosting-folder --command-line --source --trace "
    "--trace-file --report --system --board --set",
    "stand-in": "--direct",
    "plot": "-o --output --kind --cycles --layer",
    "inspect": f"{SHARED} --arena --json",
    "disasm": f"{SHARED} -o --output --json",
    "asm": f"{SHARED} -o --output --into --json",
    "check": f"{SHARED} --region --json",
    "verify": f"{SHARED} --source --input --pixel-range --seed --runs --interpreter --tolerance --json",
    "sweep": f"{SHARED} --vary --grid -o --output --limit -j --jobs --scheduler --plot-format --json",
    "diff": f"{SHARED} --top --json --npu-a --npu-b --system-a --system-b --memory-mode-a --memory-mode-b "
    "--set-a --set-b --optimise-a --optimise-b --arena-cache-size-a --arena-cache-size-b --vela-a "
    "--vela-b --vela-command-a --vela-command-b --board-a --board-b --weights-a --weights-b --arena-a --arena-b "
    "--cpu-only-a --cpu-only-b --cut-a --cut-b --max-regression",
    "calibrate": f"{SHARED} -o --output --fit --kit --json",
}


def test_the_exports_are_those_that_were_promised():
    assert npusim.__all__ == [getattr(npusim, name).__name__ for name in EXPORTS.split()]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_flags_are_those_that_were_promised(name):
    parameters = [each for each in command_named(name).params if not getattr(each, "hidden", False)]
    assert {flag for each in parameters for flag in each.opts if flag.startswith("-")} == set(FLAGS[name].split())


def test_the_docs_teach_every_export_and_no_deeper_module():
    text = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    examples = "".join(re.findall(r"(?s)```python\n(.*?)```", text))
    assert not re.findall(r"(?:from|import) npu(?:sim|driver)\.\S+", examples)
    assert set(re.findall(r"\bnpusim\.(\w+)", examples)) <= set(npusim.__all__)
    assert [name for name in npusim.__all__ if f"npusim.{name}" not in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_names_every_command_and_flag(name):
    sections = dict(re.findall(r"(?ms)^## (.+?)$(.*?)(?=^## |\Z)", (ROOT / "docs/reference/commands.md").read_text()))
    text = sections[name] + sections["Shared options"]
    named = " ".join(re.findall(r"(?m)^\| `(.*?)`", text)).replace(",", " ").split()
    assert [flag for flag in FLAGS[name].split() if flag not in named] == []


@pytest.mark.parametrize("function", [npusim.Simulator, npusim.sweep, npusim.inspect])
def test_velas_options_in_one_string_are_not_taken_letter_by_letter(demo_model, function):
    with pytest.raises(npusim.Error, match="a list of words"):
        function(demo_model, vela_options="--optimise Size")


def test_samples_take_one_path_and_a_plain_pixel_range(demo_model, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "black.png")
    [tensor] = npusim.Simulator(demo_model).inputs
    [[values]] = npusim.Samples([tensor], tmp_path / "black.png", pixel_range=(10 * tensor.quantization.scale, 1))
    assert np.unique(values) == [tensor.quantization.zero_point + 10]
