import numpy as np
import pytest

import npusim
from npudriver.npus import DEFAULT_NPU
from npusim.compiler import vela
from tests.driver.samples import saved
from tests.tosa_graph import TosaGraph

SHAPE = (3, 5)


def differences(version=(1, 0, 0)):
    """No operator reads `unused`, and no output depends on `idle`."""
    graph = TosaGraph()
    a, _, b, idle, c = (graph.input(name, SHAPE, "int32") for name in ("a", "unused", "b", "idle", "c"))
    graph.operator("ABS", [idle], "dead", SHAPE, "int32")
    gap = graph.operator("SUB", [b, a], "gap", SHAPE, "int32")
    return graph.model(graph.operator("SUB", [gap, c], "rest", SHAPE, "int32"), gap, version=version)


def single(operator, dtype):
    graph = TosaGraph()
    a = graph.input("a", SHAPE, dtype)
    return graph.model(graph.operator(operator, [a, a], "b", SHAPE, dtype))


MODEL = differences()


def assert_is_the_model(simulator):
    a, _, b, _, c = inputs = list(np.random.default_rng(0).integers(-(10**6), 10**6, (5, *SHAPE), np.int32))
    result = simulator.run(inputs)
    np.testing.assert_array_equal(result.outputs, np.stack([b - a - c, b - a]), strict=True)
    assert [tensor.name for tensor in simulator.inputs] == ["a", "unused", "b", "idle", "c"]
    assert {op.name for op in result.ops} == {"gap", "rest"}


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"])
def test_a_tosa_model_keeps_its_names_shapes_and_order(tmp_path, npu):
    assert_is_the_model(npusim.Simulator(saved(tmp_path, MODEL), npu))


def test_a_compiled_file_takes_them_from_its_source(tmp_path):
    raw = vela.compile_model(MODEL, ".tosa", DEFAULT_NPU, None, vela.Settings(options=("--output-format", "raw")))
    compiled, source = tmp_path / "model.npz", tmp_path / "model.tosa"
    compiled.write_bytes(raw.output)
    source.write_bytes(MODEL)
    assert_is_the_model(npusim.Simulator(compiled, source=source))
    source.write_bytes(single("SUB", "int32"))
    with pytest.raises(npusim.Error, match="is not the source of this file"):
        npusim.Simulator(compiled, source=source)


def test_an_input_that_only_padding_stands_for_is_still_taken(tmp_path):
    graph = TosaGraph()
    image, bias = graph.input("image", (1, 3, 3, 2), "int8"), graph.constant([7, -9], "int32")
    constants = [graph.constant(values, "int8") for values in (np.ones((2, 1, 1, 2)), [0], [0])]
    pad, stride, dilation = np.int32([8189, 1, 8189, 1]), np.int32([8192, 8192]), np.int32([8192, 8192])
    attributes = (pad, stride, dilation, np.uint8(False), np.uint32(5))
    operands = [image, constants[0], bias, *constants[1:]]
    model = graph.model(graph.operator("CONV2D", operands, "sums", (1, 2, 2, 2), "int32", *attributes))
    simulator = npusim.Simulator(saved(tmp_path, model), "ethos-u85-256")
    [sums] = simulator.infer([np.ones((1, 3, 3, 2), np.int8)])
    assert (sums == [7, -9]).all()
    assert not next(simulator.program.npu_nodes).inputs


def test_an_int4_value_takes_a_byte(tmp_path):
    graph = TosaGraph()
    model = graph.model(graph.operator("IDENTITY", [graph.input("a", (16,), "int4")], "b", (16,), "int4"))
    values = np.arange(-8, 8, dtype=np.int8)
    np.testing.assert_array_equal(npusim.Simulator(saved(tmp_path, model)).infer([values])[0], values, strict=True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (MODEL[: len(MODEL) // 2], "truncated"),
        (single("SUB", "float32"), "float model"),
        (single("POW", "int32"), "Vela .* could not compile it.*(?i:pow)"),
        (differences(version=(0, 80, 0)), "TOSA 0.80 model.*export it again as TOSA 1.0"),
        (differences(version=(2, 0, 0)), "TOSA 2.0 model"),
    ],
    ids=["truncated", "float", "rejected", "older", "newer"],
)
def test_a_model_that_cannot_run_is_named(tmp_path, data, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator(saved(tmp_path, data))
