import json

import pytest

from npusim import Error, Simulator, calibrate
from npusim.cli import main
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import add, conv, fully_connected
from npusim.explore.calibration.measurements import Table

LAYERS = {
    "dense": ((1, 256), lambda graph, x: fully_connected(graph, x, 96)),
    "tiny": ((1, 16), lambda graph, x: fully_connected(graph, fully_connected(graph, x, 16), 8)),
    "conv": ((1, 8, 8, 16), lambda graph, x: conv(graph, conv(graph, x, 16, 1), 16)),
    "sum": ((1, 16, 16, 15), lambda graph, x: add(graph, x, x)),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, (shape, layers) in LAYERS.items():
        graph = Graph()
        x = graph.input(shape, "int8", Quantization(1 / 128), "x", rms=0.5)
        (folder / f"{name}.tflite").write_bytes(graph.to_bytes([layers(graph, x)]))
    return folder


def measure(models, hidden, names=tuple(LAYERS), counters=()):
    lines = [",".join(("file", "cycles", *counters))]
    for name in names:
        run = Simulator(models / f"{name}.tflite", overrides=hidden).estimate()
        lines.append(",".join(map(str, (f"{name}.tflite", run.cycles, *(run.counters[each] for each in counters)))))
    (models / "board.csv").write_text("\n".join(lines))
    return models / "board.csv"


@pytest.mark.parametrize(
    "hidden",
    [
        {"ext.read_latency": 300, "sram.read_latency": 90},
        {"ext.read_latency": 200, "ext.max_reads": 1, "sram.read_latency": 60},
        {"ext.bandwidth_cap": 16, "sram.read_latency": 100},
    ],
)
def test_hidden_settings_are_recovered(models, hidden):
    found = calibrate(measure(models, hidden), list(hidden))
    settings = found.system.settings()
    assert found.error_before > 0.1 and found.error_after < 0.005
    for key, value in hidden.items():
        assert settings[key] == pytest.approx(value, rel=0.05, abs=8 if "cap" in key else 0)  # a burst's worth


def test_a_counter_recovers_the_burst_length(models):
    table = measure(models, {"ext.max_burst": 256}, ["dense"], ["AXI1_RD_TRANS_ACCEPTED"])
    assert calibrate(table, ["ext.max_burst"]).system.ext.max_burst == 256


def test_what_the_data_cannot_fix_is_reported(models):
    table = measure(models, {"ext.read_latency": 300}, ["dense"])
    found = calibrate(table, ["ext.read_latency", "ext.write_latency"])  # a U55 never writes there
    assert list(found.unfixed) == ["ext.write_latency"] and found.system.ext.write_latency == 0
    found = calibrate(table, ["ext.read_latency", "ext.path_latency"])  # only their sum matters
    assert "ext.path_latency can make up" in found.unfixed["ext.read_latency"]


def test_the_written_system_predicts_a_model_that_was_not_measured(models, demo_model, tmp_path, capsys):
    hidden, written = {"ext.read_latency": 150, "sram.read_latency": 50}, tmp_path / "fitted.toml"
    table = measure(models, hidden)
    assert main(["calibrate", str(table), "-o", str(written), "--json", "--set", "ext.max_reads=2"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["error_after"] < 0.01 and report["unfixed"] and "ext.max_reads" not in report["fitted"]
    simulator = Simulator(demo_model)
    truth = simulator.with_system(overrides=hidden).estimate().cycles
    assert simulator.with_system(written).estimate().cycles == pytest.approx(truth, rel=0.05)


def test_counts_that_the_model_cannot_give_are_not_compared_with_zero(demo_model, tmp_path):
    cycles = Simulator(demo_model).estimate().cycles
    table = tmp_path / "m.csv"
    table.write_text(f"file,cycles,NPU_IDLE,ECC_DMA,WD_STALLED\n{demo_model},{cycles},5000,0,700\n")
    calibration = calibrate(table, fit="ext.read_latency")
    assert [row.measured for row in calibration.measurements] == [cycles]
    assert "these columns are not used: npu_idle, ecc_dma, wd_stalled" in calibration.assumptions


def read(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    return Table(tmp_path / "m.csv").measurements(["MAC_ACTIVE"], ["WD_STALLED"])[0]


@pytest.mark.parametrize(
    "text",
    [
        "file,cycles\na,1234567\nb,90887\n",
        '\ufeffBoard 3, rev. B\r\n\r\n File ,CYCLES,Notes\r\na,"1,234,567",\r\n,,\r\nb,"90,887",warm\r\n',
        "sep=;\nModel;NPU_ACTIVE;WD_STALLED\na;1.234.567;4\nb;90.887;5\n",
        "file\tcycles\tMAC active\na\t1\u202f234\u202f567\tn/a\nb\t90'887.0\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [{"cycles": 1234567}, {"cycles": 90887}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file;cycles\na;90.887", "line 2: cycles '90.887' could be 90.887 or 90887"),
        ("file,cycles\na,90,887", "line 2 has more cells"),
        ("file,cycels\na,5", "Did you mean 'cycles'"),
        ("file,cycles\na,-5", "must be a count"),
        ("file,cycles\na,0", "must be a count"),
        ("file,cycles,Cycles\na,1,2", "two columns"),
        ("file,cycles\n", "no rows"),
        ("a,5", "no header"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(Error, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminals_standard_error(models, tmp_path, capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    table = measure(models, {"ext.read_latency": 100}, ["dense", "tiny"])
    assert main(["calibrate", str(table), "--fit", "ext.read_latency", "--json", "-o", str(tmp_path / "s.toml")]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["version"] == 1
    assert ("Step 3 of 3" in err and "least mean error so far is 0." in err) if is_terminal else err == ""


def test_the_stages_count_the_files(models):
    stages = []
    calibrate(measure(models, {}, ["dense", "tiny"]), ["ext.read_latency"], on_stage=stages.append)
    assert stages[1:4] == [
        "Step 1 of 3: running dense.tflite (1 of 2)",
        "Step 1 of 3: running tiny.tflite (2 of 2)",
        "Step 2 of 3: fitting 1 setting to 2 measurements",
    ]
