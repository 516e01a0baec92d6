"""Programs that ExecuTorch exported, against the TOSA reference model and PyTorch; and programs that are no files."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import npusim
from npusim.cpu.executorch.kernels import runtime_is_installed
from tests.driver.executorch.examples import accumulated, real_images, two_methods
from tests.driver.samples import saved

FOLDER = Path(os.environ.get("NPUSIM_DATA") or "absent", "executorch").resolve()
ROWS = json.loads((FOLDER / "programs.json").read_text()) if FOLDER.is_dir() else []
BUILT_IN = ("quantized_decomposed::", "dim_order_ops::")


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["id"])
def test_an_exported_program_gives_its_expected_outputs_or_names_its_kernels(row):
    simulator = npusim.Simulator(FOLDER / row["file"])
    inputs = [np.load(FOLDER / file) for file in row["inputs"]]
    others = [kernel for kernel in row["kernels"] if not kernel.startswith(BUILT_IN)]
    assert simulator.estimate(inputs).cycles > 0
    if others and not runtime_is_installed():
        with pytest.raises(npusim.Error, match=r"npusim\[executorch\]") as refusal:
            simulator.infer(inputs)
        assert all(kernel in str(refusal.value) for kernel in others)
        return
    for ours, file in zip(simulator.infer(inputs), row["expected"], strict=True):
        np.testing.assert_allclose(ours, np.load(FOLDER / file), rtol=0, atol=row["tolerance"], strict=True)


class TensorWithGradient:
    """Like PyTorch's, it becomes an array only once it is detached."""

    def __init__(self, values):
        self.detach = lambda: SimpleNamespace(cpu=lambda: values)

    def __array__(self, *_, **__):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, lambda data: SimpleNamespace(buffer=data)])
def test_a_program_and_its_tensors_need_no_files(wrap):
    (image,) = real_images(1)
    result = npusim.Simulator(wrap(two_methods())).run([TensorWithGradient(image), True])
    np.testing.assert_equal([result.outputs], accumulated([image], [True]))


def test_the_other_functions_take_a_program_that_is_no_file_or_ask_for_one(tmp_path):
    exported, path = SimpleNamespace(buffer=two_methods()), saved(tmp_path, two_methods())
    for function in (npusim.inspect, npusim.check, npusim.disasm):
        assert str(function(exported)) == str(function(path))
    compared = npusim.diff(exported, path)
    assert compared.a.cycles == compared.b.cycles > 0
    with pytest.raises(npusim.Error, match="save the program"):
        npusim.sweep(exported)


@pytest.mark.parametrize(
    ("attribute", "remedy"), [("to_executorch", "give what its to_executorch"), ("state_dict", "EthosUPartitioner")]
)
def test_an_earlier_stage_of_the_export_is_told_what_is_left_to_do(attribute, remedy):
    with pytest.raises(npusim.Error, match=remedy):
        npusim.Simulator(SimpleNamespace(**{attribute: None}))


@pytest.mark.slow
def test_torch_is_never_imported_even_where_it_is_installed(tmp_path):
    for package in ("torch", "executorch"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text(f"raise SystemExit('{package} was imported')")
    saved(tmp_path, two_methods(), "model.pte")
    code = "from npusim import *; simulator = Simulator('model.pte'); simulator.run(simulator.random_inputs())"
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
