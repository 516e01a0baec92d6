"""Each operator is a layer of its own, whatever the model calls it."""

import csv
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from npusim import Result, Simulator, diff
from npusim.demo.layers import conv
from tests.models import whole
from tests.models.case import CaseGraph

ON_CPU = ["dequantize_1", "sin_2", "sin_3", "quantize_4"]


def with_every_tensor_named(name, data):
    model = schema.ModelT.InitFromPackedBuf(data)
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.name = name
    return whole.packed(model)


def two_sines(name):
    """Nothing but their order tells the sines apart."""
    graph = CaseGraph(1)
    x = conv(graph, graph.feed(whole.SHAPE, "int8", whole.SCALE), whole.SHAPE[-1])
    real = graph.apply("DEQUANTIZE", [x], dtype="float32")
    for _ in range(2):
        real = graph.apply("SIN", [real], like=real)
    y = conv(graph, graph.apply("QUANTIZE", [real], like=x), 8)
    return with_every_tensor_named(name, graph.to_bytes([y]))


def on_cpu(result):
    return [(layer.name, layer.source_index) for layer in result.layers if not layer.timed]


def test_unnamed_operators_have_the_same_names_in_every_view(npusim):
    Path("m.tflite").write_bytes(two_sines(None))
    summary = npusim("run", "m.tflite", "--timing-only", "--csv", "layers.csv", "--trace-file", "trace.json").out
    assert "2 SIN" in summary
    with open("layers.csv", newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["conv_2d_0", *ON_CPU, "conv_2d_5"]
    traced = Result.read_trace("trace.json")
    assert on_cpu(traced) == list(zip(ON_CPU, range(1, 5), strict=True))
    inspected = npusim("inspect", "m.tflite").out
    assert all(f"{name}: CPU" in inspected for name in ON_CPU)
    compared = diff(traced, Simulator("m.tflite", cpu_only=True).estimate())
    matches = {change.name: change.matched_by for change in compared.layers}
    assert matches == dict.fromkeys(["conv_2d_0", *ON_CPU, "conv_2d_5"], "name")


def test_a_compiled_file_names_them_by_its_own_order_until_it_has_its_source(tmp_path):
    (source := tmp_path / "m.tflite").write_bytes(two_sines(None))
    compiled = Simulator(source).program.compiler.output
    assert on_cpu(Simulator(compiled).estimate()) == [(name, None) for name in ON_CPU]
    assert on_cpu(Simulator(compiled, source=source).estimate()) == list(zip(ON_CPU, range(1, 5), strict=True))


@pytest.mark.parametrize("cpu_only", [False, True])
def test_operators_with_one_name_stay_apart(cpu_only):
    layers = Simulator(two_sines("same"), cpu_only=cpu_only).estimate().layers
    assert [(layer.name, layer.source_index) for layer in layers] == [("same", index) for index in range(6)]


@pytest.mark.parametrize("name", [None, "same"])
def test_a_subgraphs_operators_stay_apart_on_the_npu(name):
    simulator = Simulator(with_every_tensor_named(name, whole.choice()))
    result = simulator.estimate([np.float32([-1]), simulator.random_inputs()[1]])
    names = [layer.name for layer in result.layers if layer.operator == "CONV_2D"]
    assert len(set(names)) == len(names) == 2


def test_an_operator_that_a_loop_repeats_is_one_layer():
    simulator = Simulator(with_every_tensor_named(None, whole.loop()), "ethos-u85-128")
    result = simulator.estimate([np.float32([3]), simulator.random_inputs()[1]])
    turns = {layer.name: len(layer.ops) for layer in result.layers if layer.operator in ("GREATER", "SUB")}
    assert turns == {"subgraph1/greater_0": 4, "subgraph2/sub_0": 3}
    assert sum(layer.operator == "CONV_2D" for layer in result.layers) == 1
