"""Small models, Vela's own files for them, and the comparison with their reference."""

from npudriver.formats.tflite import TfliteModel
from npudriver.npus import npu_named
from npusim.compiler import vela
from npusim.demo.layers import add, conv
from tests.models.case import CaseGraph
from tests.oracle import assert_equal, reference

RAW = ("--output-format", "raw")
SEPARATE_IO = ("--cop-format", "COP2", "--separate-io-regions")
LEGACY = ("--debug-force-legacy-core",)


def small_model(dtype="int8", in_order=False):
    """Two inputs and two outputs, none a multiple of 16 bytes. By default the first output is made last."""
    graph = CaseGraph(7)
    total = add(graph, graph.feed((1, 5, 7, 3), dtype), graph.feed((1, 5, 7, 3), dtype), name="total")
    filtered = conv(graph, total, 5, name="<filtered> & 'more'")
    return graph.to_bytes([total, filtered] if in_order else [filtered, total])


def compiled(model, *options, npu="ethos-u55-128", suffix=".tflite"):
    target = npu_named(npu)
    settings = vela.Settings(options=options)
    return vela.compile_model(model, suffix, target, target.family.default_memory_mode, settings)


def small_program(*options):
    return TfliteModel(compiled(small_model(), *options).output).program(None)


def payload(*options):
    (node,) = small_program(*options).npu_nodes
    return node.payload


def saved(folder, data, name="model"):
    (folder / name).write_bytes(data)
    return folder / name


def assert_matches(simulator, model, oracle="tflm"):
    inputs = simulator.random_inputs(seed=3)
    assert_equal(simulator.infer(inputs), reference(model, inputs, oracle))
