import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.models import whole
from tests.oracle import reference, reference_sequence


def test_a_folder_of_pictures_gives_a_row_each(npusim, demo_model, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    pictures = np.random.default_rng(0).integers(0, 256, (3, 48, 48, 3), np.uint8)
    Path("set").mkdir()
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(f"set/{number}.png")
    ran = npusim("run", demo_model, "--input", "set", "--output", "out", "--json")
    assert "3/3" in ran.err
    assert "pictures stretched to 48x48 RGB, with black to white as -128 to 127" in json.loads(ran.out)["assumptions"]
    expected = [reference(demo_model.read_bytes(), [(x[None] ^ 0x80).view(np.int8)])[0][0] for x in pictures]
    np.testing.assert_array_equal(np.load("out/output0.npy"), expected, strict=True)
    assert json.loads(Path("out/samples.json").read_text())["samples"] == ["0.png", "1.png", "2.png"]


@pytest.mark.parametrize("reset", [False, True])
def test_state_is_carried_through_a_batch_unless_reset(npusim, reset):
    model, batch = whole.accumulator(), np.random.default_rng(0).integers(-128, 128, (3, *whole.SHAPE), np.int8)
    Path("model.tflite").write_bytes(model)
    np.save("batch.npy", batch)
    ran = npusim("run", "model.tflite", "--input", "batch.npy", "-o", "out", *["--reset"] * reset)
    assert (ran.status, ran.err) == (0, "")
    expected = [reference(model, [x]) for x in batch] if reset else reference_sequence(model, batch[:, None])
    np.testing.assert_array_equal(np.load("out/output0.npy"), [y[0] for [y] in expected], strict=True)


def test_a_bad_sample_is_named_and_nothing_is_written(npusim, demo_model):
    Path("set").mkdir()
    Path("set/1.bin").write_bytes(bytes(48 * 48 * 3))
    Path("set/2.bin").write_bytes(bytes(3))
    ran = npusim("run", demo_model, "--input", "set", "--output", "out")
    assert ran.status == 2
    assert "2.bin" in ran.err
    assert not Path("out").exists()


def test_the_pixel_range_applies_to_pictures_alone(npusim, demo_model):
    Image.new("RGB", (5, 5)).save("x.jpg")
    ran = npusim("run", demo_model, "--input", "x.jpg", "--pixel-range", "-1,1", "--json")
    assert any("real values -1 to 1" in line for line in json.loads(ran.out)["assumptions"])
    assert "no input is a picture" in npusim("run", demo_model, "--pixel-range", "-1,1").err
