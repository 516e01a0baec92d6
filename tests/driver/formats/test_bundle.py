import json

import pytest

import npusim
from npudriver.formats.bundle import write_bundle
from npusim.compiler.loading import load
from tests.driver.samples import assert_matches, saved, small_model


@pytest.fixture
def original(tmp_path):
    simulator = npusim.Simulator(saved(tmp_path, small_model()), "ethos-u65-256", memory_mode="Sram_Only")
    write_bundle(simulator.program, tmp_path / "build")
    return simulator


@pytest.mark.parametrize("entry", ["build", "build/cmdstream.bin", "build/cmdstream.json"])
def test_a_bundle_keeps_values_names_and_time(original, tmp_path, entry):
    again = npusim.Simulator(tmp_path / entry)
    assert_matches(again, small_model())
    assert [(op.name, op.end) for op in again.estimate().ops] == [(op.name, op.end) for op in original.estimate().ops]


def test_a_bundle_with_cpu_operators_is_written_back_unchanged(tmp_path):
    program = npusim.Simulator(saved(tmp_path, small_model()), vela_options=["--ignore-ops", "ADD"]).program
    first = write_bundle(program, tmp_path / "first")
    second = write_bundle(load(tmp_path / "first"), tmp_path / "second")
    assert "cpu.tflite" in [path.name for path in first]
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 3}, "version 3"), ({"tensors": []}, "not a valid bundle"), ({"graphs": [{}]}, "lacks 'name'")],
)
def test_a_bad_manifest_is_refused(original, tmp_path, change, cause):
    path = tmp_path / "build/cmdstream.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(npusim.Error, match=cause):
        load(path)


def test_truncated_constants_are_refused_and_missing_ones_leave_timing(original, tmp_path):
    constants = saved(tmp_path / "build", bytes(16), "constants.bin")
    with pytest.raises(npusim.Error, match=r"constants\.bin has 16 bytes"):
        load(tmp_path / "build")
    constants.unlink()
    assert not load(tmp_path / "build").has_constants
