import csv
import json
import logging
from pathlib import Path

import numpy as np
import pytest

from npusim import Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.demo.network import demo_network
from npusim.results import watcher
from tests.models import whole
from tests.oracle import reference


@pytest.fixture(autouse=True)
def _quiet_afterwards():
    yield
    for package in ("npusim", "npudriver"):
        logging.getLogger(package).setLevel(logging.NOTSET)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_a_dump_holds_each_layer_and_changes_nothing(npusim, demo_model):
    dumped, plain = npusim("run", demo_model, "--json", "--dump-tensors", "d"), npusim("run", demo_model, "--json")
    assert dumped.out == plain.out
    inputs = Simulator(demo_model).random_inputs()
    assert len(lines("d")) == 13
    for operator, entry in enumerate(lines("d")):
        values = reference(whole.showing(demo_model.read_bytes(), operator), inputs)[-1]
        figures = {"shape": list(values.shape), "min": values.min(), "max": values.max(), "data": values.tolist()}
        assert entry == {"layer": entry["layer"], "outputSlot": 0, **figures}


def test_the_options_of_a_dump(npusim, demo_model):
    npusim("run", demo_model, "--dump-tensors", "d", "--dump-filter", "prob", "--dump-dequantised", "--dump-npy", "n")
    [entry] = lines("d")
    real = np.load(Path("n", entry["file"]))
    assert real.dtype == np.float32
    assert real.sum() == pytest.approx(1, abs=0.03)
    npusim("run", demo_model, "--dump-tensors", "d", "--dump-filter", "block1/*wise", "--dump-stats")
    assert [(entry["layer"], "data" in entry, "mean" in entry) for entry in lines("d")] == [
        ("block1/depthwise", False, True),
        ("block1/pointwise", False, True),
    ]


@pytest.mark.parametrize("options", [["--dump-filter", "nothing"], ["--timing-only"], ["--csv", "d"]])
def test_a_refused_dump_leaves_the_old_one(npusim, demo_model, options):
    Path("d").write_text("old")
    assert npusim("run", demo_model, "--dump-tensors", "d", *options).status == 2
    assert Path("d").read_text() == "old"


def test_every_layer_is_listed(npusim, demo_model):
    shown = npusim("run", demo_model, "--layers", "--csv", "l.csv").out
    rows = list(csv.DictReader(Path("l.csv").read_text().splitlines()))
    assert len(rows) == 13
    assert all(row["name"] in shown for row in rows)
    assert sum(int(row["cycles"]) for row in rows) == Simulator(demo_model).estimate().cycles
    assert float(rows[0]["macs_per_cycle"]) == pytest.approx(24 * 24 * 16 * 27 / int(rows[0]["cycles"]))


def test_a_name_stays_text(npusim):
    name, graph = '=cmd|"a",../../b\x1b[2J', Graph()
    x = graph.input((1, 4, 4, 3), "int8", Quantization(1 / 128), "image", rms=0.58)
    Path("m.tflite").write_bytes(graph.to_bytes([conv(graph, x, 4, name=name)]))
    ran = npusim("run", "m.tflite", "--layers", "--csv", "l.csv", "--dump-tensors", "d", "--dump-npy", "n")
    assert "\x1b" not in ran.out
    assert list(csv.reader(Path("l.csv").read_text().splitlines()))[1][0] == "'" + name.replace("\x1b", r"\x1b")
    assert lines("d")[0]["layer"] == name
    assert [path.name for path in Path("n").iterdir()] == [lines("d")[0]["file"]]


@pytest.mark.parametrize(
    ("core", "reason"), [("", "Unsupported opType"), ("--debug-force-legacy-core", "quantization")]
)
def test_compiling_says_where_each_operator_runs(npusim, caplog, core, reason):
    Path("m.tflite").write_bytes(whole.float_sandwich())
    npusim("compile", "m.tflite", "-o", "out", f"--vela={core}", "--log-level", "info")
    said = [message for message in caplog.messages if message.startswith("operator ")]
    assert len(said) == 8
    assert all(("NPU, as 1 OP_CONV" in line) == ("CONV_2D" in line) for line in said)
    assert any("'SIN'" in line and "CPU" in line and reason in line for line in said)


def test_the_debug_log_has_a_line_for_each_operation(npusim, demo_model, caplog):
    ops = json.loads(npusim("run", demo_model, "--json", "--log-level", "debug").out)["ops"]
    said = [message for message in caplog.messages if message.startswith("cycles ")]
    for op, line in zip(ops, said, strict=True):
        assert line.startswith(f"cycles {op['start']}-{op['end']} ")
        assert repr(op["name"]) in line


def test_nothing_watches_a_run_when_logging_is_off(npusim, demo_model, monkeypatch):
    monkeypatch.delattr(watcher, "Watcher")
    assert npusim("run", demo_model).status == 0


def test_a_model_on_the_cpu_has_the_usual_counters(tmp_path, demo_model):
    graph = Graph()
    x = graph.input((1, 40, 4, 3), "int8", Quantization(1 / 128), "image", rms=0.58)
    (tmp_path / "m.tflite").write_bytes(graph.to_bytes([conv(graph, x, 4, 5, stride=(9, 1))]))
    on_cpu = Simulator(tmp_path / "m.tflite").estimate()
    assert on_cpu.counters == dict.fromkeys(Simulator(demo_model).estimate().counters, 0)


def test_verify_says_what_it_used_and_what_differs(npusim, demo_model):
    ran = npusim("verify", demo_model)
    assert (ran.status, "TFLite Micro" in ran.out, "13 of 13" in ran.out) == (0, True, True)
    npusim("compile", demo_model, "-o", "out")
    Path("other.tflite").write_bytes(demo_network(seed=1))
    ran = npusim("verify", "out", "--source", "other.tflite", "--json")
    assert (ran.status, json.loads(ran.out)["first_difference"]["layer"]) == (1, "stem")
    assert "element [0, 0, 0, " in npusim("verify", "out", "--source", "other.tflite").out
