"""Real models and compiled files, against the goldens shipped with them and against a reference interpreter."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import npusim
from npudriver.formats.tflite import TfliteModel
from npudriver.npus import DEFAULT_NPU
from npusim.inputs.tensors import random_inputs
from tests.oracle import assert_equal, reference

CORPUS = Path(os.environ.get("NPUSIM_DATA", ""), "corpus")
MANIFEST = json.loads((CORPUS / "manifest.json").read_text()) if os.environ.get("NPUSIM_DATA") else []
ROWS = {row["id"]: row for row in MANIFEST}

# test_whole_models.py checks the values of these, which have state, operators on the CPU or no one reference.
WHOLE_MODELS = {
    "ambiq_tts_fuse2mel_int16",
    "ambiq_tts_phone2fuse_int16",
    "deeplabv3_mnv2_dm05_uint8",
    "emza_yolo_face_u55-128",
    "himax_face_mesh_u55-64",
    "himax_kwt_transformer_u55-64",
    "kws_dnn_s_floatio",
    "microwakeword_alexa",
    "mlek_dnn_s_floatio_u85-256",
    "movenet_lightning",
    "tflm_dtln",
    "tflm_keyword_scrambled",
    "tflm_mnist_lstm",
}

# Between them: each family, one core and two, and the rolling buffers that `--optimise Size` brings.
BUILDS = {
    "u55": {"npu": "ethos-u55-128"},
    "u65-size": {"npu": "ethos-u65-512", "vela_options": ["--optimise", "Size"]},
    "u85": {"npu": "ethos-u85-256"},
}


def rows(kind, *fields, without=WHOLE_MODELS):
    """Runs a test on each file of a kind whose row has the fields."""
    chosen = [row for row in MANIFEST if row["kind"] == kind and row.keys() >= set(fields) and row["id"] not in without]
    return pytest.mark.parametrize("row", chosen, ids=[row["id"] for row in chosen])


@cache
def reference_of(source_id):
    """Once for all NPUs: the reference kernels are slow."""
    model = (CORPUS / ROWS[source_id]["file"]).read_bytes()
    source = TfliteModel(model).program(DEFAULT_NPU)
    inputs = random_inputs(source.inputs, seed=1)
    return inputs, reference(model, inputs, ROWS[source_id]["reference"])


def read_tensors(names, tensors):
    return [
        np.fromfile(CORPUS / name, tensor.dtype).reshape(tensor.shape)
        for name, tensor in zip(names, tensors, strict=True)
    ]


def assert_matches_golden(simulator, row):
    outputs = simulator.infer(read_tensors(row["inputs"], simulator.inputs))
    assert_equal(outputs, read_tensors(row["expected"], simulator.outputs))


def assert_matches_source(simulator, source):
    inputs, expected = reference_of(source["id"])
    assert_equal(simulator.infer(inputs), expected)


@rows("compiled", "npu", "expected")
def test_compiled_file_matches_its_golden(row):
    assert_matches_golden(npusim.Simulator(CORPUS / row["file"]), row)


@rows("compiled", "twin")
def test_compiled_file_matches_its_source(row):
    assert_matches_source(npusim.Simulator(CORPUS / row["file"]), ROWS[row["twin"]])


@rows("compiled", "npu", without=())
def test_compiled_file_is_timed_on_its_own_npu(row):
    result = npusim.Simulator(CORPUS / row["file"]).estimate()
    assert result.npu == row["npu"]
    assert result.cycles > result.macs / (2 * int(row["npu"].rpartition("-")[2]))  # sparsity can double the peak


@pytest.mark.parametrize(
    "name", ["arm2021_person_uint8_u55-128", "himax_pruned_cls_u55-64", "pte_himax_mbv2_cifar10_u55-64"]
)
def test_compiled_file_with_no_reference_depends_on_its_input_alone(data, name):
    simulator = npusim.Simulator(data / "corpus" / ROWS[name]["file"])
    noise = simulator.random_inputs()
    first = simulator.infer(noise)
    assert (simulator.infer([np.zeros_like(noise[0])])[0] != first[0]).any()
    assert_equal(simulator.infer(noise), first)


@pytest.mark.parametrize("npu", ["u55-128", "u85-256"])
def test_executorch_sum_is_the_quantised_sum(data, npu):
    simulator = npusim.Simulator(data / f"corpus/compiled/pte_add_{npu}/model.pte", delegate=0)
    scales = [tensor.quantization.scale for tensor in (*simulator.inputs, *simulator.outputs)]
    assert scales == pytest.approx([1 / 255, 1 / 255, 2 / 255])
    for x, y in np.random.default_rng(0).integers(-128, 128, (30, 2, 1, 1, 1, 1)):
        assert abs(simulator.infer([x, y])[0] - (x + y) / 2).item() <= 0.5


def test_executorch_int32_program_doubles_its_input(data):
    simulator = npusim.Simulator(data / "corpus/compiled/pte_himax_add_int32_u55-64/model.pte")
    x = np.int32([0, 1, -7, 123456, -(10**9)])
    assert_equal(simulator.infer([x]), [2 * x])


def test_executorch_mobilenet_names_its_cpu_operators_and_runs_a_delegate_alone(data):
    path = data / "corpus/compiled/pte_mobilenet_v2_multi_u55-128/model.pte"
    whole, last = npusim.Simulator(path), npusim.Simulator(path, delegate=10)
    with pytest.raises(npusim.Error, match=r"aten::add \(10\).*--delegate 0 to 10"):
        whole.infer(whole.random_inputs())
    (logits,) = last.infer(last.random_inputs())
    assert (last.inputs[0].shape, logits.shape) == ((1, 160, 7, 7), (1, 1000))
    assert len(np.unique(logits)) > 50


@pytest.mark.parametrize("build", BUILDS)
@rows("source")
def test_source_model_matches_its_golden_or_the_reference(row, build):
    simulator = npusim.Simulator(CORPUS / row["file"], **BUILDS[build])
    if "expected" in row:
        assert_matches_golden(simulator, row)
    else:
        assert_matches_source(simulator, row)


def test_an_input_that_the_stream_never_reads_needs_no_place_in_raw_output(data):
    row, options = ROWS["tflm_seanet_transpose_conv0"], ("--output-format", "raw")
    assert_matches_golden(npusim.Simulator(CORPUS / row["file"], "ethos-u85-256", vela_options=options), row)


def test_separate_regions_with_no_room_for_an_unread_input_are_refused(data):
    path, options = CORPUS / ROWS["tflm_seanet_transpose_conv0"]["file"], ["--cop-format=COP2", "--separate-io-regions"]
    with pytest.raises(npusim.Error, match="never read"):
        npusim.Simulator(path, "ethos-u85-256", vela_options=options)


def test_the_drivers_convolution_matches_its_golden(data):
    folder = data / "corpus/compiled/coreplat_driver_unit_conv"
    layout = json.loads((folder / "regions.json").read_text())
    regions = {number: folder / layout[str(number)]["file"] for number in (0, 1)}
    simulator = npusim.Simulator(folder / "cmdstream.bin", "ethos-u55-128", regions=regions)

    def view(name):
        return simulator.region(layout[name]["region"])[layout[name]["offset"] :][: layout[name]["bytes"]]

    view("input")[:] = np.fromfile(folder / "input.bin", np.uint8)
    view("output")[:] = 0
    simulator.infer()
    assert view("output").tobytes() == (folder / "expected.bin").read_bytes()


def test_the_drivers_lone_stop_moves_no_data(data):
    result = npusim.Simulator(data / "corpus/compiled/coreplat_driver_unit_irq/cmdstream.bin", "ethos-u55-128").run()
    assert [op.kind for op in result.ops] == ["control"]
    assert result.counters["AXI0_WR_DATA_BEAT_WRITTEN"] == 0
