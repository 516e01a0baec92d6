from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb

from npusim import Result, Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.hw.timeline import CHANNELS, SLICE
from npusim.results.records import Access, MemoryUse, Op, Source
from npusim.views import activity, plots
from npusim.views.plots.in_use import amounts_of
from npusim.views.plots.names import Labels
from npusim.views.plots.occupancy import GIVEN, tenancies
from npusim.views.plots.zoom import window_of
from npusim.views.style import CAUSE_COLOURS, OFF_PATH_COLOUR, OFF_PATH_TITLE

KINDS = ("timeline", "layers", "roofline", "sram")
ODD_NAME = "</script>$x_1$,=1+1"


def estimate(folder, shape, layer):
    graph = Graph()
    x = graph.input(shape, "int8", Quantization(1 / 128), "image", rms=0.58)
    (folder / "m.tflite").write_bytes(graph.to_bytes([layer(graph, x)]))
    return Simulator(folder / "m.tflite").estimate()


@pytest.fixture(scope="module")
def demo(demo_model):
    return Simulator(demo_model).estimate()


@pytest.fixture(scope="module")
def one_layer(tmp_path_factory):
    return estimate(tmp_path_factory.mktemp("odd"), (1, 8, 8, 16), lambda graph, x: conv(graph, x, 16, name=ODD_NAME))


def test_an_amount_is_spread_over_its_time():
    records = np.array([(0, 0, 10, 0), (0, 5, 25, 0), (0, 40, 40, 0)], SLICE)
    rates = activity.rate(records, np.array([10, 40, 3]), np.array([0, 5, 10, 30, 35, 45]))
    assert rates.tolist() == pytest.approx([1, 3, 1.5, 0, 0.3])


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_stays_text_and_a_saved_trace_gives_the_same_plot(one_layer, tmp_path, kind):
    one_layer.write_trace(tmp_path / "trace.json")
    one_layer.write_plot(tmp_path / "run.svg", kind)
    Result.read_trace(tmp_path / "trace.json").write_plot(tmp_path / "saved.svg", kind)
    assert (tmp_path / "saved.svg").read_bytes() == (tmp_path / "run.svg").read_bytes()
    assert any(ODD_NAME in text for text in ElementTree.parse(tmp_path / "run.svg").getroot().itertext())


def test_the_timeline_names_each_layer_and_draws_the_busy_cycles(demo):
    band, lanes, macs, *_ = plots.plot_timeline(demo).axes
    assert [text.get_text() for text in band.texts] == [
        layer.name if layer.name == "softmax" else f"{layer.name} ({layer.operator.lower()})" for layer in demo.layers
    ]
    values, edges, floor = [patch for patch in lanes.patches if patch.get_gid() == "mac"][-1].get_data()
    height = lanes.patches[0].get_height()
    assert (values - floor) @ np.diff(edges) / height == pytest.approx(demo.counters["MAC_ACTIVE"], rel=0.01)
    values, edges, _ = macs.patches[0].get_data()
    assert values @ np.diff(edges) * 128 == pytest.approx(demo.macs)


def test_the_bars_add_up_to_the_cycles_of_each_cause(demo):
    [axes] = plots.plot_layers(demo).axes
    assert {bars.get_label(): sum(bars.datavalues) for bars in axes.containers} == demo.causes


def test_the_roofline_places_a_layer_under_the_ports_limits(one_layer):
    macs = 8 * 8 * 16 * 3 * 3 * 16
    sram, ext, _ = plots.plot_roofline(one_layer).axes
    commands = 8 * one_layer._traffic["beats"][one_layer._traffic["channel"] == CHANNELS.index("command")].sum()
    # The flash allows 50 beats in 400 cycles, and a burst of 8 may begin at the last of them.
    for axes, port, others, bytes_a_cycle in ((sram, "sram", 0, 8), (ext, "ext", commands, 8 * 57 / 400)):
        [point] = axes.collections[0].get_offsets().tolist()
        assert point == pytest.approx([macs / (one_layer.traffic[port].read_bytes - others), macs / one_layer.cycles])
        assert axes.lines[0].get_xydata()[1].tolist() == pytest.approx([128 / bytes_a_cycle, 128], rel=0.01)


def test_bytes_are_held_from_their_write_to_their_last_read(demo):
    def op(start, reads, writes):
        spans = [tuple(Access(0, low, high - low) for low, high in side) for side in (reads, writes)]
        return Op("", "conv", start, start + 10, 0, {}, reads=spans[0], writes=spans[1])

    ops = [
        op(0, [(0, 100)], [(100, 200)]),
        op(10, [(0, 100)], [(100, 200)]),  # the other slice of the same tensor
        op(20, [(100, 200)], [(200, 300)]),
        op(30, [(200, 300)], [(0, 50)]),
        op(40, [(200, 300)], [(100, 120)]),
    ]
    held = tenancies(replace(demo, ops=ops, memories=(MemoryUse("arena", "sram", 300),)))
    assert [each[1:] for each in held] == [
        (0, 100, GIVEN, 0, 20),
        (100, 200, 0, 0, 30),
        (200, 300, 2, 20, 50),
        (0, 50, 3, 30, 50),
        (100, 120, 4, 40, 50),
    ]


def test_the_peak_holds_the_largest_layers_tensors_and_fits_the_arena(demo):
    expanded, residual = 12 * 12 * 72, 12 * 12 * 24
    arena = next(memory.size for memory in demo.memories if memory.role == "arena")
    assert 2 * expanded + residual <= max(each.nbytes for each in amounts_of(demo, "arena")) <= arena


@pytest.mark.parametrize("kind", ["timeline", "layers", "sram"])
def test_time_stands_beside_cycles(demo, kind):
    [second] = getattr(plots, f"plot_{kind}")(demo).axes[-1].child_axes
    marks = {float(label.get_text()): label.get_position()[0] for label in second.get_xticklabels()}
    assert second.get_xlabel() == "Time, \N{MICRO SIGN}s" and len(marks) > 2
    assert marks == pytest.approx({microseconds: 500 * microseconds for microseconds in marks})


def test_a_layer_off_the_critical_path_has_the_colour_of_no_cause(demo):
    hidden = replace(demo, ops=[op._replace(causes={}) if op.layer == 1 else op for op in demo.ops])
    timeline, roofline = plots.plot_timeline(hidden), plots.plot_roofline(hidden)
    for figure, place in ((timeline, 1), (roofline, -1)):
        assert to_hex(figure.axes[0].collections[0].get_facecolors()[place]) == OFF_PATH_COLOUR.lower()
        assert OFF_PATH_TITLE in [text.get_text() for text in figure.legends[0].get_texts()]
    assert plots.plot_layers(hidden).axes[0].texts[1].get_text().strip() == OFF_PATH_TITLE


def test_a_zoom_shows_the_range_or_the_layers(demo):
    assert plots.plot_sram(demo, cycles=(1000, 10**9)).axes[0].get_xlim() == (1000, demo.cycles)
    start, end = plots.plot_timeline(demo, layer="BLOCK2").axes[0].get_xlim()
    ends = {layer.name: layer.end for layer in demo.layers}
    assert ends["block1/depthwise"] < start < ends["block1/pointwise"]
    assert ends["block2/add"] < end < ends["block3/pointwise"]


def test_a_zoom_to_one_cycle_can_be_drawn(demo, tmp_path):
    demo.write_plot(tmp_path / "last.svg", cycles=(demo.cycles - 1, demo.cycles))
    assert f"to {demo.cycles:,}" in (tmp_path / "last.svg").read_text()


def test_a_layers_own_path_is_searched_before_what_was_fused_in(demo):
    sources = tuple(each._replace(name=f"{each.name};pool/constant") for each in demo._sources)
    assert window_of(replace(demo, _sources=sources), None, "pool") == window_of(demo, None, "pool")


def test_a_long_name_keeps_what_sets_it_apart(demo):
    names = [f"Network/block_{n}/{part}/BatchNorm/Fused;fused" for n in (1, 2, 3) for part in ("expand", "project")]
    sources = tuple(Source(name, "", None) for name in names)
    labels = Labels(replace(demo, ops=[Op("", "conv", 0, 1, n, {}) for n in range(6)], _sources=sources))
    assert [labels.of(3, width) for width in (50, 40, 20)] == [names[3], names[3][:-6], "…/block_2/project/…"]


@pytest.mark.slow
def test_no_text_collides_with_5000_operations(demo):
    ops, layers = len(demo.ops), len(demo.layers)
    copies = 5000 // ops + 1

    def repeated(records):
        parts = np.tile(records, (copies, 1))
        for name, stride in (("step", ops), ("start", demo.cycles), ("end", demo.cycles)):
            parts[name] += stride * np.arange(copies)[:, None]
        return parts.ravel()

    def moved(op, n):
        return op._replace(start=op.start + n * demo.cycles, end=op.end + n * demo.cycles, layer=op.layer + n * layers)

    long = replace(
        demo,
        cycles=demo.cycles * copies,
        ops=[moved(op, n) for n in range(copies) for op in demo.ops],
        _sources=tuple(each._replace(name=f"{n}/{each.name}") for n in range(copies) for each in demo._sources),
        _slices={unit: repeated(slices) for unit, slices in demo._slices.items()},
        _traffic=repeated(demo._traffic),
    )
    assert len(long.ops) >= 5000
    for kind in KINDS:
        figure = getattr(plots, f"plot_{kind}")(long)
        FigureCanvasAgg(figure).draw()
        texts = [text for axes in figure.axes for text in axes.texts] + figure.texts
        texts += figure.axes[-1].get_yticklabels() if kind == "layers" else []
        upright = [text for text in texts if text.get_rotation() % 90 == 0 and not getattr(text, "arrow_patch", None)]
        assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(upright, 2))
        assert all(figure.bbox.contains(*corner) for text in texts for corner in text.get_window_extent().corners())
        if kind == "timeline":
            slanted = [text for text in texts if text.get_rotation()]
            places = [text.get_window_extent().x0 for text in slanted]
            apart = np.diff(places).min() * np.sin(np.radians(slanted[0].get_rotation()))
            assert apart > slanted[0].get_size() * figure.dpi / 72


def test_a_model_on_the_cpu_gets_a_note_in_place_of_each_plot_of_the_npu(tmp_path):
    result = estimate(tmp_path, (1, 40, 4, 3), lambda graph, x: conv(graph, x, 4, 5, stride=(9, 1), name="wide"))
    for kind in ("roofline", "sram"):
        figure = getattr(plots, f"plot_{kind}")(result)
        assert (figure.axes, "NPU" in figure.texts[-1].get_text()) == ([], True)
    assert [text.get_text() for text in plots.plot_timeline(result, layer="wide").axes[0].texts] == [
        "wide (conv_2d, on CPU)"
    ]
    untimed = replace(result, ops=[op._replace(cpu_seconds=None) for op in result.ops])
    for plot in (plots.plot_timeline, plots.plot_layers):
        assert "nothing on the CPU is timed" in plot(untimed).texts[-1].get_text()


@pytest.mark.parametrize("red_weight", [0.11, 0.29], ids=["protanopia", "deuteranopia"])
def test_causes_stay_apart_without_red_and_green(red_weight):
    """Such an eye sees one mix of the linear red and green, and the blue."""
    linear = np.array([to_rgb(colour) for colour in CAUSE_COLOURS.values()]) ** 2.2
    seen = (linear @ [[red_weight, 0], [1 - red_weight, 0], [0, 1]]) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.1
