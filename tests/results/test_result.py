import json
import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from rich.cells import cell_len

import npusim
from npusim import Error, Result
from tests.streams import Stream


@pytest.fixture(scope="module", params=["ethos-u55-128", "ethos-u85-256"])
def result(request, demo_model):
    return npusim.Simulator(demo_model, request.param, overrides={"clock": 333e6}).estimate()


@pytest.fixture
def trace(result, tmp_path):
    result.write_trace(tmp_path / "trace.json")
    return tmp_path / "trace.json"


def test_layers_and_causes_add_up_to_the_total(result):
    assert sum(layer.cycles for layer in result.layers) == sum(result.causes.values()) == result.cycles > 0


def test_layers_are_the_source_operators(result):
    layers = {layer.name: layer for layer in result.layers}
    assert {"stem", "block1/depthwise", "block2/add", "head", "logits", "probabilities"} <= layers.keys()
    assert layers["stem"].macs == 24 * 24 * 16 * 3 * 3 * 3
    assert layers["block1/depthwise"].macs == 12 * 12 * 16 * 3 * 3
    assert len(layers["probabilities"].ops) > 10  # Vela makes many operations of a softmax


def test_transfers_belong_to_their_consumers(result):
    transfers = [op for op in result.ops if op.kind == "dma"]
    assert transfers
    for transfer in transfers:
        consumer = result.ops[transfer.consumer]
        assert transfer.layer == consumer.layer
        assert transfer.name.startswith(consumer.name)


def test_a_result_is_pickled_whole(result):
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_trace_is_read_back(result, trace, tmp_path):
    again = Result.read_trace(trace)
    assert (again.ops, again.layers, again.system) == (result.ops, result.layers, result.system)
    assert np.array_equal(again._traffic, result._traffic)
    again.write_trace(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == trace.read_text()


def test_slices_on_a_track_do_not_overlap(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    titles = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {"DMA engine", "Input fetch", "Weight decoder", "MAC array", "Output unit"} <= set(titles.values())
    for track in titles:
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        assert slices
        assert all(event["dur"] >= 0 for event in slices)
        assert all(first["ts"] + first["dur"] <= second["ts"] for first, second in pairwise(slices))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "[]", "not a trace that npusim wrote"),
        (lambda text: text.replace('"version":1', '"version":9'), "has version 9"),
        (lambda text: text.replace('"counters"', '"other"'), "lacks 'counters'"),
        (lambda text: text.replace('"layer":1,', '"layer":9999,'), "damaged"),
        (lambda text: text.replace('"cpu_seconds":null', '"cpu_seconds":NaN'), "time on the CPU .* impossible"),
        (lambda text: text.replace('"host_seconds":0.0', '"host_seconds":-1'), "time on the CPU .* impossible"),
        (lambda text: text.replace('"busy":"', '"busy":"AAAA'), "damaged"),
    ],
)
def test_a_damaged_trace_is_refused(trace, damage, message):
    trace.write_text(damage(trace.read_text()))
    with pytest.raises(Error, match=message):
        Result.read_trace(trace)


def test_long_and_odd_names_are_whole_in_the_data_and_fit_the_screen(demo_model):
    name = "[red]\x1b[2J層" * 40

    def renamed(node):
        labels = {offset: replace(label, name=name + label.name) for offset, label in node.labels.items()}
        return replace(node, labels=labels)

    result = npusim.Simulator(npusim.Simulator(demo_model).program.with_npu_nodes(renamed)).estimate()
    assert name + "stem" in [op["name"] for op in result.to_dict()["ops"]]
    lines = result.summary().splitlines()
    assert len(lines) <= 23
    assert all(cell_len(line) <= 80 and line.isprintable() for line in lines)


def test_a_stream_with_no_operation_still_accounts_for_its_cycles(tmp_path):
    result = Stream("ethos-u55-128").simulator(tmp_path).estimate()
    assert [layer.cycles for layer in result.layers] == [result.cycles]
