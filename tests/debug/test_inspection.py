import numpy as np
import pytest

import npusim
from tests.streams import Stream


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_the_peak_counts_a_tensor_that_waits(tmp_path, npu):
    stream = Stream(npu)
    x = stream.tensor(np.zeros((4, 4, 16), np.int8))
    waiting, wide, narrow, y = (stream.empty(x.shape, dtype) for dtype in ("int8", "int16", "int8", "int8"))
    stream.elementwise("abs", x, None, waiting)  # 256 + 256
    stream.elementwise("abs", waiting, None, wide)  # 256 + 512, and x waits
    stream.elementwise("add", wide, wide, narrow)  # 512 + 256, and two wait
    stream.elementwise("add", waiting, narrow, narrow)  # 256 + 256, and x waits
    stream.elementwise("add", x, narrow, y)
    (tmp_path / "s.bin").write_bytes(stream.to_bytes())
    report = npusim.inspect(tmp_path / "s.bin", npu)
    live = {use["layer"][:3]: use["live_bytes"] for use in report.fullest_layers}
    assert live == {"op0": 512, "op1": 1024, "op2": 1280, "op3": 768, "op4": 768}
    assert report.fullest_layers[0]["layer"].startswith("op2") and report.highest_layer.startswith("op4")
    assert report.arena_bytes == y.address + y.nbytes
    fits = [npusim.inspect(tmp_path / "s.bin", npu, arena=report.arena_bytes - less).fits for less in (0, 1)]
    assert fits == [True, False]


def test_a_compiled_file_with_cpu_operators(data):
    report = npusim.inspect(next((data / "corpus/compiled/mlek_dnn_s_floatio_u85-256").glob("*.tflite")))
    parts = report.graphs[0]["subgraphs"]
    assert [part["device"] for part in parts] == ["CPU", "NPU", "CPU"]
    assert parts[1]["fingerprint"]["config"] == 0x20000118
    assert parts[1]["outputs"][0]["quantization"] == {"scale": 1 / 256, "zero_point": -128}
    peak = report.fullest_layers[0]
    assert (peak["layer"], peak["live_bytes"]) == (parts[0]["name"], 250 * 4 + 250)
