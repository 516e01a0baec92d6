"""`verify` on the delegates of ExecuTorch programs, with faults planted in them."""

import json

import numpy as np
import pytest

import npusim
from npudriver.isa.stream import decode
from npusim.cli import main
from npusim.debug.verification import tosa_reference
from npusim.ops.footprint import steps_of
from npusim.ops.types import Dma, Operation
from tests.compiler.exports import SHAPE, U55, U85, LocatedGraph, block, pte, with_a_cond, write_export
from tests.debug.verification.test_verify_tosa import reference_model  # noqa: F401
from tests.driver.executorch.programs import bundled
from tests.driver.samples import saved

IMAGE = np.random.default_rng(0).uniform(-2, 2, SHAPE).astype(np.float32)


def stream_with(model, layer):
    program = npusim.Simulator(model).program
    for node in program.npu_nodes:
        for op in steps_of(program, node):
            if isinstance(op, Operation) and op.offset in node.labels and node.labels[op.offset].name == layer:
                return program, node, op
    raise KeyError(layer)


def constants_of(program, node):
    return program.memories[node.regions[0].memory].data


def flip(model, position, bits):
    data = bytearray(model.read_bytes())
    data[position] ^= bits
    model.write_bytes(data)


def spoil_command(model, layer, command="SET_OFM_ZERO_POINT"):
    program, node, op = stream_with(model, layer)
    commands = decode(node.payload.stream, program.npu)
    setting = max(found.offset for found in commands if found.command.name == command and found.offset < op.offset)
    data = model.read_bytes()  # in which two delegates have the same stream, each before its own constants
    flip(model, data.rindex(node.payload.stream, 0, data.index(constants_of(program, node))) + setting + 2, 0x10)


def spoil_bias(model, layer):
    """That of the first channel, which a transfer may have brought from the constants."""
    program, node, op = stream_with(model, layer)
    span = op.channel_scales.streams[0]
    earlier = (step for step in steps_of(program, node) if isinstance(step, Dma) and step.offset < op.offset)
    copies = [step for step in earlier if step.writes[0].overlaps(span)]
    start = span.start if span.region == 0 else copies[-1].source.start + span.start - copies[-1].target.start
    flip(model, model.read_bytes().index(constants_of(program, node)) + start + 1, 0x40)


def wrong_layers(found):
    return [tensor.layer for tensor in found.tensors if tensor.verdict == "differs"]


@pytest.mark.parametrize("npu", [U55, U85])
def test_every_layer_of_every_delegate_is_compared(tmp_path, npu):
    found = npusim.verify(write_export(tmp_path, npu))
    assert {tensor.verdict for tensor in found.tensors} == {"equal"}
    assert [tensor.layer for tensor in found.tensors] == [
        *("first.conv1", "first.conv2", "first.pool", "delegate0/output0"),
        *("second.conv1", "second.conv2", "second.pool", "delegate1/output0"),
    ]


@pytest.mark.parametrize("npu", [U55, U85])
@pytest.mark.parametrize("spoil", [spoil_command, spoil_bias])
@pytest.mark.parametrize("layer", ["first.conv2", "second.conv1"])
def test_only_the_layer_with_the_fault_is_blamed(tmp_path, npu, spoil, layer):
    model = write_export(tmp_path, npu)
    spoil(model, layer)
    found = npusim.verify(model)
    assert wrong_layers(found) == [layer]
    assert "a new compilation of the TOSA gets this right" in found.first_difference.cause
    assert found.downstream[-1].endswith("/output0")


def test_other_weights_are_found_in_their_layer(tmp_path):
    model = block("first", 1)
    weights = np.random.default_rng(1).integers(-127, 128, (8, 3, 3, 8)).astype(np.int8)
    altered = model.replace(weights.tobytes(), weights[::-1].tobytes())
    assert wrong_layers(npusim.verify(pte(altered), source=saved(tmp_path, model))) == ["first.conv1"]


def test_a_fault_that_a_later_layer_hides_is_found(tmp_path):
    graph, rng = LocatedGraph(has_locations=True), np.random.default_rng(0)
    graph.module = "conv"
    x = graph.convolution(graph.input("x", SHAPE, "int8"), "conv2d", rng, (0, 3))
    graph.module = "vanish"
    source = graph.model(graph.rescale(graph.pool(x, "max_pool"), "zeros", "int8", [1 << 30], [45]))
    saved(tmp_path, source, "out.tosa")
    model = saved(tmp_path, pte(source), "model.pte")
    spoil_bias(model, "conv")
    found = npusim.verify(model)
    assert wrong_layers(found) == ["conv"]
    assert found.tensors[-1].verdict == "equal"


def test_the_command_names_the_layer_and_takes_a_delegate(tmp_path, capsys):
    model = write_export(tmp_path)
    spoil_command(model, "second.conv1")
    assert main(["verify", str(model), "--delegate", "0"]) == 0
    assert main(["verify", str(model), "--delegate", "1"]) == 1
    out, err = capsys.readouterr()
    assert "Differs   'second.conv1' (operator 4, CONV2D)" in out
    assert "the first layer that differs from the TOSA reference model is 'second.conv1'" in err
    assert main(["verify", str(model), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_difference"]["layer"] == "second.conv1"


def test_given_inputs_reach_each_delegate_through_the_program(tmp_path):
    model = write_export(tmp_path)
    spoil_command(model, "second.conv2")
    written = []
    npusim.Simulator(model).infer([IMAGE], on_layer=written.append)
    [values] = [output.values for output in written if output.name == "second.conv2"]
    found = npusim.verify(model, [[IMAGE]]).first_difference
    assert (found.layer, found.simulated) == ("second.conv2", values[found.element])


def test_a_failing_case_is_traced_to_its_layer(tmp_path):
    model = write_export(tmp_path)
    expected = npusim.Simulator(model).infer([IMAGE])
    spoil_command(model, "first.conv2")
    found = npusim.verify(saved(tmp_path, bundled(model.read_bytes(), forward=[([IMAGE], expected)]), "model.bpte"))
    assert wrong_layers(found) == ["first.conv2", "forward/output0"]


def test_a_delegate_without_its_tosa_is_reported_as_unchecked(tmp_path):
    found = npusim.verify(pte(block("first", 1), block("second", 2)), source=saved(tmp_path, block("second", 2)))
    assert list(found.unchecked) == ["delegate0"]
    assert found.tensors[0].layer == "second.conv1"


def test_with_neither_cases_nor_tosa_the_error_says_what_to_export():
    with pytest.raises(npusim.Error, match="dump_intermediate_artifacts_to"):
        npusim.verify(pte(block("first", 1)))


def test_cases_are_run_even_without_the_reference_model(tmp_path, monkeypatch):
    def absent():
        raise npusim.Error("install it")

    monkeypatch.setattr(tosa_reference, "executable", absent)
    model = write_export(tmp_path)
    cases = [([IMAGE], npusim.Simulator(model).infer([IMAGE]))]
    found = npusim.verify(saved(tmp_path, bundled(model.read_bytes(), forward=cases), "model.bpte"))
    assert (found.cases, found.unchecked["delegate1"]) == (1, "install it")
    with pytest.raises(npusim.Error, match="install it"):
        npusim.verify(model)


def test_a_known_fault_of_velas_is_named(tmp_path):
    graph = LocatedGraph(has_locations=True)
    graph.module = "shift"
    wide = graph.rescale(graph.input("x", SHAPE, "int8"), "wide", "int32", [1 << 30], [30])
    operands = [wide, graph.constant(np.full(SHAPE, 2), "int32")]
    shifted = graph.operator("ARITHMETIC_RIGHT_SHIFT", operands, "shifted", SHAPE, "int32", np.uint8(False))
    source = graph.model(graph.rescale(shifted, "y", "int8", [1 << 30], [30]))
    found = npusim.verify(pte(source), source=saved(tmp_path, source)).first_difference
    assert (found.operator, found.faults) == ("ARITHMETIC_RIGHT_SHIFT", ("rounded_shift",))


def test_every_real_program_agrees_with_its_tosa(data):
    for row in json.loads((data / "executorch/programs.json").read_text()):
        found = npusim.verify(data / "executorch" / row["file"])
        assert {tensor.verdict for tensor in found.tensors} == {"equal"}, row["id"]
        assert not found.unchecked
        assert len(found.tensors) > row["delegates"]


def test_a_delegate_that_branches_is_compared_at_its_outputs_and_that_is_said(tmp_path):
    found = npusim.verify(pte(with_a_cond(), npu=U85), source=saved(tmp_path, with_a_cond()))
    assert [(each.layer, each.verdict) for each in found.tensors] == [("delegate0/output0", "equal")]
    assert ("only its outputs" in found.unchecked["delegate0"], found.fused) == (True, ())
