"""Models with operators on the CPU, state or control flow, against an interpreter that runs the whole source."""

import json
import math
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import npusim
from npudriver import limits
from npudriver.formats.bundle import write_bundle
from npudriver.formats.tflite import TfliteModel
from npudriver.npus import DEFAULT_NPU
from npusim.cpu import interpreter
from npusim.inputs.tensors import random_inputs
from tests.models import whole
from tests.oracle import assert_equal, reference, reference_sequence

CORPUS = Path(os.environ.get("NPUSIM_DATA", ""), "corpus")
each_family = pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"])
PYTHON_CORE = ["--debug-force-legacy-core"]
EITHER_CORE = [("ethos-u55-128", PYTHON_CORE), ("ethos-u85-256", [])]  # for what regor gets right only on a U85

# Random input leaves the outputs of these the same, so that of the operator at this position is compared too.
SHOWN = {"tflm_keyword_scrambled": 1, "microwakeword_alexa": -3, "deeplabv3_mnv2_dm05_uint8": -3}


@pytest.fixture
def simulate(tmp_path):
    def simulator(model, npu=None, **options):
        (tmp_path / "model.tflite").write_bytes(model)
        return npusim.Simulator(tmp_path / "model.tflite", npu, **options)

    return simulator


@pytest.fixture(scope="module")
def rows(data):
    return {row["id"]: row for row in json.loads((CORPUS / "manifest.json").read_text())}


def assert_keeps_state(simulator, model, count=5):
    calls = [simulator.random_inputs(seed) for seed in range(count)]
    expected = reference_sequence(model, calls)
    assert any((a != b).any() for a, b in zip(expected[-1], reference(model, calls[-1]), strict=True))
    for _ in range(2):
        first = simulator.run(calls[0])
        assert_equal(first.outputs, expected[0])
        assert simulator.estimate().cycles == first.cycles
        for inputs, outputs in zip(calls[1:], expected[1:], strict=True):
            assert_equal(simulator.infer(inputs), outputs)
        simulator.reset()


@each_family
def test_cpu_operators_run_between_streams_and_are_named(simulate, npu):
    model = whole.float_sandwich()
    simulator = simulate(model, npu)
    inputs = simulator.random_inputs()
    result = simulator.run(inputs)
    assert_equal(result.outputs, reference(model, inputs))
    assert "TFLite Micro ran DEQUANTIZE, QUANTIZE, SIN" in result.assumptions
    assert [op.name for op in result.ops if not op.timed] == ["quantised", "real", "bent", "again", "result"]
    assert simulator.estimate().ops == result.ops


def test_litert_runs_what_tflite_micro_lacks_and_prints_nothing(simulate, capfd):
    model = whole.float_sandwich("SIGN")
    simulator = simulate(model)
    inputs = simulator.random_inputs()
    result = simulator.run(inputs)
    assert capfd.readouterr() == ("", "")
    assert {"LiteRT ran SIGN", "TFLite Micro ran DEQUANTIZE, QUANTIZE"} <= set(result.assumptions)
    assert_equal(result.outputs, reference(model, inputs, "litert"))


def test_litert_runs_everything_where_tflite_micro_is_not_installed(simulate, monkeypatch):
    monkeypatch.setattr(interpreter, "find_spec", lambda name: None)
    model = whole.float_sandwich()
    simulator = simulate(model)
    inputs = simulator.random_inputs()
    result = simulator.run(inputs)
    assert "LiteRT ran DEQUANTIZE, QUANTIZE, SIN" in result.assumptions
    assert_equal(result.outputs, reference(model, inputs, "litert"))


def test_an_operator_that_no_interpreter_has_leaves_timing(simulate):
    simulator = simulate(whole.with_custom_operator("MyKernel"))
    assert "MyKernel" in simulator.estimate().summary()
    with pytest.raises(npusim.Error, match=r"'bent' \(MyKernel\).*TFLite Micro says.*LiteRT says"):
        simulator.infer(simulator.random_inputs())


@pytest.mark.parametrize("name", [interpreter.TFLITE_MICRO, interpreter.LITERT])
def test_an_interpreter_keeps_intermediate_tensors_on_request(name):
    model = whole.float_sandwich()
    x = np.random.default_rng(0).uniform(-1, 1, whole.SHAPE).astype(np.float32)
    whole_model = interpreter.Interpreter(model, [name], keep_tensors=True)
    whole_model.run([x])
    declared = TfliteModel(model).tensors
    tensors = {declared[index].name: values for index, values in whole_model.tensors().items()}
    np.testing.assert_array_equal(tensors["quantised"], np.rint(x / whole.SCALE.scale) + whole.SCALE.zero_point)
    np.testing.assert_allclose(tensors["bent"], np.sin(tensors["real"]), atol=1e-6)


@each_family
@pytest.mark.parametrize("build", [whole.two_lstms, whole.accumulator])
def test_state_lasts_until_reset(simulate, build, npu):
    assert_keeps_state(simulate(build(), npu), build())


def test_lstm_state_lasts_with_the_python_core(simulate):
    assert_keeps_state(simulate(whole.two_lstms(), vela_options=PYTHON_CORE), whole.two_lstms())


@pytest.mark.parametrize(("npu", "options"), EITHER_CORE)
def test_call_once_starts_a_variable_in_a_model_and_in_its_bundle(simulate, tmp_path, npu, options):
    model = whole.accumulator(40)
    simulator = simulate(model, npu, vela_options=options)
    assert_keeps_state(simulator, model)
    assert any("runs only once" in line for line in simulator.estimate().assumptions) == ("u85" in npu)
    write_bundle(simulator.program, tmp_path / "bundle")
    assert_keeps_state(npusim.Simulator(tmp_path / "bundle"), model)


def test_regor_reads_a_variable_on_the_cpu_before_call_once_starts_it(simulate):
    simulator = simulate(whole.accumulator(40))
    order = [layer.operator for layer in simulator.estimate().layers]
    assert order.index("READ_VARIABLE") < order.index("CALL_ONCE")
    assert_keeps_state(simulator, whole.accumulator())


def test_state_in_separate_io_regions_leaves_timing(simulate):
    simulator = simulate(whole.two_lstms(), vela_options=["--cop-format", "COP2", "--separate-io-regions"])
    assert simulator.estimate().cycles
    with pytest.raises(npusim.Error, match="without --separate-io-regions"):
        simulator.infer(simulator.random_inputs())


@each_family
def test_if_runs_and_times_the_branch_that_is_taken(simulate, npu):
    simulator, cycles = simulate(whole.choice(), npu), {}
    for flag in (True, False):
        inputs = [np.float32([flag]), simulator.random_inputs()[1]]
        result = simulator.run(inputs)
        assert_equal(result.outputs, reference(whole.choice(), inputs))
        cycles[flag] = simulator.estimate(inputs).cycles
        assert result.cycles == cycles[flag]
    guess = simulator.estimate()
    assert 0 < guess.cycles == cycles[True] < cycles[False]
    assert any("first branch" in line for line in guess.assumptions)


@pytest.mark.parametrize(("npu", "options"), EITHER_CORE)
def test_while_runs_and_times_each_turn(simulate, npu, options):
    simulator, cycles = simulate(whole.loop(), npu, vela_options=options), {}
    for count in (0, 1, 3):
        inputs = [np.float32([count]), simulator.random_inputs()[1]]
        result = simulator.run(inputs)
        assert_equal(result.outputs, reference(whole.loop(), inputs))
        cycles[count] = result.cycles
    assert cycles[3] - cycles[0] == 3 * (cycles[1] - cycles[0]) > 0
    assert simulator.estimate().cycles == cycles[1]


def test_an_endless_loop_is_refused(simulate, monkeypatch):
    monkeypatch.setattr(limits, "LOOP_ITERATIONS", 20)
    simulator = simulate(whole.loop(), vela_options=PYTHON_CORE)
    with pytest.raises(npusim.Error, match="past the limit of 20"):
        simulator.infer([np.float32([np.inf]), simulator.random_inputs()[1]])


@pytest.mark.parametrize("graph", [0, 9])
def test_a_call_of_the_wrong_subgraph_is_refused(graph):
    with pytest.raises(npusim.Error, match="does not fit the subgraphs"):
        npusim.Simulator(TfliteModel(whole.choice(graph)).program(DEFAULT_NPU))


@cache
def _source(file):
    model = (CORPUS / file).read_bytes()
    if "deeplab" in file:  # Vela works out a convolution's scale in single precision, and LiteRT in double
        model = whole.with_short_scales(model)
    shown = SHOWN.get(Path(file).stem)
    return model if shown is None else whole.showing(model, shown)


@cache
def _inputs_and_reference(file, oracle):
    """Once for all NPUs: the reference kernels are slow."""
    inputs = random_inputs(TfliteModel(_source(file)).program(DEFAULT_NPU).inputs, seed=1)
    return inputs, reference(_source(file), inputs, oracle)


def assert_matches_source(simulator, row):
    inputs, expected = _inputs_and_reference(row["file"], row["reference"])
    assert len(np.unique(expected[-1])) > 1
    assert_equal(simulator.infer(inputs), expected)


@each_family
@pytest.mark.parametrize("name", ["kws_dnn_s_floatio", "movenet_lightning", "deeplabv3_mnv2_dm05_uint8"])
def test_a_real_model_with_cpu_operators_matches_the_reference(simulate, rows, name, npu):
    assert_matches_source(simulate(_source(rows[name]["file"]), npu), rows[name])


@each_family
@pytest.mark.parametrize("name", ["tflm_dtln", "tflm_mnist_lstm", "tflm_keyword_scrambled", "microwakeword_alexa"])
def test_a_real_model_with_state_matches_the_reference(simulate, rows, name, npu):
    model = _source(rows[name]["file"])
    assert_keeps_state(simulate(model, npu), model, 30 if "alexa" in name else 5)


@pytest.mark.parametrize("name", ["emza_yolo_face_u55-128", "mlek_dnn_s_floatio_u85-256"])
def test_a_compiled_file_with_cpu_operators_matches_its_twin(rows, name):
    assert_matches_source(npusim.Simulator(CORPUS / rows[name]["file"]), rows[rows[name]["twin"]])


@pytest.mark.parametrize(
    ("name", "operators"), [("himax_kwt_transformer_u55-64", "FULLY_CONNECTED, MUL"), ("himax_face_mesh_u55-64", "PAD")]
)
def test_a_compiled_file_with_no_reference_runs(rows, name, operators):
    simulator = npusim.Simulator(CORPUS / rows[name]["file"])
    result = simulator.run(simulator.random_inputs())
    assert f"TFLite Micro ran {operators}" in result.assumptions
    assert (simulator.infer(simulator.random_inputs(seed=1))[0] != result.outputs[0]).any()
    assert_equal(simulator.infer(simulator.random_inputs()), result.outputs)


def _multiply_as_vela_scales(a, b, scales):
    """TFLite's int16 MUL, but for the precision in which the scale is worked out."""
    fraction, exponent = math.frexp(np.float32(scales[0]) * np.float32(scales[1]) / np.float32(scales[2]))
    high = (a.astype(np.int64) * b * round(fraction * 2**31) + 2**30) >> 31
    return (np.sign(high) * ((abs(high) + (1 << -exponent >> 1)) >> -exponent)).clip(-32768, 32767).astype(np.int16)


def _operator_by_operator(model, inputs):
    """TFLite Micro wherever it has Vela's kernel, since no one interpreter does for the whole model."""
    source = TfliteModel(model)
    [graph], [operators] = source.program(DEFAULT_NPU).graphs, [g.operators for g in source.model.subgraphs]
    values = {n: np.frombuffer(t.data, t.dtype).reshape(t.shape) for n, t in enumerate(source.tensors) if t.data}
    values.update(zip(graph.inputs, inputs, strict=True))
    for node, operator in zip(graph.nodes, operators, strict=True):
        if node.operator == "MUL":
            scales = [source.tensors[n].quantization.scale for n in (*operator.inputs, *node.outputs)]
            results = [_multiply_as_vela_scales(*(values[n] for n in operator.inputs), scales)]
        else:
            oracle = "litert" if node.operator in ("GATHER", "RSQRT") else "tflm"
            results = reference(node.model, [values[n] for n in node.inputs], oracle)
        values.update(zip(node.outputs, results, strict=True))
    return [values[n] for n in graph.outputs]


@each_family
@pytest.mark.parametrize("name", ["ambiq_tts_phone2fuse_int16", "ambiq_tts_fuse2mel_int16"])
def test_speech_models_differ_from_the_interpreters_only_by_velas_scale_for_mul(rows, name, npu):
    path = CORPUS / rows[name]["file"]
    simulator = npusim.Simulator(path, npu)
    inputs = simulator.random_inputs()
    assert_equal(simulator.infer(inputs), _operator_by_operator(path.read_bytes(), inputs))
