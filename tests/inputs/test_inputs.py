import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from npudriver import Error
from npudriver.program import Quantization, Tensor
from npusim.inputs.images import PixelRange
from npusim.inputs.samples import Samples
from npusim.simulator import Simulator

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tensor(shape, dtype="int8", *quantization):
    return Tensor("x", shape, np.dtype(dtype), Quantization(*quantization) if quantization else None)


def read(tensor, path, pixel_range=None):
    [[values]] = Samples([tensor], [path], pixel_range)
    assert (values.shape, values.dtype) == (tensor.shape, tensor.dtype)
    return values


@pytest.mark.parametrize(
    ("dtype", "source", "expected"),
    [
        ("int8", "const int8_t x[1][3] = {{-128, 0, 127}};", [-128, 0, 127]),
        ("int8", "unsigned char x[] = {0x80, 0x00, 0xff};", [-128, 0, -1]),
        ("int8", "int x[] = {-5, 6, 7};", [-5, 6, 7]),
        ("int16", "uint8_t x[] = {1, 2, 0xff, 0xff, 3, 0};", [513, -1, 3]),
        ("int16", "int16_t x[3] = {-300, 0xfffe};", [-300, -2, 0]),
        ("float32", "float x[] = {0.5f, -1e2, 3};", [0.5, -100, 3]),
        ("float32", "int32_t x[] = {1, 2, 3};", [1, 2, 3]),
    ],
)
def test_a_c_array(dtype, source, expected):
    Path("x.cc").write_text(source)
    assert read(tensor((1, 3), dtype), "x.cc").tolist() == [expected]


@pytest.mark.parametrize(
    ("dtype", "name", "data", "expected", "words", "warns"),
    [
        ("int8", "x.c", b"uint8_t x[] = {1, 200};", [1, -56], "C array of uint8.*subtract 128", True),
        ("uint8", "x.c", b"int8_t x[] = {1, -56};", [1, 200], "C array of int8.*add 128", True),
        ("int16", "x.c", b"uint16_t x[] = {1, 65535};", [1, -1], "C array of uint16", True),
        ("int8", "x.npy", np.uint8([1, 100]), [1, 100], "given uint8.*subtract 128", True),
        ("float32", "x.npy", np.uint8([1, 200]), [1, 200], "float32 and was given uint8", True),
        ("int8", "x.c", b"int8_t x[] = {1, -56};", [1, -56], "are int8 already", False),
        ("int8", "x.bin", bytes([1, 200]), [1, -56], "are int8 already.*subtract 128", False),
    ],
)
def test_data_of_another_type_is_never_taken_in_silence(caplog, dtype, name, data, expected, words, warns):
    Path(name).write_bytes(data) if isinstance(data, bytes) else np.save(name, data)
    samples = Samples([tensor((2,), dtype)], name)
    assert next(iter(samples))[0].tolist() == expected
    [assumption] = samples.assumptions
    assert re.search(words, assumption)
    assert caplog.messages == [assumption] * warns


def test_a_simulator_warns_once_of_uint8_that_fits_int8_and_refuses_the_rest(demo_model, caplog):
    simulator = Simulator(demo_model)
    dark = np.full(simulator.inputs[0].shape, 100, np.uint8)
    simulator.infer([dark]), simulator.infer([dark]), simulator.infer([dark.tolist()])
    assert sum("was given uint8" in message for message in caplog.messages) == 1
    with pytest.raises(Error, match=r"cannot hold 200 to 200.*subtract 128"):
        simulator.infer([2 * dark])


def test_one_of_several_c_arrays_is_chosen_by_name():
    Path("x.h").write_text("int8_t input[] = {1, 2}; int8_t expected[] = {3, 4};")
    assert read(tensor((2,)), "x.h:expected").tolist() == [3, 4]
    with pytest.raises(Error, match="FILE:ARRAY"):
        read(tensor((2,)), "x.h")


@pytest.mark.parametrize(
    ("wanted", "pixel_range", "expected"),
    [
        (tensor((1, 4, 6, 3)), None, PIXELS.astype(int) - 128),
        (tensor((4, 6, 3), "uint8"), None, PIXELS),
        (tensor((1, 3, 4, 6), "float32"), None, PIXELS.transpose(2, 0, 1) / 255),
        (tensor((1, 4, 6, 3), "float32"), PixelRange(-1, 1), PIXELS / 127.5 - 1),
        (tensor((1, 4, 6, 3), "int16", 1 / 25500, 0), None, PIXELS.astype(int) * 100),
        (tensor((1, 4, 6, 3), "int8", 0.5, -100), PixelRange(0, 255), (PIXELS.astype(int) * 2 - 100).clip(max=127)),
    ],
)
def test_pixels_are_mapped_by_the_rule(wanted, pixel_range, expected):
    Image.fromarray(PIXELS).save("x.png")
    np.testing.assert_allclose(read(wanted, "x.png", pixel_range), expected.reshape(wanted.shape), atol=1e-6)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_a_picture_of_any_mode_and_size_is_stretched(mode):
    halves = np.repeat(np.uint8([[51, 204]]), 20, axis=1).repeat(9, axis=0)
    wide = Image.fromarray(halves.astype(np.uint16) * 257)
    (wide if mode == "I;16" else Image.fromarray(halves).convert(mode)).save("no_suffix", "PNG")
    assert read(tensor((1, 3, 8, 1), "uint8"), "no_suffix")[0, :, ::7, 0].tolist() == [[51, 204]] * 3


def test_a_photograph_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6  # its left edge is the top
    Image.fromarray(np.repeat(np.uint8([[0, 255]]), 32, axis=1).repeat(32, axis=0)).save("x.JPG", exif=exif)
    assert read(tensor((1, 8, 2, 3), "uint8"), "x.JPG")[0, ::7, :, 0].tolist() == [[0, 0], [255, 255]]


def test_raw_data_may_start_as_a_jpeg_does():
    Path("x.bin").write_bytes(b"\xff\xd8\xff\x01")
    assert read(tensor((1, 2, 2, 1)), "x.bin").ravel().tolist() == [-1, -40, -1, 1]


def _png():
    buffer = io.BytesIO()
    Image.fromarray(PIXELS).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "shape", "message"),
    [
        ("x.png", _png()[:70], (1, 4, 6, 3), "picture cannot be read"),
        ("x.png", b"<html>", (1, 4, 6, 3), "not a PNG or JPEG"),
        ("x.png", _png(), (1, 490), "not one image"),
        ("x.npy", b"12", (2,), "not a readable .npy"),
        ("x.bin", bytes(8), (2,), "has 8 bytes where input 'x' .2 int8. needs 2"),
        ("x.c", b"int x[] = {1, 300};", (2,), "cannot hold 1 to 300"),
        ("x.c", b"int x[] = {1, 2, 3};", (2,), "has 3 values"),
        ("x.c", b"float x[] = {1, 2};", (2,), "must be int8"),
    ],
)
def test_an_unusable_file_is_named(name, data, shape, message):
    Path(name).write_bytes(data)
    with pytest.raises(Error, match=f"{name}: .*{message}"):
        read(tensor(shape), name)


@pytest.mark.parametrize("text", ["", "1", "0,0", "0,nan", "0,1,2", "a,b"])
def test_a_bad_pixel_range_is_refused(text):
    with pytest.raises(Error, match="two different numbers"):
        PixelRange.parse(text)


@pytest.mark.parametrize("shape", [(3, 2), (3, 1, 2)])
def test_a_leading_axis_is_a_data_set_and_a_single_sample_is_repeated(shape):
    np.save("many.npy", np.arange(6).reshape(shape))
    np.save("one.npy", [7, 8])
    samples = Samples([tensor((1, 2))] * 2, ["one.npy", "many.npy"])
    assert [[x.tolist() for x in row] for row in samples] == [[[[7, 8]], [[n, n + 1]]] for n in (0, 2, 4)]


def test_data_sets_must_be_of_one_length_and_not_empty():
    for rows in (0, 2, 3):
        np.save(f"{rows}.npy", np.zeros((rows, 2), np.int8))
    with pytest.raises(Error, match="different numbers of samples: 2, 3"):
        Samples([tensor((1, 2))] * 2, ["2.npy", "3.npy"])
    with pytest.raises(Error, match="must have the shape"):
        Samples([tensor((1, 2))], ["0.npy"])
    Path("empty").mkdir()
    with pytest.raises(Error, match="holds no input file"):
        Samples([tensor((1, 2))], ["empty"])


def test_a_folder_is_read_in_natural_order_without_its_clutter():
    Path("set/more").mkdir(parents=True)
    for number, name in enumerate(["f2.bin", "f10.bin", "more/a.RAW", "._f2.bin", "labels.txt"]):
        Path("set", name).write_bytes(bytes([number]))
    samples = Samples([tensor((1,))], ["set"])
    assert samples.names == ["f2.bin", "f10.bin", "more/a.RAW"]
    assert [int(x[0]) for [x] in samples] == [0, 1, 2]
