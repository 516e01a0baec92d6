"""`verify` on TOSA models. Each fault of Vela's is held against a closed form of what its stream computes."""

import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npusim
from npudriver.isa.stream import decode, encode
from npusim.cli import main
from npusim.debug.verification import tosa_reference
from tests.driver.samples import saved
from tests.missing import give_up
from tests.tosa_graph import DOUBLE_ROUND, SINGLE_ROUND, TosaGraph

U55, U85 = "ethos-u55-128", "ethos-u85-256"
SHAPE = (1, 4, 5, 6)
BILINEAR = np.uint32(2)


@pytest.fixture(autouse=True)
def reference_model():
    try:
        tosa_reference.executable()
    except npusim.Error as error:
        give_up(str(error))


def binary(operator, dtype, *attributes):
    graph = TosaGraph()
    operands = [graph.input(name, SHAPE, dtype) for name in "ab"]
    return graph.model(graph.operator(operator, operands, "result", SHAPE, dtype, *attributes))


def narrowing_cast():
    graph = TosaGraph()
    return graph.model(graph.operator("CAST", [graph.input("a", SHAPE, "int16")], "narrow", SHAPE, "int8"))


def doubling(rounding):
    graph = TosaGraph()
    operands = [graph.input("a", SHAPE, "int8"), graph.shape(2, 1, 2, 1), graph.shape(0, 0), graph.shape(0, 0)]
    resized = graph.operator("RESIZE", operands, "resized", (1, 7, 9, 6), "int32", BILINEAR)
    return graph.model(graph.rescale(resized, "result", "int8", [1 << 30], [32], rounding=rounding))


def simulator_of(tmp_path, model, npu, **options):
    return npusim.Simulator(saved(tmp_path, model, "model.tosa"), npu, **options)


def last_setting(simulator, command):
    stream = next(simulator.program.npu_nodes).payload.stream
    return [found for found in decode(stream, simulator.program.npu) if found.command.name == command][-1]


@pytest.mark.parametrize("npu", [U55, U85])
def test_a_quantised_layer_agrees(tmp_path, npu):
    graph, rng = TosaGraph(), np.random.default_rng(0)
    weights, bias = graph.constant(rng.integers(-127, 128, (6, 3, 3, 6)), "int8"), graph.constant(range(6), "int32")
    operands = [
        graph.input("a", SHAPE, "int8"),
        weights,
        bias,
        graph.constant([5], "int8"),
        graph.constant([0], "int8"),
    ]
    window = (np.int32([1, 1, 1, 1]), np.int32([1, 1]), np.int32([1, 1]), np.uint8(False), np.uint32(5))
    sums = graph.operator("CONV2D", operands, "sums", SHAPE, "int32", *window)
    layer = graph.rescale(sums, "layer", "int8", rng.integers(1 << 30, 1 << 31, 6), [40] * 6, (0, -3), DOUBLE_ROUND)
    found = npusim.verify(saved(tmp_path, graph.model(layer), "model.tosa"), npu=npu)
    assert [(tensor.layer, tensor.operator, tensor.verdict) for tensor in found.tensors] == [
        ("layer", "RESCALE", "equal")
    ]


def test_a_difference_with_no_known_cause_is_given_none(tmp_path):
    simulator = simulator_of(tmp_path, binary("ADD", "int32"), U85)
    npusim.write_bundle(tmp_path / "model.tosa", tmp_path / "bundle", U85)
    other = saved(tmp_path, binary("SUB", "int32"), "other.tosa")
    found = npusim.verify(tmp_path / "bundle", source=other).first_difference
    assert (found.layer, found.cause, found.faults) == ("result", "", ())
    assert npusim.verify(simulator).passed


@pytest.mark.parametrize(("operator", "dtype"), [("LOGICAL_RIGHT_SHIFT", "int8"), ("INTDIV", "int32")])
def test_random_inputs_suit_the_operator(tmp_path, operator, dtype):
    found = npusim.verify(simulator_of(tmp_path, binary(operator, dtype), U85))
    assert found.passed
    assert not found.unchecked


def test_unpredictable_inputs_are_no_difference(tmp_path):
    simulator = simulator_of(tmp_path, binary("ADD", "int32"), U55)
    small, overflowing = ([np.full(SHAPE, value, np.int32)] * 2 for value in (1, 1 << 30))
    found = npusim.verify(simulator, [overflowing, small])
    assert found.passed
    assert list(found.unchecked) == ["sample 0"]
    with pytest.raises(npusim.Error, match=r"nothing could be compared.*unpredictable.*(?i:add)"):
        npusim.verify(simulator, [overflowing])


def test_a_file_that_ends_the_reference_model_gives_an_error(tmp_path):
    graph = TosaGraph()
    result = graph.operator("ABS", [graph.input("a", SHAPE, "int32")], "result", SHAPE, "int32")
    with pytest.raises(npusim.Error, match="reference model could not run the model"):
        npusim.verify(simulator_of(tmp_path, graph.model(result, version=(1, 99, 0)), U55))


def test_without_the_reference_model_it_says_what_to_install(tmp_path, monkeypatch, capsys):
    def files(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(tosa_reference.metadata, "files", files)
    tosa_reference.executable.cache_clear()
    assert main(["verify", str(saved(tmp_path, binary("ADD", "int32"), "model.tosa"))]) == 2
    assert "npusim[tosa]" in capsys.readouterr().err


def test_a_variable_is_warned_of_and_checked_from_its_initial_value(tmp_path):
    graph = TosaGraph()
    total, step = graph.variable("total", SHAPE, "int32", np.full(SHAPE, 5)), graph.input("step", SHAPE, "int32")
    before = graph.operator("IDENTITY", [total], "before", SHAPE, "int32")
    after = graph.operator("ADD", [before, step], "after", SHAPE, "int32")
    graph.statement("IDENTITY", [graph.operator("ADD", [after, step], "kept", SHAPE, "int32")], [total])
    found = npusim.verify(simulator_of(tmp_path, graph.model(after), U85), [[np.ones(SHAPE, np.int32)]])
    assert found.first_difference.expected == 6
    assert any("variables" in assumption for assumption in found.assumptions)


def test_rounded_shift(tmp_path, capsys):
    simulator = simulator_of(tmp_path, binary("ARITHMETIC_RIGHT_SHIFT", "int32", np.uint8(False)), U55)
    assert last_setting(simulator, "SET_OFM_PRECISION").fields["rounding"] == "double"
    values = np.arange(120, dtype=np.int32).reshape(SHAPE)
    assert_array_equal(simulator.infer([values, np.full(SHAPE, 3)])[0], (values + 4) >> 3)
    assert main(["verify", str(tmp_path / "model.tosa"), "--npu", U55]) == 1
    assert "rounded_shift" in capsys.readouterr().out


def test_saturating_cast(tmp_path):
    simulator = simulator_of(tmp_path, narrowing_cast(), U55)
    assert last_setting(simulator, "SET_ACTIVATION_MAX").fields["value"] == 127
    [values] = simulator.random_inputs()
    assert_array_equal(simulator.infer([values])[0], values.clip(-128, 127))
    assert npusim.verify(simulator).first_difference.faults == ("saturating_cast",)
    assert npusim.verify(simulator, [[values // 256]]).passed


def test_resize_rounding(tmp_path):
    simulator = simulator_of(tmp_path, doubling(DOUBLE_ROUND), U85)
    assert npusim.verify(simulator).first_difference.faults == ("resize_rounding",)
    scale = last_setting(simulator, "SET_OFM_SCALE")
    assert (scale.fields["shift"], scale.fields["double_round"]) == (18, 0)
    mended = encode([scale._replace(operand=scale.command.pack(**scale.fields | {"double_round": 14}))])

    def mend(node):
        stream = node.payload.stream
        stream = stream[: scale.offset] + mended + stream[scale.offset + len(mended) :]
        return replace(node, payload=replace(node.payload, stream=stream))

    assert npusim.verify(npusim.Simulator(simulator.program.with_npu_nodes(mend))).passed
    assert npusim.verify(simulator_of(tmp_path, doubling(SINGLE_ROUND), U85)).passed


def test_written_constants(tmp_path):
    graph, values = TosaGraph(), np.arange(30).reshape(5, 2, 3)
    turned = graph.operator(
        "TRANSPOSE", [graph.constant(values, "int32")], "t", (3, 2, 5), "int32", np.int32([2, 1, 0])
    )
    with pytest.raises(npusim.Error, match=r"writes to region 0.*written_constants"):
        npusim.verify(simulator_of(tmp_path, graph.model(turned), U55))
    writable = simulator_of(tmp_path, graph.model(turned), U55, memory_mode="Sram_Only")
    assert_array_equal(writable.infer([])[0], values.T)


@pytest.mark.slow
def test_skipped_rows(tmp_path):
    """Each stripe of 32 rows takes 16 rows of input, and the next stripe begins 32 rows further on."""
    graph, rows = TosaGraph(), 32_800
    constants = [graph.constant(np.ones((1, 1, 1, 1)), "int8"), graph.constant([0], "int32")]
    operands = [graph.input("a", (1, rows, 1, 1), "int8"), *constants, *(graph.constant([0], "int8") for _ in "ab")]
    window = (np.int32([0, 0, 0, 0]), np.int32([2, 1]), np.uint8(False), np.uint32(5))
    spread = graph.operator("TRANSPOSE_CONV2D", operands, "spread", (1, 2 * rows - 1, 1, 1), "int32", *window)
    simulator = simulator_of(tmp_path, graph.model(spread), U55)
    [values] = simulator.random_inputs()
    assert_array_equal(simulator.infer([values])[0][0, 32:64:2], values[0, 32:48])
    assert npusim.verify(simulator, [[values]]).first_difference.faults == ("skipped_rows",)


@pytest.mark.slow
def test_a_sample_of_the_conformance_suite(tmp_path):
    command = [sys.executable, "-m", "conformance.tosa", "--sample", "30", "--jobs", "1", "--store", tmp_path]
    finished = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    [equal] = (line.split()[1:] for line in finished.stdout.splitlines() if line.startswith("equal"))
    assert min(map(int, equal)) >= 10
