"""Each figure is held against a plain run: with the advice's options, or of a model that was built that way."""

import json
import re
import shlex
from itertools import pairwise

import pytest

import npusim
from npusim import Simulator, review
from npusim.cli import main
from npusim.compiler.refusals import Refusals
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv, softmax
from tests import handmade
from tests.driver.executorch import examples
from tests.models import whole
from tests.models.detector import detector, with_detection_operator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return handmade.write_board(tmp_path_factory.mktemp("board"))


@pytest.fixture(scope="module")
def model(board):
    (path := board.with_name("detector.tflite")).write_bytes(detector())
    return path


@pytest.fixture(scope="module")
def reviewed(model, board):
    return review(Simulator(model, board=board))


@pytest.fixture(scope="module")
def advice(reviewed):
    return reviewed.to_dict()


def changes_on(advice, topic):
    return {each["change"]: each for each in advice["changes"] if each["topic"] == topic}


def run_with(capsys, *words):
    status = main(["run", *map(str, words), "--timing-only", "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_each_change_with_options_is_what_a_plain_run_gives(advice, model, board, capsys):
    changes = [each for each in advice["changes"] if each["options"]]
    assert {each["topic"] for each in changes} == {"cut", "arena_size", "weights", "arena", "mode", "hardware"}
    for each in changes:
        _, run = run_with(capsys, model, "--board", board, *each["options"])
        assert (each["latency"], each["cycles"], each["fits"]) == (run["latency"], run["cycles"], not run["overflows"])
        assert each["saving"] == pytest.approx(1 - run["latency"] / advice["latency"])


@pytest.mark.parametrize(
    ("change", "built"),
    [
        ("Shrink the input from 48x48 to 40x40", {"side": 40}),
        ("Round 1 layer up from 20 channels to 24", {"channels": 24}),
        ("Round 1 layer down from 20 channels to 16", {"channels": 16}),
    ],
)
def test_a_new_shape_takes_the_time_of_a_model_that_was_built_so(advice, board, change, built):
    found = (changes_on(advice, "input_size") | changes_on(advice, "channels"))[change]
    assert found["latency"] == pytest.approx(Simulator(detector(**built), board=board).estimate().latency, rel=0.003)
    assert (found["needs_retraining"], found["options"]) == (True, [])


def test_each_cpu_operator_has_its_cost_velas_reason_and_a_remedy(advice, model, board):
    layers = Simulator(model, board=board).estimate().layers
    found = {each["operator"]: each for each in advice["cpu_operators"]}
    assert {name: each["seconds"] for name, each in found.items()} == {
        layer.operator: layer.cpu_seconds for layer in layers if not layer.timed
    }
    assert "unsupported DataType Float32 (image)" in found["QUANTIZE"]["reason"]
    assert found["SQRT"]["reason"] == "Vela says: Unsupported opType"
    assert "inference_input_type = tf.int8" in found["QUANTIZE"]["remedy"]
    assert "The NPU has no floats" in found["SQRT"]["remedy"]


def test_the_post_processing_is_cut_off_and_the_float_input_goes(advice, board):
    assert {tuple(each["options"]) for each in changes_on(advice, "cut").values()} >= {("--cut", "rows")}
    steps = {step["topic"]: step for step in advice["plan"]["steps"]}
    assert list(steps) == ["cut", "integer_input"]
    bare = Simulator(detector(floats=False), board=board).estimate()
    assert steps["integer_input"]["latency"] == pytest.approx(bare.latency, rel=0.01)


def test_the_curve_runs_from_the_smallest_arena_to_the_models_own(advice, model, board):
    least, most = (
        npusim.inspect(model, board=board, vela_options=words).arena_bytes for words in (["--optimise", "Size"], [])
    )
    sizes = [point["bytes"] for point in advice["arena_curve"]]
    assert (sizes[0], sizes[-1], sizes) == (least, most, sorted(sizes))
    assert len(sizes) >= 3


def test_the_peak_is_inspects_and_its_tensors_add_up_to_it(advice, model, board):
    [fullest, *_] = npusim.inspect(model, board=board).fullest_layers
    peak = advice["peak"]
    assert (peak["layer"], peak["bytes"]) == (fullest["layer"], fullest["live_bytes"])
    assert sum(tensor["bytes"] for tensor in peak["tensors"]) == peak["bytes"]
    # Between layers the NPU keeps channels in bricks of 16, so 20 take the room of 32.
    results = [(tensor["name"], tensor["bytes"]) for tensor in peak["tensors"] if not tensor["part"]]
    assert results == [("expand", 48 * 48 * 48), ("stem", pytest.approx(48 * 48 * 32, abs=16))]


def test_the_totals_add_up_to_the_latency_without_the_host(advice):
    totals = {(each["operator"], each["on_npu"]): each for each in advice["operator_totals"]}
    assert totals["CONV_2D", True]["layers"] == 3
    assert sum(each["seconds"] for each in totals.values()) == pytest.approx(advice["latency"] - 50e-6)


def test_what_was_not_tried_is_listed_with_the_reason(advice):
    reasons = {each["change"]: each["why"] for each in advice["not_tried"]}
    assert reasons["Move the arena to tiny"].endswith("and it has 4.0 KiB free")
    assert reasons["A larger or smaller NPU"].startswith("a board has one NPU")


def test_the_text_has_the_model_before_the_hardware_in_80_columns(reviewed):
    lines = reviewed.summary().splitlines()
    headings = [line for before, line in pairwise(lines) if not before and not line.endswith(".")]
    assert headings[1:] == [
        *("Operators on the CPU", "Leaving work to your own code", "Shapes", "Memory", "Time by type of operator"),
        *("Hardware", "Not tried"),
    ]
    assert "needs retraining. Only its time was simulated" in " ".join(" ".join(lines).split())
    assert max(len(line) for line in lines if "--" not in line) <= 80


@pytest.mark.parametrize(("latency_share", "topics"), [(1.5, ["arena_size"]), (0.9, ["arena_size", "cut"])])
def test_a_plan_takes_no_more_steps_than_the_limit_needs(advice, model, board, capsys, latency_share, topics):
    limit = f"{advice['latency'] * latency_share * 1e3:.3f} ms in 100 KiB"
    found = review(Simulator(model, board=board), limit=limit).to_dict()
    plan = found["plan"]
    assert [step["topic"] for step in plan["steps"] if step["topic"] != "weights"] == topics
    assert (found["limit"]["passed"], plan["is_enough"], found["first"]["options"]) == (False, True, plan["options"])
    assert run_with(capsys, model, "--board", board, "--limit", limit, *plan["options"])[0] == 0


def test_a_limit_out_of_reach_is_not_called_met(model, board):
    found = review(Simulator(model, board=board), limit="1 us").to_dict()
    assert (found["plan"]["is_enough"], found["plan"]["limit"]["passed"]) == (False, False)
    assert found["plan"]["steps"][-1]["change"] == "Shrink the input from 48x48 to 24x24"
    assert "which is the nearest that was found. It will take a smaller model" in found["first"]["text"]


def test_a_plan_owns_up_to_the_work_that_it_moves_and_to_steps_that_no_option_makes(advice, model, board):
    last = advice["plan"]["steps"][-1]
    first = review(Simulator(model, board=board), limit=f"{last['latency'] * 1.01e3:.3f} ms").to_dict()["first"]
    assert "Your own code must then do that work, and its time is not counted." in first["text"]
    assert first["text"].endswith("only once you have changed the model too.")


def test_a_plan_leaves_room_for_tflite_micro(demo_model, capsys, tmp_path):
    """Vela can plan the demo's tensors in exactly 24 KiB."""
    options = review(Simulator(demo_model, board="renesas-ra8p1"), limit="24 KiB").to_dict()["first"]["options"]
    main(["compile", str(demo_model), "--board", "renesas-ra8p1", *options, "--emit", "c", "-o", str(tmp_path)])
    assert int(re.search(r"Arena +([\d,]+)", capsys.readouterr().out)[1].replace(",", "")) <= 24 * 1024


def test_an_untimed_operator_in_the_middle_is_named_as_the_obstacle():
    first = review(Simulator(whole.with_custom_operator("Mine")), limit="30 fps").to_dict()["first"]
    assert "npusim cannot time Mine" in first["text"]


def test_a_cut_keeps_the_order_of_the_outputs():
    graph = Graph()
    x = graph.input((1, 8, 8, 8), "int8", Quantization(1 / 128), rms=0.58)
    boxes, classes = conv(graph, x, 4, name="boxes"), conv(graph, x, 8, name="classes")
    found = review(Simulator(graph.to_bytes([softmax(graph, classes), boxes]))).to_dict()
    assert [each["options"] for each in changes_on(found, "cut").values()] == [["--cut", "classes", "--cut", "boxes"]]


def test_a_run_on_the_cpu_alone_is_first_told_of_the_npu(model, board):
    assert review(Simulator(model, board=board, cpu_only=True)).to_dict()["first"]["text"].startswith("Use the NPU")


def test_a_model_that_is_too_large_is_first_made_to_fit(model, board, capsys):
    small = ("--board", board, "--set", "memory.ram.size=96KiB")
    assert main(["advise", *map(str, (model, *small)), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert not found["fits"]
    assert "which fits the board" in found["first"]["text"]
    assert run_with(capsys, model, *small, *found["first"]["options"])[0] == 0


def test_an_arena_in_slow_memory_is_shrunk_to_fit_the_fast_one(model, board):
    simulator = Simulator(model, board=board, arena="psram", overrides={"memory.ram.size": "96KiB"})
    found = changes_on(review(simulator).to_dict(), "arena")["Shrink the arena to 96.0 KiB, and move it to ram"]
    assert found["fits"]
    assert found["saving"] > 0.3


def test_a_compiled_file_gets_what_advice_it_can_and_hears_why_not_more(model, board):
    compiled = Simulator(model, board=board).program.compiler.output
    found = review(Simulator(compiled, board=board)).to_dict()
    assert [each["options"] for each in changes_on(found, "cut").values()] == [["--delegate", "0"]]
    assert {each["reason"] for each in found["cpu_operators"]} == {"A compiled file does not hold Vela's reason."}
    skipped = {each["change"] for each in found["not_tried"] if "give its source model" in each["why"]}
    assert skipped == {"Other channel counts", "A smaller input", "Other memory modes", "Other sizes of the arena"}


def test_where_the_arena_lies_outside_the_sram_the_curve_is_of_the_cache(model):
    found = review(Simulator(model, npu="u65-256", memory_mode="Dedicated_Sram_384KB"))
    assert "Time against the size of the cache" in found.summary()
    assert all(point["bytes"] == point["sram_bytes"] for point in found.to_dict()["arena_curve"])


def test_an_untimed_operator_comes_first():
    found = review(Simulator(whole.with_custom_operator("Mine"))).to_dict()
    assert (found["cpu_operators"][0]["operator"], found["cpu_operators"][0]["seconds"]) == ("Mine", None)
    assert found["first"]["text"].startswith("Look at the CPU, where 1 Mine cannot be timed.")


def test_a_detectors_own_operator_is_cut_off_at_its_boxes_and_scores():
    first = review(Simulator(with_detection_operator())).to_dict()["first"]
    assert first["text"].startswith("Cut off the model's last operator, TFLite_Detection_PostProcess.")
    assert first["options"] == ["--cut", "boxes", "--cut", "scores"]


def test_an_executorch_programs_kernels_get_their_own_remedies():
    found = review(Simulator(examples.two_methods())).to_dict()
    remedies = {each["operator"]: each["remedy"] for each in found["cpu_operators"]}
    assert "ReplaceQuantNodesPass" in remedies["quantized_decomposed::quantize_per_tensor"]
    assert not changes_on(found, "cut")  # its flip is no mere conversion
    assert any("export it again" in each["why"] for each in found["not_tried"])


def test_a_layer_past_one_of_velas_limits_gets_that_limit_and_its_remedy():
    graph = Graph()
    x = graph.input((1, 40, 4, 3), "int8", Quantization(1 / 128), "image", rms=0.58)
    [found] = review(Simulator(graph.to_bytes([conv(graph, x, 4, 5, stride=(9, 1))]))).to_dict()["cpu_operators"]
    assert "stride" in found["reason"].lower()
    assert found["remedy"].startswith("Use a stride that the rule allows")


def test_the_reasons_of_velas_python_core_are_read_too():
    log = Simulator(detector(), vela_options=["--debug-force-legacy-core"]).program.compiler.log
    assert "quantization" in Refusals(log).reason_for("quantised", "QUANTIZE").lower()


def test_awkward_names_survive_the_shell_and_the_terminal(tmp_path, capsys):
    name = "-it's $x\x1b[2J"
    graph = Graph()
    x = conv(graph, graph.input((1, 4, 4, 8), "int8", Quantization(1 / 128), rms=0.58), 8, name=name)
    graph.operator("DEQUANTIZE", [x], [real := graph.tensor(x.shape, "float32", name="real")])
    (path := tmp_path / "m.tflite").write_bytes(graph.to_bytes([real]))
    text = review(Simulator(path)).summary()
    assert "\x1b" not in text
    cut = next(line for line in text.splitlines() if line.lstrip().startswith("--cut"))
    assert [layer["name"] for layer in run_with(capsys, path, *shlex.split(cut))[1]["layers"]] == [name]


def test_a_limit_that_cannot_be_read_is_refused_before_the_model_is(capsys):
    assert main(["advise", "missing.tflite", "--limit", "fast"]) == 2
    assert "cannot read 'fast' in the limit" in capsys.readouterr().err
