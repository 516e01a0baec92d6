"""ExecuTorch programs on the command line."""

import json

import numpy as np
import pytest

from tests.driver.executorch.examples import accumulated, real_images, two_methods
from tests.driver.executorch.programs import CHANNELS_LAST, stored
from tests.driver.samples import saved

(IMAGE,) = real_images(1)


@pytest.fixture(autouse=True)
def _model(tmp_path):
    saved(tmp_path, two_methods(), "model.pte")
    np.save(tmp_path / "flag.npy", True)


@pytest.mark.parametrize("file", ["image.npy", "image.bin"])
def test_an_array_has_pytorchs_order_of_axes_and_a_raw_file_has_that_of_memory(npusim, tmp_path, file):
    np.save(tmp_path / "image.npy", IMAGE)
    saved(tmp_path, stored(IMAGE, CHANNELS_LAST), "image.bin")
    assert npusim("run", "model.pte", "--input", file, "--input", "flag.npy", "-o", "out").status == 0
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/output0.npy"), accumulated([IMAGE], [True])[0][0], strict=True
    )


def test_another_method_is_run_by_name(npusim, tmp_path):
    np.save(tmp_path / "matrix.npy", np.float32([[1, 2, 3], [4, 5, 6]]))
    assert npusim("run", "model.pte", "--method", "flip", "--input", "matrix.npy", "-o", "out").status == 0
    assert np.load(tmp_path / "out/output0.npy").tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_board_times_the_whole_program(npusim):
    finished = npusim("run", "model.pte", "--board", "infineon-psoc-edge", "--json")
    result = json.loads(finished.out)
    assert result["latency"] > result["seconds"] > 0
    assert not result["untimed"]
    assert any("no measurement on silicon checks" in note for note in result["assumptions"])
