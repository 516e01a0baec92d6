import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from npusim import sweep
from npusim.demo.graph import Graph, Quantization
from tests import handmade
from tests.models import whole
from tests.models.scoring import echo
from tests.oracle import reference

VALUES = np.int8([[-128, -3, 0, 127]])
SET = np.int8([[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]])


def gates_of(ran):
    return json.loads(ran.out, parse_constant=pytest.fail)["gates"]


@pytest.fixture
def echoing(npusim):
    """Runs a model that gives back its input, with these further arguments."""

    def run(values, *arguments, **options):
        Path("echo.tflite").write_bytes(echo(4, **options))
        np.save("in.npy", values)
        return npusim("run", "echo.tflite", "--input", "in.npy", *arguments)

    return run


@pytest.fixture
def sandwiches(npusim):
    """Float at the ends. In the second, the operator in the middle has no law."""
    Path("timed.tflite").write_bytes(whole.float_sandwich())
    Path("untimed.tflite").write_bytes(whole.with_custom_operator("Mystery"))


def test_an_output_is_held_against_tflite_micro_in_each_format(npusim, demo_model):
    image = np.random.default_rng(5).integers(-128, 128, (1, 48, 48, 3), np.int8)
    [scores] = reference(demo_model.read_bytes(), [image])
    np.save("image.npy", image)
    np.save("flat.npy", scores[0].astype(np.int64))
    np.save("real.npy", (scores + 128.0) / 256)
    scores.tofile("raw.bin")
    Path("both.h").write_text(f"uint8_t a[] = {{1}}; uint8_t b[] = {{{str(scores.view(np.uint8)[0].tolist())[1:-1]}}};")
    for expected in ("flat.npy", "real.npy", "raw.bin", "both.h:b"):
        ran = npusim("run", demo_model, "--input", "image.npy", "--expect", expected)
        assert (ran.status, ran.err) == (0, "")
        assert "Passed    output 0 'probabilities' is as expected in all 10 values" in ran.out
    assert npusim("run", demo_model, "--expect", "raw.bin").status == 1


def test_a_mismatch_names_the_worst_value_and_a_tolerance_is_met_exactly(echoing):
    np.save("near.npy", VALUES + np.int8([1, 0, -3, 0]))
    failed = echoing(VALUES, "--expect", "near.npy", "-o", "out")
    assert (failed.status, failed.err) == (
        1,
        "npusim: output 0 'scores' differs in 2 of 4 values; the worst is element [0, 2], "
        "which is 0 where -3 is expected\n",
    )
    assert Path("out/output0.npy").exists()
    [gate] = gates_of(echoing(VALUES, "--expect", "near.npy", "--tolerance", 2, "--json"))
    assert (gate["passed"], gate["differing"], gate["worst"]["difference"]) == (False, 1, 3)
    assert "is within 3 levels" in echoing(VALUES, "--expect", "near.npy", "--tolerance", 3).out


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_the_ends_of_a_type_are_far_apart(echoing, dtype):
    kind = np.iinfo(dtype)
    values = np.array([[kind.min, kind.max] * 2], dtype)
    np.save("swapped.npy", values[:, ::-1])
    options = {"dtype": dtype, "quantization": Quantization(0.5)}
    [gate] = gates_of(echoing(values, "--expect", "swapped.npy", "--tolerance", 254, "--json", **options))
    assert (gate["differing"], gate["worst"]["difference"]) == (4, 255)


def test_a_real_value_that_the_output_cannot_hold_fails(echoing):
    np.save("real.npy", np.float32([0, 125 / 256, 0.5, 2]))
    assert "is 127 where 384 (the real value 2.0) is expected" in echoing(VALUES, "--expect", "real.npy").err
    np.save("real.npy", np.float32([np.nan, 125 / 256, 0.5, 255 / 256]))
    assert "differs by more than 9 levels in 1 of 4" in echoing(VALUES, "--expect", "real.npy", "--tolerance", 9).err


def test_floats_have_an_absolute_tolerance_and_nan_matches_only_nan(npusim):
    graph = Graph()
    x = graph.input((3,), "float32")
    graph.operator("NEG", [x], [y := graph.tensor((3,), "float32")])
    Path("neg.tflite").write_bytes(graph.to_bytes([y]))
    np.save("in.npy", np.float32([0.1, np.nan, np.inf]))

    def worst(expected, tolerance):
        np.save("out.npy", expected)
        gate = ("--expect", "out.npy", "--tolerance", tolerance, "--json")
        ran = npusim("run", "neg.tflite", "--cpu-only", "--input", "in.npy", *gate)
        return ran.status, (gates_of(ran)[0]["worst"] or {}).get("difference")

    assert worst([-0.1, np.nan, -np.inf], 0) == (0, None)
    assert worst([-0.35, np.nan, -np.inf], 0.3) == (0, pytest.approx(0.25))
    assert worst([-0.35, np.nan, -np.inf], 0.2) == (1, pytest.approx(0.25))
    assert worst([-0.1, 0, -np.inf], 1e30) == worst([np.nan, np.nan, -np.inf], 1e30) == (1, "inf")
    assert worst([-0.1, np.nan, np.inf], 1e30) == (1, "inf")


def test_a_data_set_is_expected_whole_or_a_file_at_a_time(npusim, echoing):
    assert echoing(SET, "-o", "out").status == 0
    SET.tofile("all.bin")
    Path("each").mkdir()
    for number, row in zip((1, 2, 10), SET, strict=True):
        row.tofile(f"each/{number}.bin")
    for expected in ("out", "out/output0.npy", "all.bin", "each"):
        assert "as expected in all 12 values" in echoing(SET, "--expect", expected).out
    Path("set.csv").write_text("each/10.bin\neach/1.bin\neach/2.bin\n")
    Path("named/each").mkdir(parents=True)
    for number, row in zip((1, 2, 10), SET, strict=True):
        np.save(f"named/each/{number}.npy", row + (number == 2) * np.int8([0, 1, 5, 0]))
    assert npusim("run", "echo.tflite", "--input", "set.csv", "--expect", "named").err.endswith(
        "2 of 12 values, in 1 of 3 samples; the worst is element [0, 2] of each/2.bin, "
        "which is 7 where 12 is expected\n"
    )


def test_an_output_may_get_its_shape_only_as_it_runs(npusim):
    graph = Graph()
    graph.operator("WHERE", [graph.input((1, 4), "bool")], [found := graph.tensor((), "int64")])
    Path("where.tflite").write_bytes(graph.to_bytes([found]))
    np.save("in.npy", [[False, True, False, True]])
    for expected, status in (([[0, 1], [0, 3]], 0), ([[0, 1], [0, 2]], 1), ([[0, 1]], 2)):
        np.save("out.npy", expected)
        assert npusim("run", "where.tflite", "--cpu-only", "--input", "in.npy", "--expect", "out.npy").status == status


def test_each_output_has_its_own_gate(npusim):
    Path("two.tflite").write_bytes(echo(4, 6))
    npusim("run", "two.tflite", "-o", "out")
    assert npusim("run", "two.tflite", "--expect", "out").out.count("Passed") == 2
    np.save("other.npy", ~np.load("out/output1.npy"))
    ran = npusim("run", "two.tflite", "--expect", "out/output0.npy", "--expect", "other.npy", "--json")
    assert [(gate["name"], gate["passed"]) for gate in gates_of(ran)] == [("scores", True), ("scores1", False)]
    Path("out/output1.npy").unlink()
    for expected in ("out", "out/output0.npy"):
        refused = npusim("run", "two.tflite", "--expect", expected)
        assert (refused.status, "the model has 2 outputs: 'scores', 'scores1'" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--expect good.npy --timing-only", "--expect would have nothing to judge"),
        ("--labels good.npy --timing-only", "--labels would have nothing to judge"),
        ("--min-accuracy 90 --timing-only", "--min-accuracy would have nothing to judge"),
        ("--tolerance 0", "--tolerance needs --expect"),
        ("--expect good.npy --tolerance nan", "finite"),
        ("--expect good.npy --tolerance -1", "not in the range"),
        ("--expect good.npy --tolerance 0.01", "whole levels"),
        ("--expect empty", "is 0, and the run needs 3"),
        ("--expect missing.npy", "cannot read missing.npy"),
        ("--expect one.npy", "shape (1, 4) where output 'scores' for 3 samples"),
        ("--expect turned.npy", "shape (4, 3)"),
        ("--expect unsigned.npy", "subtract 128"),
        ("--expect short.bin", "has 0 bytes"),
        ("--expect picture.png", "a picture does not give"),
        ("--expect good.npy --csv good.npy", "one of the files that this run reads"),
        ("--expect kept -o kept", "one of the files that this run reads"),
        ("--limit quick", "cannot read 'quick'"),
        ("--limit=", "cannot read the limit"),
        ("--max-cpu-operators 0 --delegate 0", "could not fail"),
        ("--min-accuracy 0.9", "write 90% or 0.9%"),
        ("--min-accuracy 101", "at most 100%"),
        ("--min-accuracy 90", "no accuracy to judge"),
    ],
)
def test_a_gate_that_cannot_judge_is_refused_before_the_run(echoing, monkeypatch, arguments, cause):
    for folder in ("empty", "kept"):
        Path(folder).mkdir()
    arrays = {"good": SET, "kept/output0": SET, "one": VALUES, "turned": SET.T, "unsigned": SET.view(np.uint8) + 128}
    for name, array in arrays.items():
        np.save(name, array)
    Path("short.bin").touch()
    Image.new("L", (4, 3)).save("picture.png")
    monkeypatch.setattr("npusim.machine.Machine.run", lambda *_: pytest.fail("it ran"))
    ran = echoing(SET, *arguments.split())
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err


def test_a_bare_stream_has_nothing_to_compare(npusim, demo_model):
    npusim("compile", demo_model, "-o", "bundle")
    Path("bundle/cmdstream.bin").rename("alone.bin")
    assert "--expect needs values" in npusim("run", "alone.bin", "--expect", "alone.bin").err
    ran = npusim("run", "alone.bin", "--region", "0=bundle/constants.bin", "--expect", "alone.bin")
    assert (ran.status, "names no outputs" in ran.err) == (2, True)


def test_a_limit_means_what_it_does_in_a_sweep(npusim, sandwiches):
    rows = sweep("timed.tflite", {"board": ["renesas-ra8p1"]}, jobs=1)
    [row] = rows
    assert row["latency"] > 2 * row["seconds"]
    fps, sram, cycles = 1 / row["latency"], row["sram_bytes"], row["cycles"]
    answers = []
    for limit in (
        f"{fps / 10:f} fps in {sram} B and {cycles} cycles",
        f"{fps * 0.999:f} fps",
        f"{fps * 1.0001:f} fps",
        f"1 s in {sram - 1} B",
        f"{cycles - 1} cycles",
    ):
        ran = npusim("run", "timed.tflite", "--board", "renesas-ra8p1", "--timing-only", "--limit", limit, "--json")
        [gate], [[verdict]] = gates_of(ran), rows.verdicts(limit).values()
        assert (ran.status, gate["verdict"]) == (int(None in rows.smallest(limit).values()), verdict.answer)
        answers.append((gate["passed"], "too close to call" in gate["message"]))
    assert answers == [(True, False), (True, True), (False, False), (False, False), (False, False)]


def test_an_untimed_operator_fails_a_limit_on_time_and_no_other(npusim, sandwiches):
    ran = npusim("run", "untimed.tflite", "--timing-only", "--limit", "1 fps")
    assert (ran.status, "the time of Mystery on the CPU is unknown" in ran.err) == (1, True)
    assert npusim("run", "untimed.tflite", "--timing-only", "--limit", "1 MiB").status == 0


def test_a_model_that_does_not_fit_meets_no_limit(npusim, demo_model):
    board = ("--board", handmade.write_board(Path()), "--arena", "tiny")
    ran = npusim("run", demo_model, *board, "--timing-only", "--limit", "1 fps", "--json")
    assert [(gate["gate"], gate["passed"]) for gate in gates_of(ran)] == [("fit", False), ("limit", False)]


def test_all_failures_are_reported_together(npusim, sandwiches):
    assert npusim("run", "timed.tflite", "--timing-only", "--max-cpu-operators", 5).status == 0
    gates = ("--limit", "1 fps", "--limit", "16 B", "--max-cpu-operators", 4, "--max-cycles", 10**6)
    ran = npusim("run", "timed.tflite", "--timing-only", *gates)
    limit, operators = ran.err.splitlines()
    assert limit.startswith("npusim: the limit '1 fps and 16 B' is not met")
    assert operators == "npusim: 5 operators run on the CPU, over the budget of 4: 2 QUANTIZE, 2 DEQUANTIZE, 1 SIN"
    assert (ran.status, ran.out.count("Passed")) == (1, 1)


@pytest.mark.parametrize(("allowed", "status"), [("25.01", 0), ("25.01%", 0), ("24.99 %", 1), ("0", 1), ("2,5", 2)])
def test_a_clock_a_fifth_slower_is_a_regression_of_a_quarter(npusim, demo_model, allowed, status):
    clocks = ("--set-a", "clock=500MHz", "--set-b", "clock=400MHz")
    assert npusim("diff", demo_model, demo_model, *clocks, "--max-regression", allowed).status == status


def test_a_fallback_to_the_cpu_is_no_speed_up(npusim, demo_model):
    ran = npusim("diff", demo_model, demo_model, "--cpu-only-b", "--max-regression", 5, "--json")
    assert (ran.status, json.loads(ran.out)["change"] < 0, gates_of(ran)[0]["percent"] > 100) == (1, True, True)


def test_an_untimed_operator_is_a_regression_unless_both_runs_have_it(npusim, sandwiches):
    ran = npusim("diff", "timed.tflite", "untimed.tflite", "--max-regression", 5, "--json")
    [gate] = gates_of(ran)
    assert (ran.status, gate["percent"] < 0, gate["untimed"]) == (1, True, ["bent"])
    npusim("run", "untimed.tflite", "--timing-only", "--trace-file", "accepted.json")
    same = npusim("diff", "accepted.json", "untimed.tflite", "--max-regression", 0)
    assert (same.status, "leaves out untimed operators, 1 in A and 1 in B" in same.out) == (0, True)


def test_a_tolerance_as_wide_as_the_type_gets_a_warning(npusim, demo_model, caplog):
    np.save("zeros.npy", np.zeros((1, 10), np.int8))
    assert npusim("run", demo_model, "--expect", "zeros.npy", "--tolerance", 255).status == 0
    assert "--tolerance 255 lets any value of the int8 'probabilities' pass" in caplog.text


def test_the_operators_of_a_branch_that_was_not_timed_count_too(npusim):
    Path("m.tflite").write_bytes(whole.loop())
    np.save("never.npy", np.float32([0]))
    np.save("x.npy", np.zeros(whole.SHAPE, np.int8))
    gates = ("--max-cpu-operators", 2, "--limit", "1 s")
    ran = npusim(
        "run", "m.tflite", "--input", "never.npy", "--input", "x.npy", "--vela=--debug-force-legacy-core", *gates
    )
    assert (ran.status, "1 WHILE, 1 GREATER, 1 SUB" in ran.err) == (1, True)
    assert "only one path through it was timed" in ran.out


def test_a_limit_that_is_met_says_what_it_leaves_out(npusim, demo_model, sandwiches):
    assert "this one stream" in npusim("run", "timed.tflite", "--timing-only", "--delegate", 0, "--limit", "1 s").out
    assert "count the NPU alone" in npusim("run", "timed.tflite", "--timing-only", "--limit", "1e6 cycles").out
    needed = re.search(r"Arena .*\((.*)\)", npusim("compile", demo_model, "--emit", "c").out)[1]
    ran = npusim("run", demo_model, "--timing-only", "--limit", "31 KiB")
    assert (ran.status, f"TFLite Micro needs {needed}, which is over the limit" in ran.out) == (0, True)


def test_pictures_that_are_left_out_of_a_folder_are_counted(npusim, demo_model, caplog):
    Path("set").mkdir()
    for name in ("a.png", "b.bmp", "c.webp"):
        Image.new("RGB", (48, 48)).save(f"set/{name}")
    note = "set has 2 pictures that npusim leaves out, such as b.bmp; use PNG or JPEG"
    assert note in json.loads(npusim("run", demo_model, "--input", "set", "--json").out)["assumptions"]
    assert note in caplog.text
