"""One arena for the CPU and the NPU, against TFLite Micro on the source or on the very file that has the plan."""

import json
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import npusim
from npudriver.formats.bundle import MANIFEST, write_bundle
from npudriver.payload import Payload
from tests.driver.samples import assert_matches, saved
from tests.models import whole
from tests.models.case import CaseGraph
from tests.models.stateful import lstm
from tests.oracle import assert_equal, reference, reference_sequence
from tests.streams import ARENA, Map, Stream

NPU = "ethos-u55-128"
PART, WHOLE = (1, 4, 4, 8), (1, 8, 4, 8)
PLAN = {"scratch": 0, "input0": 0, "bent": 128, "joined": 256, "result": 512}


def tensors(graph):
    shapes = {"bent": PART, "joined": WHOLE, "result": WHOLE}
    x = graph.feed(PART, "int8", whole.SCALE)
    return x, *(graph.tensor(shape, "int8", whole.SCALE, name) for name, shape in shapes.items())


def concatenation(reader):
    graph = CaseGraph(1)
    x, bent, joined, result = tensors(graph)
    graph.operator("ELU", [x], [bent])
    graph.operator("CONCATENATION", [x, bent], [joined], schema.ConcatenationOptionsT(axis=1))
    graph.operator("ELU", [joined], [result])
    return graph.to_bytes([joined if reader == "npu" else result])


def in_parts(reader, namer="first", lost=None):
    """The concatenation as Vela 3.9 lays it out: a stream on each side of the CPU's ELU, and only one names it."""
    graph = CaseGraph(1)
    x, bent, joined, result = tensors(graph)
    scratch, constants = graph.tensor((768,), "uint8", name="scratch"), graph.constant(np.zeros(16), "uint8")

    def add_stream(inputs, outputs, *copies):
        stream = Stream(NPU)
        for source, target, length in copies:
            stream.dma(*(Map(ARENA, address, (length,), np.dtype("int8")) for address in (source, target)))
            stream.emit("OP_DMA_WAIT")
        commands = graph.constant(list(Payload(stream.to_bytes()).to_bytes()), "uint8")
        graph.operator("CUSTOM", [commands, constants, scratch, scratch, *inputs], outputs)

    first = (PLAN["input0"], PLAN["joined"], 64 if lost == "first" else 128)
    last = (PLAN["bent"], PLAN["joined"] + 128, 64 if lost == "last" else 128)
    add_stream([x], [joined] * (namer == "first"), first)
    graph.operator("ELU", [x], [bent])
    if reader == "npu":
        reading, reusing = (PLAN["joined"], PLAN["result"], 256), (PLAN["input0"], PLAN["joined"], 256)
        add_stream([bent, joined], [result], last, reading, reusing)
    else:
        add_stream([bent], [joined] * (namer == "last"), last)
        graph.operator("ELU", [joined], [result])
    tree = schema.ModelT.InitFromPackedBuf(graph.to_bytes([result]))
    tree.operatorCodes[0].customCode = "ethos-u"
    return with_plan(whole.packed(tree), PLAN)


def with_plan(model, offsets):
    """As Vela would write it. The tensors that `offsets` does not name are left to the interpreter."""
    tree = schema.ModelT.InitFromPackedBuf(model)
    places = [offsets.get(tensor.name.decode(), -1) for tensor in tree.subgraphs[0].tensors]
    tree.buffers.append(schema.BufferT(np.int32([0, 1, len(places), *places]).view(np.uint8)))
    tree.metadata = [schema.MetadataT("OfflineMemoryAllocation", len(tree.buffers) - 1)]
    tree.description = "Vela Optimised"
    return whole.packed(tree)


@pytest.mark.parametrize(("reader", "namer"), [("npu", "first"), ("cpu", "first"), ("cpu", "last")])
def test_a_tensor_that_several_streams_write_is_read_whole(tmp_path, reader, namer):
    simulator = npusim.Simulator(saved(tmp_path, in_parts(reader, namer)), NPU)
    assert_matches(simulator, concatenation(reader))
    assert npusim.check(simulator.program).findings == ()
    inputs, layers = simulator.random_inputs(), []
    simulator.infer(inputs, on_layer=layers.append)
    assert_equal([layer.values for layer in layers if layer.name == "joined"], reference(concatenation("npu"), inputs))


@pytest.mark.parametrize("lost", ["first", "last"])
@pytest.mark.parametrize(("reader", "namer"), [("npu", "first"), ("cpu", "first"), ("cpu", "last")])
def test_check_finds_a_part_that_no_stream_writes(tmp_path, reader, namer, lost):
    findings = npusim.check(saved(tmp_path, in_parts(reader, namer, lost)), NPU).findings
    [message] = (finding.message for finding in findings if "'joined'" in finding.message)
    assert re.search("with 64 bytes .* unwritten", message)


@pytest.mark.parametrize("has_plan", [True, False])
def test_a_bundle_keeps_the_arena(tmp_path, has_plan):
    program = npusim.Simulator(saved(tmp_path, in_parts("cpu")), NPU).program
    write_bundle(program, tmp_path / "build")
    manifest = json.loads((tmp_path / "build" / MANIFEST).read_text())
    if not has_plan:
        del manifest["plan"]
    (tmp_path / "build" / MANIFEST).write_text(json.dumps(manifest))
    simulator = npusim.Simulator(tmp_path / "build")
    assert (simulator.program.plan == program.plan) == has_plan
    assert_matches(simulator, concatenation("cpu"))


def test_a_faulty_plan_gives_what_tflite_micro_gives(tmp_path):
    graph = CaseGraph(2)
    x, sine, cosine = graph.input((16,), "float32"), *(graph.tensor((16,), "float32", name=name) for name in "sc")
    graph.operator("SIN", [x], [sine])
    graph.operator("COS", [x], [cosine])
    source = graph.to_bytes([graph.apply("SUB", [sine, cosine], schema.SubOptionsT())])
    faulty = with_plan(source, {"input0": 0, "s": 64, "c": 96})  # the cosine covers half of the sine
    simulator = npusim.Simulator(saved(tmp_path, faulty))
    inputs = simulator.random_inputs()
    assert (reference(faulty, inputs)[0] != reference(source, inputs)[0]).sum() == 8
    assert_equal(simulator.infer(inputs), reference(faulty, inputs))


@pytest.mark.parametrize("offset", [1024, 0], ids=["apart", "over the state"])
def test_a_cpu_operators_variables_live_in_the_arena(tmp_path, offset):
    graph = CaseGraph(3)
    y, real = lstm(graph, graph.feed((1, 3, 8)), 8), graph.tensor((1, 3, 8), "float32", name="real")
    graph.operator("DEQUANTIZE", [y], [real])
    model = with_plan(graph.to_bytes([real]), {"hidden_state": 0, "cell_state": 128, "real": offset})
    simulator = npusim.Simulator(saved(tmp_path, model))
    calls = [simulator.random_inputs(seed) for seed in range(3)]
    expected = reference_sequence(model, calls)
    for _ in range(2):
        np.testing.assert_equal([simulator.infer(inputs) for inputs in calls], expected)
        simulator.reset()


def test_a_loop_that_vela_plans_over_its_own_tensors_is_reported(tmp_path, caplog):
    simulator = npusim.Simulator(saved(tmp_path, whole.loop()), "ethos-u85-256")
    result = simulator.run([np.float32([2]), simulator.random_inputs()[1]])
    warnings = [line for line in result.assumptions if "arena plan lets WHILE" in line]
    assert warnings
    assert set(warnings) <= set(caplog.messages)


def test_a_sound_plan_for_a_branch_gets_no_warning(tmp_path):
    simulator = npusim.Simulator(saved(tmp_path, whole.choice()))
    assert not any("arena plan" in line for line in simulator.run(simulator.random_inputs()).assumptions)
