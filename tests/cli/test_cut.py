import json
from pathlib import Path

import numpy as np
import pytest

from npudriver.formats.tflite import TfliteModel
from npusim import Error, Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import add, conv
from tests.models import whole
from tests.oracle import assert_equal, reference, reference_sequence


def two_branches(names=("left", "right", "sum")):
    graph = Graph()
    a, b = (graph.input((1, 6, 6, 4), "int8", Quantization(1 / 128), name, rms=0.58) for name in "ab")
    left, right = conv(graph, a, 8, name=names[0]), conv(graph, b, 8, name=names[1])
    return graph.to_bytes([add(graph, left, right, name=names[2])])


def test_a_cut_model_gives_what_the_whole_one_has_at_that_tensor(npusim):
    Path("m.tflite").write_bytes(model := whole.float_sandwich())
    inputs = Simulator(model).random_inputs()
    np.save("x.npy", inputs[0])
    ran = npusim("run", "m.tflite", "--cut", "second", "--cut", "first", "--input", "x.npy", "-o", "out", "--json")
    _, first, second = reference(whole.showing(whole.showing(model, 1), 5), inputs, "litert")
    assert_equal([np.load(f"out/output{number}.npy") for number in (0, 1)], [second, first])
    run = json.loads(ran.out)
    assert [layer["name"] for layer in run["layers"]] == ["quantised", "first", "real", "bent", "again", "second"]
    assert (run["model"], run["options"]["cut"]) == ("m.tflite", ["second", "first"])
    assert (
        "the model is cut at 'second', 'first'; the work that it loses, 2 operators, is not timed" in run["assumptions"]
    )


def test_the_other_commands_take_a_cut_too(npusim):
    Path("m.tflite").write_bytes(whole.float_sandwich())
    cycles = Simulator("m.tflite", cut="first").estimate().cycles
    assert 0 < cycles < Simulator("m.tflite").estimate().cycles
    assert npusim("compile", "m.tflite", "--cut", "first", "-o", "out").status == 0
    assert ([tensor.name for tensor in Simulator("out").outputs], Simulator("out").estimate().cycles) == (
        ["first"],
        cycles,
    )
    assert npusim("verify", "m.tflite", "--cut", "first").status == 0
    assert [layer.name for layer in Simulator("m.tflite", cut=["first"], cpu_only=True).estimate().layers] == [
        "quantised",
        "first",
    ]
    # The second sweep must not take the first one's stored point.
    sweeps = (
        npusim("sweep", "m.tflite", "--vary", "npu=u55-128", "-j1", "--json", *cut) for cut in ((), ("--cut", "first"))
    )
    assert [json.loads(ran.out)["rows"][0]["cycles"] == cycles for ran in sweeps] == [False, True]


def test_state_is_still_set_up_and_kept_after_a_cut():
    model = whole.accumulator(start=5)
    in_order = ["--debug-force-legacy-core"]  # Vela's other core reads the variable before CALL_ONCE has set it
    simulator = Simulator(model, cut=[TfliteModel(model).labels[0][3].name], vela_options=in_order)
    calls = [simulator.random_inputs(seed) for seed in range(3)]
    expected = [outputs[1:] for outputs in reference_sequence(whole.showing(model, 3), calls)]
    for inputs, outputs in zip(calls, expected, strict=True):
        assert_equal(simulator.infer(inputs), outputs)


def test_subgraphs_stay_only_if_they_are_still_called():
    model = whole.choice()
    test, branch = (label.name for label in TfliteModel(model).labels[0])
    assert len(Simulator(model, cut=[test], cpu_only=True).program.graphs) == 1
    inputs = [np.float32([-1]), Simulator(model).random_inputs()[1]]
    assert_equal(Simulator(model, cut=[branch]).infer(inputs), Simulator(model).infer(inputs))


def test_an_input_that_is_no_longer_needed_is_named_and_dropped():
    simulator = Simulator(two_branches(), cut=["right"])
    assert [tensor.name for tensor in simulator.inputs] == ["b"]
    assert "the cut model does not need the input 'a', and no longer takes it" in simulator.estimate().assumptions


@pytest.mark.parametrize("word", ["net/b/Relu;net/a/Relu", "net/b/Relu", " net/b/Relu ", "...b/Relu", "b/Re", "7"])
def test_a_tensor_is_known_by_its_name_a_part_of_that_or_its_number(word):
    model = two_branches(("net/a/Relu", "net/b/Relu;net/a/Relu", "sum"))
    assert [tensor.name for tensor in Simulator(model, cut=[word], cpu_only=True).outputs] == ["net/b/Relu;net/a/Relu"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lefd"], "no operator of the model makes a tensor 'lefd', so it cannot be cut there. Did you mean 'left'?"),
        (["a"], "'a' is an input, and --cut names"),
        ([""], "no operator of the model makes a tensor ''"),
        (
            ["t"],
            "--cut 't' could mean any of 2 tensors; give a whole name, or a number:\n  4: left [1, 6, 6, 8]",
        ),
        (["left", "4"], "--cut names the same tensor twice"),
    ],
)
def test_a_cut_that_is_not_clear_is_refused(npusim, words, cause):
    Path("m.tflite").write_bytes(two_branches())
    ran = npusim("run", "m.tflite", *(f"--cut={word}" for word in words))
    assert (ran.status, ran.out) == (2, "")
    assert f"m.tflite: {cause}" in ran.err


def test_what_is_already_compiled_cannot_be_cut(npusim, demo_model):
    npusim("compile", demo_model, "-o", "out")
    program = Simulator(demo_model).program
    for compiled in ("out", program, program.compiler.output):
        with pytest.raises(Error, match=r"--cut needs a \.tflite model that Vela has not compiled"):
            Simulator(compiled, cut=["stem"])
