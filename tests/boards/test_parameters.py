"""The three tables of constants: which keys are offered, and that each released key is still taken everywhere."""

import json
from pathlib import Path

import pytest

from npudriver.npus import NPUS
from npusim import Error, Result, Simulator, sweep
from npusim.boards.constants import FAMILIES, constants_of
from npusim.boards.parameters import FITTED, Facts, Fitted, parameters_of
from npusim.boards.settings import with_overrides
from npusim.boards.system_files import load_system
from npusim.explore.sweeps.grid import read_grid
from npusim.explore.sweeps.keys import key_named

ROOT = Path(__file__).parents[2]
U85 = NPUS["ethos-u85-256"]
# The npu.* keys of version 0.1. This list never shrinks.
RELEASED_TEXT = """
    bus_bytes kernels_in_flight dmas_in_flight command_buffer ifm_buffer weight_buffer fast_weight_buffer
    scale_buffer stream_buffer dma_read_buffer dma_piece held_scales scales_in_flight short_burst bus_latency
    return_latency word_cycles issue_cycles start_cycles decode_latency mac_latency accumulate_cycles block_cycles
    input_bytes accumulator_bytes output_bytes block_stripes block_groups input_slots input_lane
    input_bytes_per_cycle weights_per_cycle nonzero_weights_per_cycle stream_bits_per_cycle decoder_queue
    fast_weights_per_cycle fast_stream_bits_per_cycle mac_rate output_rate decoder_rate
"""
RELEASED = RELEASED_TEXT.split()
RESOLUTION = ["dma_piece", "block_stripes", "block_groups"]
VALUE = 64  # every constant can take it


def test_each_released_key_changes_its_own_constant_and_no_other():
    real = vars(parameters_of(U85))
    for name in RELEASED:
        system = with_overrides(load_system("corstone-fvp", U85), {f"NPU.{name}": str(VALUE)})
        assert vars(parameters_of(U85, system.npu)) == real | {name: VALUE}


def test_a_system_file_and_a_grid_take_each_released_key(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text("[npu]\n" + "".join(f"{name} = {VALUE}\n" for name in RELEASED))
    assert load_system(path, U85).npu == dict.fromkeys(RELEASED, VALUE)
    assert read_grid(path) == {f"npu.{name}": [VALUE] for name in RELEASED}


def test_a_stored_trace_may_hold_each_released_key(tmp_path):
    trace = json.loads((ROOT / "tests/samples/version1/trace.json").read_text())
    trace["otherData"]["npusim"]["system"] |= {f"npu.{name}": VALUE for name in RELEASED}
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    assert Result.read_trace(tmp_path / "trace.json").system.npu == dict.fromkeys(RELEASED, VALUE)


def test_the_resolution_takes_effect_in_a_run_and_in_a_sweep(demo_model):
    simulator = Simulator(demo_model, U85.name)
    coarse = {"npu.dma_piece": 64, "npu.block_stripes": 1, "npu.block_groups": 1}
    for key, value in coarse.items():
        assert simulator.with_system(overrides={key: value}).estimate().counters != simulator.estimate().counters
    [row] = sweep(demo_model, {"npu": U85.name, **coarse}, jobs=1)
    assert row["cycles"] == simulator.with_system(overrides=coarse).estimate().cycles


@pytest.mark.parametrize("name", RELEASED)
def test_only_a_what_if_is_suggested_and_documented(name):
    is_what_if = name not in RESOLUTION
    misspelt = f"npu.{name}x"
    system = load_system("corstone-fvp", U85)
    for mistake in (
        lambda: with_overrides(system, {misspelt: 1}),
        lambda: key_named(misspelt),
        lambda: key_named(name),
    ):
        with pytest.raises(Error) as refusal:
            mistake()
        assert (f"'npu.{name}'" in str(refusal.value)) == is_what_if
    assert (f"`npu.{name}`" in (ROOT / "docs/reference/constants.md").read_text()) == is_what_if


@pytest.mark.parametrize(("table", "is_fitted"), [(Facts, False), (Fitted, True)])
def test_a_constant_is_in_the_table_that_its_sources_say(table, is_fitted):
    for name, constant in constants_of(table).items():
        sources = {value.source for value in map(constant.value_in, FAMILIES) if value}
        assert (FITTED in sources) == is_fitted, name


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("npu.ifm_buffer", 1024, r"a whole number from 1 to 1,023 \(beats\)"),
        ("npu.start_cycles", 1.5, "a whole number from 0"),
        ("npu.mac_rate", 0, "a number from 0.01"),
        ("npu.dma_piece", 100, "a power of two"),
    ],
)
def test_a_value_outside_its_unit_is_refused(key, value, message):
    with pytest.raises(Error, match=f"{key} must be {message}"):
        with_overrides(load_system("corstone-fvp", U85), {key: value})
