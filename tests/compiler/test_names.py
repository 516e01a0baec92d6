"""Every operation and transfer has the name of the layer that it does the work of."""

import re
from itertools import groupby

import numpy as np
import pytest

import npusim
from npudriver.formats.tflite import TfliteModel
from npusim.demo.layers import add, conv
from tests.driver.samples import LEGACY, compiled, saved
from tests.models import BY_ID, whole
from tests.models.activation import prelu, unary
from tests.models.case import CaseGraph
from tests.models.indexing import gather, scatter
from tests.models.pooling import arg_max
from tests.models.shape import reshape, transpose
from tests.oracle import reference
from tests.tosa_graph import TosaGraph


def layers_in_turn(simulator, inputs=None):
    """The index and operator of the layer of each run of work, less the loading of constants."""
    result = simulator.estimate(inputs)
    names = {label.name for labels in TfliteModel(simulator.program.source).labels for label in labels}
    assert {layer.name for layer in result.layers} <= names
    work = (op for op in result.ops if op.timed and not op.name.endswith(("(weights)", "(table)")))
    return [result.layers[layer] for layer, _ in groupby(op.layer for op in work)]


def operators_in_turn(simulator):
    return [(layer.source_index, layer.operator) for layer in layers_in_turn(simulator)]


def assert_layers_have_their_values(simulator, model, indices):
    inputs, layers = simulator.random_inputs(), []
    simulator.infer(inputs, on_layer=layers.append)
    values = {layer.name: layer.values for layer in layers}
    for index in indices:
        expected = reference(whole.showing(model, index), inputs)[-1]
        np.testing.assert_array_equal(values[TfliteModel(model).labels[0][index].name], expected)


def test_what_becomes_many_commands_or_has_no_source_in_the_database(tmp_path):
    graph = CaseGraph(1)
    turned = transpose(graph, conv(graph, graph.feed((1, 6, 7, 3)), 8), (0, 3, 1, 2))
    model = graph.to_bytes([arg_max(graph, conv(graph, turned, 5), 3)])
    simulator = npusim.Simulator(saved(tmp_path, model))
    assert operators_in_turn(simulator) == [(0, "CONV_2D"), (1, "TRANSPOSE"), (2, "CONV_2D"), (3, "ARG_MAX")]
    assert_layers_have_their_values(simulator, model, (0, 1, 2))


def test_a_matrix_product_is_one_layer(tmp_path):
    simulator = npusim.Simulator(saved(tmp_path, BY_ID["batch_matmul"].build()))
    assert operators_in_turn(simulator) == [(0, "BATCH_MATMUL")]


def test_layers_that_are_only_transfers(tmp_path):
    graph = CaseGraph(2)
    rows = gather(graph, gather(graph, graph.feed((20, 16)), (9,)), (5,))
    spread = scatter(graph, add(graph, rows, rows), 8)
    simulator = npusim.Simulator(saved(tmp_path, graph.to_bytes([spread])), "u85-256")
    assert sorted(set(operators_in_turn(simulator))) == [(0, "GATHER"), (1, "GATHER"), (2, "ADD"), (3, "SCATTER_ND")]


def branching_model():
    """Its first output is made last, so Vela's walk does not follow the file."""
    graph = CaseGraph(3)
    x = graph.feed((1, 6, 8, 4))
    side = conv(graph, reshape(graph, x, (1, 8, 6, 4)), 4)
    rescaled = unary(graph, conv(graph, x, 8), "RELU", (0, 2))
    return graph.to_bytes([prelu(graph, rescaled, 3.0), side])


BRANCHING = [(2, "CONV_2D"), (3, "RELU"), (4, "PRELU"), (0, "RESHAPE"), (1, "CONV_2D")]


def test_what_the_python_core_leaves_out(tmp_path):
    simulator = npusim.Simulator(saved(tmp_path, branching_model()), vela_options=LEGACY)
    assert sorted(operators_in_turn(simulator)) == sorted(BRANCHING)
    assert_layers_have_their_values(simulator, branching_model(), (1, 2))


def as_of_release_3_9(database):
    """Operators have no index, and an offset is that of the next command."""

    def table(name, text, row, replacement):
        pattern = rf"(?s)<table name=.{name}.>.*?</table>"
        return re.sub(pattern, lambda found: re.sub(f"(?m){row}", replacement, found[0]), text)

    database = table("source", database, r',("ext_key"|\d+)\s*$', "")
    return table("queue", database, r"^\d+", lambda offset: str(int(offset[0]) + 4))


def test_an_early_database_gives_the_same_names(tmp_path):
    source, compilation = saved(tmp_path, branching_model()), compiled(branching_model(), *LEGACY)
    early = as_of_release_3_9(compilation.debug_database)
    assert "ext_key" not in early
    saved(tmp_path, early.encode(), "net_debug.xml")
    path = saved(tmp_path, compilation.output, "net_vela.tflite")
    assert sorted(operators_in_turn(npusim.Simulator(path, source=source))) == sorted(BRANCHING)
    assert {layer.source_index for layer in npusim.Simulator(path).estimate().layers} == {None}


@pytest.mark.parametrize("npu", ["u55-128", "u85-256"])
def test_an_operation_of_a_branch_is_named_from_its_own_graph(tmp_path, npu):
    simulator = npusim.Simulator(saved(tmp_path, whole.choice()), npu)
    for flag, graph in ((1, 1), (-1, 2)):
        inputs = [np.float32([flag]), *simulator.random_inputs()[1:]]
        own = {label.name for label in TfliteModel(whole.choice()).labels[graph] if label.operator == "CONV_2D"}
        assert {layer.name for layer in layers_in_turn(simulator, inputs) if layer.macs} == own


def test_a_tosa_models_conversions_of_booleans_belong_to_its_layers(tmp_path):
    graph = TosaGraph()
    operands = [
        graph.input("x", (2, 11, 1, 4), "bool"),
        graph.shape(1, 1, 1, 1, 0, 1, 0, 1),
        graph.constant([1], "bool"),
    ]
    model = graph.model(graph.operator("PAD", operands, "padded", (4, 13, 2, 5), "bool"))
    result = npusim.Simulator(saved(tmp_path, model), "u85-256").estimate()
    assert [(layer.name, layer.operator) for layer in result.layers] == [("padded", "PAD")]
