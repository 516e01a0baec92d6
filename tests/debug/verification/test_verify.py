import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import npusim
from npudriver.npus import npu_named
from npusim.compiler import vela
from tests.models import BY_ID, whole
from tests.oracle import reference

SIZE, PYTHON_CORE = ("--optimise", "Size"), ("--debug-force-legacy-core",)
BUILDS = [("u55-128", SIZE), ("u65-256", SIZE + PYTHON_CORE), ("u85-256", SIZE)]
each_build = pytest.mark.parametrize(("npu", "options"), BUILDS, ids=["u55", "u65-python", "u85"])
each_interpreter = pytest.mark.parametrize("interpreter", ["tflite-micro", "litert"])
EXPAND = 3  # the demo's operator 'block2/expand'


@pytest.fixture
def saved(tmp_path):
    def save(model, name="model.tflite"):
        (tmp_path / name).write_bytes(model)
        return tmp_path / name

    return save


def compiled(model, npu, options=()):
    return vela.compile_model(model, ".tflite", npu_named(npu), "Shared_Sram", vela.Settings(options=options)).output


def corrupted(data, what):
    model = schema.ModelT.InitFromPackedBuf(data)
    graph = model.subgraphs[0]
    weights = graph.tensors[graph.operators[EXPAND].inputs[1]]
    if what == "weight":
        values = model.buffers[weights.buffer].data = model.buffers[weights.buffer].data.copy()
        values[5] ^= 0x80
    elif what == "scale":
        weights.quantization.scale = weights.quantization.scale.copy()
        weights.quantization.scale[2] *= 1.5
    else:
        output = graph.tensors[graph.operators[EXPAND].outputs[0]].quantization
        output.zeroPoint = output.zeroPoint + 3
    return whole.packed(model)


@each_build
@pytest.mark.parametrize("what", ["weight", "scale", "zero point"])
def test_a_corrupted_layer_is_named(saved, demo_model, npu, options, what):
    wrong = saved(compiled(corrupted(demo_model.read_bytes(), what), npu, options))
    simulator = npusim.Simulator(wrong, source=demo_model)
    inputs = simulator.random_inputs()
    assert npusim.verify(simulator, [inputs], interpreter="litert").first_difference.layer == "block2/expand"
    first = npusim.verify(simulator, [inputs]).first_difference
    assert first.layer == "block2/expand"

    models = (corrupted(demo_model.read_bytes(), what), demo_model.read_bytes())
    ours, theirs = (reference(whole.showing(model, EXPAND), inputs)[-1] for model in models)
    assert first.differing == (ours != theirs).sum()
    assert first.element == tuple(np.argwhere(ours != theirs)[0])
    assert (first.simulated, first.expected) == (ours[first.element], theirs[first.element])


@each_build
def test_a_compiled_file_with_no_names_is_compared_layer_by_layer(saved, demo_model, npu, options):
    found = npusim.verify(npusim.Simulator(saved(compiled(demo_model.read_bytes(), npu, options)), source=demo_model))
    assert [tensor.verdict for tensor in found.tensors] == ["equal"] * 13


@each_build
@pytest.mark.parametrize("case", ["cascade", "many_tables", "inception", "gated_halves", "chain_after_conv", "lstm"])
def test_a_correct_stream_passes(saved, npu, options, case):
    simulator = npusim.Simulator(saved(BY_ID[case].build()), npu, memory_mode="Shared_Sram", vela_options=options)
    samples = [BY_ID[case].inputs(seed) for seed in range(2)]
    assert {tensor.verdict for tensor in npusim.verify(simulator, samples).tensors} == {"equal"}
    assert npusim.verify(simulator, samples, interpreter="litert").passed


@each_interpreter
@pytest.mark.parametrize("model", [whole.float_sandwich, whole.accumulator, whole.choice, whole.loop])
def test_cpu_operators_state_and_control_flow_pass(saved, model, interpreter):
    simulator = npusim.Simulator(saved(model()), "u85-256")
    assert npusim.verify(simulator, map(simulator.random_inputs, range(3)), interpreter=interpreter).passed


@pytest.mark.parametrize("name", ["ad", "kws", "ic_resnet8"])
def test_litert_passes_layers_whose_rounding_would_add_up(data, name):
    simulator = npusim.Simulator(data / f"corpus/models/mlperf_{name}.tflite")
    found = npusim.verify(simulator, map(simulator.random_inputs, range(5)), interpreter="litert")
    assert found.interpreters == ("LiteRT",)
    assert all(tensor.verdict in ("equal", "close") and tensor.allowed <= 1 for tensor in found.tensors)
    assert name != "ad" or any(tensor.verdict == "close" for tensor in found.tensors)


@each_build
def test_a_concatenation_that_is_written_in_place_is_compared(saved, npu, options):
    simulator = npusim.Simulator(
        saved(BY_ID["inception"].build()), npu, memory_mode="Shared_Sram", vela_options=options
    )
    assert npusim.verify(simulator).fused == ()


@pytest.mark.slow
def test_a_slice_that_vela_transposes_for_a_matrix_product_is_not_blamed(data):
    simulator = npusim.Simulator(data / "corpus/models/ambiq_tts_phone2fuse_int16.tflite", "u85-256")
    assert {tensor.operator for tensor in npusim.verify(simulator).tensors if tensor.verdict != "equal"} <= {
        "MUL",
        "RSQRT",
    }


def test_a_model_with_no_names_is_compared_layer_by_layer(data):
    found = npusim.verify(npusim.Simulator(data / "corpus/models/tflm_keyword_scrambled.tflite"))
    assert found.passed
    assert {"SVDF", "FULLY_CONNECTED"} <= {tensor.operator for tensor in found.tensors}


def test_a_known_difference_of_velas_is_explained_and_not_hidden(saved):
    simulator = npusim.Simulator(saved(BY_ID["sum_height_int16"].build()))
    assert "rounds once" in npusim.verify(simulator).first_difference.cause
    assert npusim.verify(simulator, tolerance=1).passed


def test_a_missing_kernel_is_named(saved):
    simulator = npusim.Simulator(saved(BY_ID["squared_difference_broadcast_int16"].build()))
    with pytest.raises(npusim.Error, match=r"nothing could be compared: LiteRT says: SquaredDifference"):
        npusim.verify(simulator, interpreter="litert")


def test_a_compiled_file_needs_its_own_source(saved, demo_model):
    path = saved(compiled(demo_model.read_bytes(), "u55-128", SIZE))
    with pytest.raises(npusim.Error, match="--source"):
        npusim.verify(npusim.Simulator(path))
    with pytest.raises(npusim.Error, match="is not a source model"):
        npusim.Simulator(path, source=path)
    with pytest.raises(npusim.Error, match="is not the source of this file: its inputs"):
        npusim.Simulator(path, source=saved(BY_ID["dense"].build(), "other.tflite"))
