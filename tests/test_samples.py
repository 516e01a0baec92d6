"""What users stored with a release must open in every later one. So a sample is never changed or made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import npusim
from npusim.explore.calibration.measurements import Table
from npusim.explore.sweeps.store import Store
from npusim.views.plots.in_use import amounts_of
from tests.driver.executorch.examples import accumulated, real_images
from tests.oracle import reference_sequence

VERSION_1 = Path(__file__).parent / "samples" / "version1"
VERSION_2 = VERSION_1.with_name("version2")


@pytest.mark.parametrize(("name", "layer"), [("mixed", "second"), ("stateful", "CALL_ONCE"), ("planned", "bent")])
def test_a_bundle(tmp_path, name, layer):
    shutil.unpack_archive(VERSION_1 / f"{name}_bundle.zip", tmp_path)
    source = (tmp_path / "source.tflite").read_bytes()
    (tmp_path / "source.tflite").unlink()
    simulator = npusim.Simulator(tmp_path)
    calls = [simulator.random_inputs(seed) for seed in range(3)]
    np.testing.assert_equal([simulator.infer(inputs) for inputs in calls], reference_sequence(source, calls))
    assert any(layer in (each.name, each.operator) for each in simulator.estimate().layers)


def test_a_bundle_of_executorchs_methods(tmp_path):
    shutil.unpack_archive(VERSION_2 / "methods_bundle.zip", tmp_path)
    simulator, images, flags = npusim.Simulator(tmp_path), real_images(3), [True, False, True]
    expected = accumulated(images, flags, (tmp_path / "source.tflite").read_bytes())
    np.testing.assert_equal([simulator.infer(inputs) for inputs in zip(images, flags, strict=True)], expected)
    (flipped,) = npusim.Simulator(tmp_path, method="flip").infer([np.float32([[1, 2, 3], [4, 5, 6]])])
    assert flipped.tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_system_file(demo_model):
    system = npusim.Simulator(demo_model, system=VERSION_1 / "system.toml").system
    assert (system.clock, system.ext.read_latency, system.ext.max_reads) == (400e6, 120, 2)
    assert system.npu == {"mac_rate": 2}


def test_a_system_file_with_variants(demo_model):
    systems = [
        npusim.Simulator(demo_model, npu, VERSION_1 / "system_variants.toml").system for npu in ("u55-128", "u65-256")
    ]
    assert [system.ext.read_latency for system in systems] == [120, 300]


def test_a_board_file(demo_model):
    result = npusim.Simulator(demo_model, board=VERSION_2 / "board.toml", weights="external").estimate()
    settings = result.system.settings()
    assert (result.npu, settings["cpu.clock"], settings["host.inference"]) == ("ethos-u55-128", 400e6, 30e-6)
    assert (settings["memory.flash.width"], settings["memory.psram.overhead"]) == (128, 150e-9)
    assert [each.memory for each in result.placement] == ["psram", "sram", "sram"]


def test_a_stream_with_its_names():
    simulator = npusim.Simulator(VERSION_1 / "copy.bin", regions={0: bytes(range(64))})
    assert [op.name for op in simulator.run().ops] == ["copy the frame"]
    assert simulator.region(1)[:64].tolist() == list(range(64))


def test_a_firmwares_trace(tmp_path):
    npusim.Result.read_trace(VERSION_1 / "firmware_trace.json").write_trace(tmp_path / "again.json")
    stretches = npusim.Result.read_trace(tmp_path / "again.json").to_dict()["stretches"]
    assert [(each["name"], each["end"], each["instructions"]) for each in stretches[2:4]] == [
        ("CPU before inference 2", 105, 66),
        ("inference 2: copy.bin", 210, 0),
    ]


def test_a_trace_with_the_tensors_round_each_operator():
    """Its model is a convolution to 4x4x8 integers, which the CPU then turns into floats."""
    result = npusim.Result.read_trace(VERSION_1 / "surroundings_trace.json")
    assert amounts_of(result, "arena")[-1].nbytes == 4 * 4 * 8 * (1 + 4)


def test_a_trace_of_a_board():
    """Its board is the sample's, with the weights in the external memory."""
    result = npusim.Result.read_trace(VERSION_1 / "board_trace.json")
    assert [(each.memory, each.size) for each in result.placement] == [("psram", 2248), ("sram", 1152), ("sram", 0)]
    assert (result.system.settings()["memory.psram.overhead"], result.system.accuracy.rows) == (150e-9, 6)
    assert (result.cycles, result.latency) == (3895, pytest.approx(99.25444e-6))
    assert "99.3 us (77.4 to 149 us)" in result.summary()


def test_a_kits_table():
    rows = Table(VERSION_1 / "kit_measurements.csv").rows
    assert [row.cells["weights"] for row in rows] == ["qspi"] * 7 + ["sram"] * 3
    assert rows[0].cells == {"file": "host.tflite", "weights": "qspi", "arena": "sram", "board": "himax-we2"}


def test_a_stream_as_text(tmp_path):
    npusim.asm((VERSION_1 / "copy.s").read_text(), output=tmp_path / "copy.bin")
    assert (tmp_path / "copy.bin").read_bytes() == (VERSION_1 / "copy.bin").read_bytes()


def test_a_grid(demo_model):
    rows = npusim.sweep(demo_model, VERSION_1 / "grid.toml", jobs=1)
    points = [(f"ethos-u55-{macs}", latency, None) for macs in (64, 128) for latency in (32, 64, 128)]
    assert [(row["npu"], row["ext.read_latency"], row["error"]) for row in rows] == points


def test_a_grid_of_boards(demo_model):
    rows = npusim.sweep(demo_model, VERSION_1 / "board_grid.toml", jobs=1)
    assert [row["placement"] for row in rows] == [f"weights in {name}, arena in sram" for name in ("flash", "psram")]


def test_the_points_of_a_sweep_of_boards(tmp_path):
    shutil.copy(VERSION_1 / "board_points.jsonl", tmp_path / "points.jsonl")
    points = [(each["cycles"], each["latency"], each["fits"]) for each in Store(tmp_path).figures.values()]
    assert points == [(2015, 121.47388e-6, True), (3895, 130.87388e-6, True)]


def test_the_points_of_a_sweep_are_found_again(tmp_path, monkeypatch):
    stored_by = {"npusim": "0.1.0", "ethos-u-vela": "5.2.0"}  # other versions rightly work each point out again
    monkeypatch.setattr("npusim.explore.sweeps.plan.installed_versions", lambda: stored_by)
    shutil.unpack_archive(VERSION_1 / "mixed_bundle.zip", tmp_path / "mixed")
    shutil.copy(VERSION_1 / "mixed_points.jsonl", tmp_path / "points.jsonl")
    options = {"memory_mode": "shared_sram", "overrides": {"clock": "100MHz"}}
    rows = npusim.sweep(tmp_path / "mixed", {"ext.read_latency": [32, 64, 65]}, output=tmp_path, jobs=1, **options)
    assert rows.resumed == 2


def test_the_manual_lists_every_sample():
    manual = (VERSION_1.parents[2] / "docs" / "architecture.md").read_text()
    assert [path.name for path in VERSION_1.parent.glob("*/*") if f"`{path.name}`" not in manual] == []
