"""Files that people bring by mistake."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import npusim
from npusim.compiler.loading import load
from npusim.demo.graph import Graph
from tests.driver.samples import RAW, compiled, saved, small_model


def written(save, *args, **options):
    buffer = io.BytesIO()
    save(buffer, *args, **options)
    return buffer.getvalue()


def zip_of(buffer, member):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "")


def float_model():
    graph = Graph()
    x, y = graph.input((1, 8), "float32"), graph.tensor((1, 8), "float32")
    graph.operator("ADD", [x, x], [y], schema.AddOptionsT())
    return graph.to_bytes([y])


MISTAKES = {
    "empty": b"",
    "only zeros": bytes(9000),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "web page": b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html><script>a = {}</script>",
    "XML document": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "UTF-16": "char model[] = {1};".encode("utf-16"),
    "no C array": b"extern const unsigned char model[];\n",
    "ONNX": b"\x08\x08\x12\x07pytorch\x1a\x03",
    "gzip": gzip.compress(b"model"),
    "PyTorch checkpoint": written(zip_of, "model/data.pkl"),
    "zip archive": written(zip_of, "model.tflite"),
    "no 'cmd_data'": written(np.savez, x=np.arange(3)),
    "give it with --input": written(np.save, np.arange(3)),
    "float model": float_model(),
    "not a model, a driver payload or a command stream": b"RIFF\x24\0\0\0WAVE",
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, cause):
    with pytest.raises(npusim.Error, match=f"model.tflite: .*{cause}"):
        load(saved(tmp_path, MISTAKES[cause], "model.tflite"))


@pytest.mark.parametrize("options", [None, (), RAW], ids=["source", "compiled", "raw"])
def test_a_half_downloaded_file_is_called_truncated(tmp_path, options):
    data = small_model() if options is None else compiled(small_model(), *options).output
    for length in range(8, len(data) - 16, 41):
        with pytest.raises(npusim.Error, match="is truncated"):
            load(saved(tmp_path, data[:length]))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(npusim.Error, match="No such file"):
        load(tmp_path / "absent.tflite")
    with pytest.raises(npusim.Error, match="is a folder"):
        load(tmp_path)


def test_a_compiled_file_keeps_its_npu_and_its_options(tmp_path):
    path = saved(tmp_path, compiled(small_model()).output)
    with pytest.raises(npusim.Error, match=r"ethos-u55-128.*ethos-u65-256"):
        npusim.Simulator(path, "ethos-u65-256")
    with pytest.raises(npusim.Error, match="already compiled"):
        npusim.Simulator(path, vela_options=["--optimise", "Size"])
