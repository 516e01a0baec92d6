"""What the plots draw stays within the limits that they draw, and their peak is that of `inspect`."""

import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import npusim
from npudriver.npus import NPUS
from npusim import Result, Simulator
from npusim.boards.system import PORTS
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.hw.timeline import TRAFFIC
from npusim.results.node_runs import node_runs
from npusim.views import activity, plots, traffic
from npusim.views.elapsed import elapsed_of
from npusim.views.memories import cap_period, port_cap
from npusim.views.plots.rates import layer_rates
from tests.models.convolution import patterned

ROUNDING = 1 + 1e-6
TARGETS = {
    "u55": {"npu": "u55-128"},
    "u65": {"npu": "u65-512"},
    "u85": {"npu": "u85-512"},
    "board": {"board": "renesas-ra8p1", "weights": "external"},
    "board with dram": {"board": "nxp-imx93"},
}
CASES = [*(("demo", target) for target in TARGETS), *(("mixed", target) for target in ("u55", "u85", "board"))]
cases = pytest.mark.parametrize(("model", "target"), CASES)


def mixed_model():
    """Two streams with a CPU operator between them, during all of which the first's large output waits."""
    graph = Graph()
    image = graph.input((1, 40, 8, 16), "int8", Quantization(1 / 128), "image", rms=0.58)
    waiting = conv(graph, image, 24, name="kept")
    small = conv(graph, conv(graph, waiting, 8, name="first"), 32, 5, stride=(9, 1), name="wide")
    return graph.to_bytes([waiting, conv(graph, conv(graph, small, 160, name="heavy"), 160, name="heavier")])


@pytest.fixture(scope="module")
def paths(demo_model, tmp_path_factory):
    mixed = tmp_path_factory.mktemp("limits") / "mixed.tflite"
    mixed.write_bytes(mixed_model())
    return {"demo": demo_model, "mixed": mixed}


@pytest.fixture(scope="module")
def simulator_of(paths):
    return cache(lambda model, target: Simulator(paths[model], **TARGETS[target]))


@pytest.fixture(scope="module")
def result_of(simulator_of):
    return cache(lambda model, target: simulator_of(model, target).estimate())


def heights_over_the_roof(result):
    """Of every point of every panel, as it is drawn."""
    shares = []
    for axes in plots.plot_roofline(result).axes[:-1]:
        across, up = np.asarray(axes.collections[0].get_offsets()).T
        shares += (up / np.interp(across, *axes.lines[0].get_data())).tolist()
    return shares


def loads(result):
    """The most that each port and direction moves, over its cap, in steps far shorter than a burst takes."""
    elapsed = elapsed_of(result)
    edges = np.arange(0, elapsed.end + 3, 3)
    return [
        activity.port_utilisation(elapsed.moved, port, is_write, edges).max() / port_cap(result, port)
        for port in PORTS
        for is_write in (False, True)
    ]


def labelled_peak(result):
    titles = [axes.get_title("left") for axes in plots.plot_sram(result).axes]
    [found] = (re.search(r"Peak: (.+) bytes at (\S+)", title) for title in titles if title.startswith("Arena"))
    return found.groups()


@cases
def test_no_point_lies_above_its_roof(result_of, model, target):
    assert 0.3 < max(heights_over_the_roof(result_of(model, target))) <= ROUNDING


def test_a_layer_whose_weights_came_early_keeps_the_rate_of_the_array(result_of):
    result = result_of("demo", "u55")
    rates = {result.layers[each.number].name: each.macs_a_cycle for each in layer_rates(result)}
    early = [
        layer
        for layer in result.layers
        if layer.bound == "mac" and any(result.ops[op].kind == "dma" and not result.ops[op].causes for op in layer.ops)
    ]
    assert max(rates[layer.name] * layer.cycles / layer.macs for layer in early) == pytest.approx(1, abs=0.02)


def test_sparse_weights_raise_the_roof(tmp_path):
    graph = Graph()
    image = graph.input((1, 16, 16, 64), "int8", Quantization(1 / 128), "image", rms=0.58)
    (tmp_path / "sparse.tflite").write_bytes(graph.to_bytes([patterned(graph, image, 32, 3, two_of_four=True)]))
    result = Simulator(tmp_path / "sparse.tflite", "u85-128", memory_mode="Sram_Only").estimate()
    assert result.mac_utilisation > 1
    assert activity.mac_peak(result) == 256 and max(heights_over_the_roof(result)) <= ROUNDING


@cases
def test_no_traffic_exceeds_its_cap(result_of, model, target):
    assert 0.5 < max(loads(result_of(model, target))) <= ROUNDING


@pytest.mark.parametrize("seed", range(6))
def test_the_limits_hold_under_any_pulses_and_cap(simulator_of, seed):
    random = np.random.default_rng(seed)
    overrides = {}
    for port in PORTS:
        pulse_on, pulse_off, cap = random.integers([2, 1, 3], [300, 300, 120]).tolist()
        settings = {"pulse_on": pulse_on, "pulse_off": pulse_off, "bandwidth_cap": cap * (seed % 2)}
        overrides |= {f"{port}.{name}": value for name, value in settings.items()}
    result = simulator_of("mixed", ("u55", "u85", "board")[seed % 3]).with_system(overrides=overrides).estimate()
    assert max(loads(result)) <= ROUNDING and max(heights_over_the_roof(result)) <= ROUNDING


@pytest.mark.parametrize("target", ["u55", "board"])
def test_the_timeline_draws_the_traffic_up_to_its_dashes(result_of, target):
    ext = plots.plot_timeline(result_of("mixed", target)).axes[-1]
    assert 0.95 < ext.patches[0].get_data().values.max() / ext.lines[0].get_ydata()[0] <= ROUNDING


def test_a_cap_that_is_too_low_is_seen_to_be_exceeded(result_of):
    result = result_of("demo", "u55")
    nominal = replace(result.system.ext, max_burst=8)  # as if no burst could overshoot the cap
    assert max(loads(replace(result, system=replace(result.system, ext=nominal)))) > 1.05


@cases
def test_every_beat_is_drawn(result_of, model, target):
    result = result_of(model, target)
    edges = np.linspace(0, result.cycles, 50)
    for port, moved in result.traffic.items():
        width = result._bus_bytes * NPUS[result.npu].ports(port)
        drawn = activity.bus_utilisation(result, port, False, edges).mean() * result.cycles * width
        assert drawn == pytest.approx(moved.read_bytes)
        # Only the last period of each stream is drawn shorter than it counts.
        unseen = len(node_runs(result)) * cap_period(result, port) * port_cap(result, port) * width
        drawn = activity.port_utilisation(result, port, False, edges).mean() * result.cycles * width
        assert moved.read_bytes - unseen <= drawn * ROUNDING <= moved.read_bytes * ROUNDING**2


def test_transfers_that_overlap_queue_within_their_own_times():
    records = np.zeros(2, TRAFFIC)
    records["start"], records["end"], records["beats"] = [0, 10], [30, 20], [15, 9]
    # Spread evenly, they would move 14 beats from cycle 10 to 20.
    assert np.diff(traffic.beats_by(records, 1, np.array([0, 10, 20, 30]))).tolist() == [5, 10, 9]
    records["start"], records["end"] = [0, 20], [30, 30]
    assert np.diff(traffic.beats_by(records, 1, np.array([0, 20, 30]))).tolist() == [14, 10]


@cases
def test_the_labelled_peak_is_the_one_that_inspect_prints(paths, result_of, tmp_path, model, target):
    printed = re.search(r"Peak +(\S+) bytes.* in use at (\S+)", str(npusim.inspect(paths[model], **TARGETS[target])))
    result_of(model, target).write_trace(tmp_path / "trace.json")
    assert labelled_peak(Result.read_trace(tmp_path / "trace.json")) == printed.groups()


def test_the_cpus_operator_is_marked_with_all_the_tensors_that_exist(result_of):
    result = result_of("mixed", "u55")
    [on_cpu] = (op for op in result.ops if not op.timed)
    kept, before, after = 40 * 8 * 24, 40 * 8 * 8, 5 * 8 * 32
    marks = plots.plot_sram(result).axes[-1].lines[0]
    assert marks.get_xydata().tolist() == [[on_cpu.start, (kept + before + after) / 1024]]


def test_a_trace_without_the_graphs_tensors_says_that_its_peak_is_rough(result_of, tmp_path):
    result = result_of("mixed", "u55")
    result.write_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    del trace["otherData"]["npusim"]["surroundings"]
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    older = Result.read_trace(tmp_path / "trace.json")
    assert [run.ops for run in node_runs(older)] == [run.ops for run in node_runs(result)]
    assert labelled_peak(older)[0].startswith("about ")
