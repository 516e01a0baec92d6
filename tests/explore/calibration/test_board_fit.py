import csv
import json
import shutil
import tomllib
from typing import NamedTuple

import numpy as np
import pytest

from npusim import Error, Simulator, calibrate
from npusim.cli import main
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv, depthwise, fully_connected, pool
from npusim.explore.calibration.start import board_presets

PRESET = "renesas-ra8p1"
CLOCKS = {"clock": "400MHz", "cpu.clock": "800MHz"}
HIDDEN = {
    "host.invocation": 17e-6,
    "memory.sram.clock": 160e6,
    "memory.sram.latency": 55e-9,
    "memory.sram.overhead": 8e-9,
    "memory.mram.clock": 100e6,
    "memory.mram.latency": 140e-9,
    "memory.mram.overhead": 0,
}
NOISE = 0.02


class Recovered(NamedTuple):
    found: object
    file: object
    stages: list


def on_preset(model, overrides=None, **options):
    return Simulator(model, board=PRESET, overrides=overrides, **options).estimate()


def table(folder, header, *rows):
    (folder / "m.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return folder / "m.csv"


@pytest.fixture(scope="module")
def recovered(kit, tmp_path_factory):
    """The kit's rows for the memories on the chip, with noise, in whole microseconds."""
    folder = shutil.copytree(kit, tmp_path_factory.mktemp("filled") / "kit")
    rows = list(csv.DictReader((folder / "measurements.csv").read_text().splitlines()))
    rng = np.random.default_rng(0)
    for row in rows:
        if row["weights"] in ("mram", "sram") and row["arena"] == "sram":
            true = on_preset(folder / row["file"], CLOCKS | HIDDEN, weights=row["weights"]).latency
            row["microseconds"] = round(1e6 * true * rng.normal(1, NOISE))
    stages = []
    filled = table(folder, ",".join(rows[0]), *(row.values() for row in rows))
    found = calibrate(filled, overrides=CLOCKS, on_stage=stages.append)
    found.write(folder / "mine.toml")
    return Recovered(found, folder / "mine.toml", stages)


def test_a_hidden_boards_figures_are_recovered(recovered):
    found = recovered.found
    assert found.error_before > 0.15 and found.error_after < NOISE
    settings = found.system.settings()
    assert settings["host.invocation"] == pytest.approx(HIDDEN["host.invocation"], rel=0.1)
    for memory in ("sram", "mram"):
        clock, latency, overhead = (f"memory.{memory}.{figure}" for figure in ("clock", "latency", "overhead"))
        burst, true_burst = (8 / each[clock] + each[overhead] for each in (settings, HIDDEN))
        assert burst == pytest.approx(true_burst, rel=0.06)
        wait, true_wait = (each[latency] + each[overhead] for each in (settings, HIDDEN))
        assert wait == pytest.approx(true_wait, rel=0.3)


@pytest.mark.parametrize("weights", ["mram", "sram"])
def test_a_network_that_is_not_in_the_kit_is_predicted_within_its_range(recovered, tmp_path, weights):
    graph = Graph()
    x = conv(graph, graph.input((1, 49, 10, 1), "int8", Quantization(1 / 128), rms=0.5), 64, (10, 4), stride=2)
    for _ in range(3):
        x = conv(graph, depthwise(graph, x), 64, 1)
    x = fully_connected(graph, pool(graph, x, "AVERAGE", 5), 200)
    (tmp_path / "keywords.tflite").write_bytes(graph.to_bytes([x]))

    true = on_preset(tmp_path / "keywords.tflite", CLOCKS | HIDDEN, weights=weights).latency
    predicted = Simulator(tmp_path / "keywords.tflite", board=recovered.file, weights=weights).estimate()
    low, high = predicted.latency_range
    assert predicted.latency == pytest.approx(true, rel=0.04)
    assert low < true < high < 1.12 * predicted.latency


def test_the_file_says_where_each_figure_comes_from_and_what_was_measured(recovered, kit):
    written = tomllib.loads(recovered.file.read_text())
    assert written["name"] == "mine" and "title" not in written
    assert written["memory"]["sram"]["latency"]["source"] == "fitted"
    assert written["memory"]["ospi"]["overhead"]["source"] == f"taken from {PRESET}"
    assert written["clock"] == {"value": "400MHz", "source": "given for the calibration"}
    assert (written["accuracy"]["weights"], written["accuracy"]["arena"]) == (["mram", "sram"], ["sram"])
    assert written["accuracy"]["mean"] == f"{recovered.found.error_left_out:.1%}"
    elsewhere = Simulator(kit / "mixed.tflite", board=recovered.file, weights="ospi").estimate()
    assert any("no measurement of mine had the weights in ospi" in each for each in elsewhere.assumptions)


def test_progress_and_what_was_passed_over_are_told(recovered):
    assert "Step 4 of 4: fitting without mixed.tflite (7 of 7)" in recovered.stages
    assert recovered.stages[1].startswith("Step 1 of 4: running host.tflite on ")
    said = "\n".join(recovered.found.assumptions)
    assert "have no measurement" in said and "--set cpu.core" in said and "--set clock" not in said


def test_a_model_that_is_left_out_has_no_say_in_its_own_prediction(kit, tmp_path):
    true = {name: on_preset(kit / f"{name}.tflite").latency for name in ("host", "arena_rate", "weights_rate")}
    true["weights_rate"] *= 2
    rows = [(kit / f"{name}.tflite", f"{seconds:.9f}") for name, seconds in true.items()]
    rows.append((kit / "weights_rate.c", rows[-1][1]))  # the same model under another name
    found = calibrate(table(tmp_path, "file,seconds", *rows), ["memory.flash.clock"], board=PRESET)
    for each in found.measurements[2:]:
        assert abs(each.error_after) < 0.02 and each.error_left_out < -0.3


def test_what_the_data_leaves_open_stays_put_and_one_model_is_no_check(kit, tmp_path):
    model = kit / "weights_rate.tflite"
    rows = [(model, f"{2e6 * on_preset(model, weights=at).latency:.1f}", at) for at in ("flash", "external", "dram")]
    found = calibrate(table(tmp_path, "file,us,weights", *rows), board=PRESET, overrides={"host.invocation": "5us"})
    before, after = found.start.settings(), found.system.settings()
    assert found.error_after < 0.02 and "host.invocation" not in found.fitted
    assert len(found.fitted) - len(found.unfixed) == len(rows)
    assert all(before[key] == after[key] and found.system.sources.get(key) != "fitted" for key in found.unfixed)
    assert "too little effect" in found.unfixed["memory.sram.latency"]
    assert any("can make up for it" in reason for reason in found.unfixed.values())
    assert any("too few measurements (1)" in each for each in found.system.assumptions)


def test_rows_that_agree_by_luck_do_not_make_the_range_narrower_than_the_simulator_is_good(kit, tmp_path):
    models = [kit / f"{name}.tflite" for name in ("host", "weights_rate", "arena_overhead")]
    rows = [(model, f"{on_preset(model).latency:.9f}") for model in models]
    accuracy = calibrate(table(tmp_path, "file,s", *rows), "host.invocation", board=PRESET).system.accuracy
    assert (accuracy.rows, accuracy.range) == (3, 0.04) and accuracy.mean < 0.001


def test_a_coarse_number_weighs_less_than_a_fine_one(kit, tmp_path):
    def fitted(first, second):
        rows = [(kit / "host.tflite", first), (kit / "host.tflite", second)]
        found = calibrate(table(tmp_path, "file,ms", *rows), "host.invocation", board=PRESET)
        return 1e3 * found.measurements[0].after

    assert fitted("0.1", "0.130") == pytest.approx(0.13, rel=0.02)
    assert fitted("0.160", "0.2") == pytest.approx(0.16, rel=0.02)


def test_figures_stay_plausible_and_a_row_that_is_far_off_is_named(kit, tmp_path):
    model = kit / "weights_rate.tflite"
    measured = table(tmp_path, "file,cycles", (model, 60 * on_preset(model).cycles))
    found = calibrate(measured, "memory.mram.clock", board=PRESET)
    assert found.system.settings()["memory.mram.clock"] == found.start.settings()["memory.mram.clock"] / 16
    said = "\n".join(found.assumptions)
    assert "limit of what is plausible" in said and "line 2 is still" in said


@pytest.mark.parametrize("number", [0, -1])
def test_the_start_is_the_preset_that_explains_the_rows(kit, tmp_path, number):
    preset = [system for system in board_presets() if system.board.npu == "ethos-u55-256"][number]
    models = kit / "weights_rate.tflite", kit / "arena_rate.tflite"
    rows = [(model, f"{1 / Simulator(model, board=preset).estimate().latency:.1f} fps") for model in models]
    found = calibrate(table(tmp_path, "file,time", *rows), "host.invocation")
    assert found.start.name == preset.name
    said = "\n".join(found.assumptions)
    assert f"starts from {preset.name}" in said and f"assumed from {preset.name}; give yours with --set clock" in said


def test_an_npu_that_no_preset_has_starts_from_its_family(demo_model, tmp_path):
    found = calibrate(table(tmp_path, "file,us", (demo_model, 300)), "host.invocation", npu="u65-512")
    found.write(tmp_path / "mine.toml")
    assert [each.board.npu[:9] for each in board_presets() if each.name == found.start.name] == ["ethos-u65"]
    result = Simulator(demo_model, board=tmp_path / "mine.toml").estimate()
    assert (result.npu, result.latency) == ("ethos-u65-512", pytest.approx(300e-6, rel=0.02))


def test_a_log_keeps_the_cpus_error_out_of_the_memories(mixed_model, tmp_path, capsys):
    true = on_preset(mixed_model, CLOCKS | {"memory.mram.clock": "40MHz"})
    on_npu = round((true.seconds + true.host_seconds) * 800e6 / 2)
    on_cpu = [(layer.operator, round(3 * (layer.cpu_seconds or 1e-4) * 800e6)) for layer in true.layers[1:-1]]
    events = [("ethos-u", on_npu), *on_cpu, ("ethos-u", on_npu)]
    lines = "".join(f"{tag} took {ticks} ticks ({ticks // 800_000} ms).\r\n" for tag, ticks in events)
    (tmp_path / "serial.log").write_text(2 * lines)
    measured = table(tmp_path, "file,log,us", (mixed_model, "serial.log", sum(ticks for _, ticks in events) // 800))
    flags = ["--board", PRESET, "--fit", "memory.mram.clock", "--set", "clock=400MHz", "--set", "cpu.clock=800MHz"]
    command = ["calibrate", str(measured), *flags, "-o", str(tmp_path / "b.toml")]

    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["system"]["memory.mram.clock"] == pytest.approx(40e6, rel=0.02)
    errors = {each["operator"]: each["error"] for each in report["cpu_operators"]}
    assert errors["QUANTIZE"] == pytest.approx(-2 / 3, abs=0.01)
    assert any("ticks are counted at 800MHz" in each for each in report["assumptions"])
    assert main(command) == 0 and "-67%" in capsys.readouterr().out


def test_the_evaluation_kits_log_is_a_count_of_cycles(kit, tmp_path):
    (tmp_path / "serial.log").write_text("".join(f"INFO - NPU ACTIVE: {n} cycles\n" for n in (90000, 50000, 50002)))
    measured = table(tmp_path, "file,log", (kit / "weights_rate.tflite", "serial.log"))
    [found] = calibrate(measured, "memory.mram.clock", board=PRESET).measurements
    assert (found.quantity, found.measured, found.after) == ("cycles", 50002, pytest.approx(50002, rel=0.01))


def test_cycles_with_times_beside_them_still_fit_a_plain_system(kit, tmp_path, capsys):
    model = kit / "host.tflite"
    measured = table(tmp_path, "file,cycles,ms", (model, Simulator(model).estimate().cycles, 0.1))
    written = tmp_path / "plain.toml"
    assert main(["calibrate", str(measured), "--system", "corstone-fvp", "-o", str(written)]) == 0
    assert "these columns are not used: ms" in capsys.readouterr().out and "version = 1" in written.read_text()
    assert calibrate(measured, "ext.read_latency").system.board is None


@pytest.mark.parametrize(
    ("header", "cells", "options", "message"),
    [
        ("ms", "100", {}, r"line 2: ms '100' is [\d,]+ times too slow .* is it in us rather than ms"),
        ("us", "0.1", {}, "times too fast .* is it in ms rather than us"),
        ("ms", "9000", {}, "is it in .*fps rather than ms"),
        ("us", "100", {"overrides": {"clock": "400kHz"}}, "at 400kHz; .* clock's unit"),
        ("us", "100", {"overrides": {"clock": 0}}, "clock"),
        ("us", "100", {"overrides": {"memory.flsh.clock": "1MHz"}}, "unknown memory 'flsh'"),
        ("us,weights", "100,flsh", {}, "line 2: .*unknown memory 'flsh'"),
        ("us,arena", "100,flash", {"board": PRESET}, "line 2: .*not writable"),
        ("us,wieghts", "100,sram", {}, "Did you mean 'weights'"),
        ("us,fps", "100,50", {}, "not the same time"),
        ("us", "100", {"system": "corstone-fpga"}, "only a board can be fitted"),
        ("us", "100", {"board": "himax-we2"}, "line 2: .*ethos-u55-256"),
        ("us", "100", {"fit": "ext.read_latency"}, "unknown figure to fit on a board"),
        ("log", "missing.log", {}, "line 2: cannot read .*missing.log"),
        ("log", "m.csv", {}, "it has no line such as"),
        ("log", "other.log", {}, r"other.log, for .*mixed.tflite: it is the log of another model: it has CONV_2D"),
        ("log", "stopped.log", {}, "0 ticks"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(kit, tmp_path, header, cells, options, message):
    (tmp_path / "other.log").write_text("ethos-u took 5 ticks (0 ms).\nCONV_2D took 5 ticks (0 ms).\n")
    (tmp_path / "stopped.log").write_text("ethos-u took 0 ticks (0 ms).\n")
    with pytest.raises(Error, match=message):
        calibrate(table(tmp_path, f"file,{header}", (kit / "mixed.tflite", cells)), **options)
