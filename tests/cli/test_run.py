import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.oracle import reference
from tests.streams import Stream

IMAGE = np.random.default_rng(1).integers(-128, 128, (1, 48, 48, 3), np.int8)


def test_compile_then_run_with_a_trace(npusim, demo_model):
    assert npusim("compile", demo_model, "--npu", "ethos-u55-128", "-o", "build").status == 0
    ran = npusim("run", "build/cmdstream.bin", "--trace")
    assert (ran.status, ran.err) == (0, "")
    assert "random input, seed 0" in ran.out
    assert "stem" in {event["name"] for event in json.loads(Path("traces/cmdstream.json").read_text())["traceEvents"]}
    assert f"{json.loads(npusim('run', demo_model, '--json').out)['cycles']:,}" in ran.out


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.save(file, IMAGE),
        lambda file: np.save(file, np.asfortranarray(IMAGE[0].astype(">i4"))),
        lambda file: file.write(IMAGE.tobytes()),
    ],
)
def test_an_input_file_gives_the_interpreters_output(npusim, demo_model, save):
    with open("image", "wb") as file:
        save(file)
    ran = npusim("run", demo_model, "--input", "image", "--output", "out")
    assert ran.status == 0
    assert "random" not in ran.out
    np.testing.assert_array_equal(np.load("out/output0.npy"), reference(demo_model.read_bytes(), [IMAGE])[0])


def test_the_seed_chooses_the_input(npusim, demo_model):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        npusim("run", demo_model, "--seed", seed, "--output", folder)
    assert np.load("a/output0.npy").tolist() == np.load("b/output0.npy").tolist() != np.load("c/output0.npy").tolist()


def test_json_is_all_that_is_on_standard_output(npusim, demo_model):
    ran = npusim("run", demo_model, "--json", "--trace-file", "t.json", "--timing-only", "--log-level", "debug")
    result = json.loads(ran.out)
    assert result["cycles"] == result["counters"]["NPU_ACTIVE"] >= max(op["end"] for op in result["ops"])
    assert "t.json" in ran.err


def test_a_budget_is_met_exactly(npusim, demo_model):
    cycles = json.loads(npusim("run", demo_model, "--json").out)["cycles"]
    assert npusim("run", demo_model, "--max-cycles", cycles).status == 0
    over = npusim("run", demo_model, "--max-cycles", cycles - 1)
    assert over.status == 1
    assert "is 1 over the budget" in over.err


def test_settings_reach_the_system_and_vela(npusim, demo_model):
    def run(*options):
        return json.loads(npusim("run", demo_model, "--json", "--timing-only", *options).out)

    usual, slow, small = run(), run("--set", "ext.read_latency = 500"), run("--optimise", "size")
    assert slow["system"]["ext.read_latency"] == 500
    assert slow["cycles"] > usual["cycles"]
    assert small["memories"] != usual["memories"]
    assert small["options"]["vela_options"] == ["--optimise", "Size"]
    assert run("--vela", "--optimise Size") == small


def test_without_constants_only_time_is_given(npusim, demo_model):
    npusim("compile", demo_model)
    shutil.copy("build/cmdstream.bin", "alone.bin")
    assert "timing only" in npusim("run", "alone.bin").out
    refused = npusim("run", "alone.bin", "--output", "out")
    assert refused.status == 2
    assert "without its constants" in refused.err


def test_a_bare_stream_takes_and_gives_regions(npusim):
    stream = Stream("ethos-u55-128")
    x, y = stream.tensor(np.full((1, 1, 16), -7, np.int8)), stream.empty((1, 1, 16), "int8")
    stream.elementwise("abs", x, None, y)
    Path("stream.bin").write_bytes(stream.to_bytes())
    Path("arena.bin").write_bytes(stream.regions[1])
    assert npusim("run", "stream.bin", "--npu", "u55-128", "--region", "1=arena.bin", "--output", "out").status == 0
    assert Path("out/region1.bin").read_bytes()[y.address :] == bytes([7] * 16)
    fault = npusim("run", "stream.bin", "--npu", "u55-128", "--region", "1=32")
    assert fault.status == 1
    assert "op0_abs_1x1x16" in fault.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--input", "short.bin"], "has 3 bytes where input 'image' (1x48x48x3 int8) needs 6,912"),
        (["--input", "shape.npy"], "shape.npy: input 'image' must have the shape (1, 48, 48, 3)"),
        (["--input", "cut.npy"], "not a readable .npy"),
        (["--input", "objects.npy"], "not a readable .npy"),
        (["--input", "short.bin", "--input", "short.bin"], "is 2 and the model takes 1"),
        (["--input", "missing"], "cannot read missing"),
        (["--input", "shape.npy", "--trace-file", "./shape.npy"], "this run reads"),
        (["--set", "ext.read_latency"], "KEY=VALUE"),
        (["--set", "ext.read_latncy=3"], "Did you mean 'ext.read_latency'"),
        (["--npu", "u55-100"], "unknown NPU"),
        (["--timing-only", "--output", "out"], "nothing to write"),
        (["--trace-file", "short.bin/trace.json"], "cannot write"),
        (["--vela", "'"], "No closing quotation"),
    ],
)
def test_unusable_input_is_named(npusim, demo_model, options, message):
    Path("short.bin").write_bytes(b"abc")
    np.save("shape.npy", IMAGE[:, :9])
    np.save("objects.npy", np.array([{}]))
    Path("cut.npy").write_bytes(Path("shape.npy").read_bytes()[:200])
    ran = npusim("run", demo_model, *options)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
