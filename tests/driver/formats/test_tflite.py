import pytest

import npusim
from npusim.demo.layers import add, conv
from tests.driver.samples import LEGACY, SEPARATE_IO, assert_matches, compiled, saved, small_model
from tests.models import BY_ID
from tests.models.activation import squash
from tests.models.case import CaseGraph

TANH_ON_CPU = ("--ignore-ops", "TANH")


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("options", [("--cop-format", "COP2"), SEPARATE_IO])
def test_cop2_and_separate_regions_match_the_reference(tmp_path, npu, options):
    assert_matches(npusim.Simulator(saved(tmp_path, compiled(small_model(), *options, npu=npu).output)), small_model())


def test_the_python_cores_file_matches_the_reference(tmp_path):
    assert_matches(npusim.Simulator(saved(tmp_path, compiled(small_model(), *LEGACY).output)), small_model())


def two_parts(reused):
    """A TANH divides two sums. The second may take a tensor that the first read or wrote."""
    graph = CaseGraph(1)
    a, b, c = (graph.feed((1, 3, 3, 5)) for _ in range(3))
    total = conv(graph, add(graph, a, b), 5)
    other = {"nothing": c, "input": a, "output": total}[reused]
    return graph.to_bytes([add(graph, add(graph, squash(graph, total, "TANH"), other), c)])


@pytest.mark.parametrize(("reused", "options"), [("input", ()), ("output", ()), ("nothing", SEPARATE_IO)])
def test_several_npu_operators_match_the_reference(tmp_path, reused, options):
    simulator = npusim.Simulator(saved(tmp_path, compiled(two_parts(reused), *TANH_ON_CPU, *options).output))
    assert len(list(simulator.program.npu_nodes)) == 2
    assert_matches(simulator, two_parts(reused))


@pytest.mark.parametrize("reused", ["input", "output", "state"])
def test_separate_regions_that_vela_lays_out_wrongly_are_only_timed(tmp_path, reused):
    model = BY_ID["lstm"].build() if reused == "state" else two_parts(reused)
    simulator = npusim.Simulator(saved(tmp_path, compiled(model, *TANH_ON_CPU, *SEPARATE_IO).output))
    assert simulator.estimate().cycles > 0
    with pytest.raises(npusim.Error, match="without --separate-io-regions"):
        simulator.infer(simulator.random_inputs())
