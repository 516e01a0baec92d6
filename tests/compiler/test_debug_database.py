import pytest

import npusim
from npusim.compiler.loading import load
from tests.driver.samples import LEGACY, compiled, saved, small_model


def labels(program):
    return {(label.name, label.source_index) for node in program.npu_nodes for label in node.labels.values()}


@pytest.mark.parametrize("options", [(), LEGACY])
def test_operations_are_named_after_the_source_model(tmp_path, options):
    simulator = npusim.Simulator(saved(tmp_path, small_model()), vela_options=options)
    assert labels(simulator.program) == {("total", 0), ("<filtered> & 'more'", 1)}


def test_a_database_beside_a_compiled_file_is_used_only_if_it_fits(tmp_path, demo_model):
    ours, other = compiled(small_model()), compiled(demo_model.read_bytes())
    path = saved(tmp_path, ours.output, "net_vela.tflite")
    saved(tmp_path, other.debug_database.encode(), "net_debug.xml")
    assert labels(load(path)) == set()
    saved(tmp_path, ours.debug_database.encode(), "renamed_debug.xml")
    assert {index for _, index in labels(load(path))} == {0, 1}
