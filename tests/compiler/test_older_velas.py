"""What only older releases of Vela put in their files."""

import pytest

import npusim
from conformance.graphs.releases import command_of, compile_with
from npusim.demo.layers import add, conv
from tests.missing import needs_vela
from tests.models import BY_ID
from tests.models.case import CaseGraph
from tests.models.faulty import on_the_cpu
from tests.oracle import assert_equal, reference

pytestmark = pytest.mark.slow

U85 = "ethos-u85-256"


def compiled(model, version, folder):
    needs_vela(version)
    return compile_with(version, model, ("--accelerator-config", U85), folder) / "model_vela.tflite"


def around_the_cpu():
    """The trunk has 8 channels, so in bricks of 16 half of its bytes are never written."""
    graph = CaseGraph(0)
    trunk = conv(graph, graph.feed((1, 4, 4, 8)), 8)
    side = conv(graph, on_the_cpu(graph, conv(graph, trunk, 8, 1)), 8, 1)
    return graph.to_bytes([add(graph, side, trunk)])


def test_a_tensor_that_passes_between_streams_in_bricks(tmp_path):
    model = around_the_cpu()
    path = compiled(model, "4.2.0", tmp_path)
    simulator = npusim.Simulator(path)
    inputs = simulator.random_inputs()
    assert_equal(simulator.infer(inputs), reference(model, inputs))
    assert not npusim.check(path).findings
    for delegate in (0, 1):
        part = npusim.Simulator(path, delegate=delegate)
        assert part.estimate().cycles
        with pytest.raises(npusim.Error, match="in the NPU's own layout"):
            part.infer(part.random_inputs())


def test_check_finds_state_that_is_never_written(tmp_path):
    model = BY_ID["lstm"].build()
    findings = npusim.check(compiled(model, "5.0.0", tmp_path)).findings
    assert any(finding.kind == "output_not_written" and "hidden_state" in finding.message for finding in findings)
    assert not npusim.check(compiled(model, "5.1.0", tmp_path)).findings


def test_a_damaged_file_from_vela_is_not_blamed_on_the_source(tmp_path):
    needs_vela("4.2.0")
    (tmp_path / "model.tflite").write_bytes(BY_ID["lstm"].build())
    with pytest.raises(npusim.Error, match=r"Vela 4\.2\.0.* made an unusable file"):
        npusim.Simulator(tmp_path / "model.tflite", U85, vela_command=command_of("4.2.0"))
