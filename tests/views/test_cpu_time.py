"""The CPU's and the host's time in each view of a result that was made by hand."""

import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from npusim import Error, Result, Simulator
from npusim.views import plots
from npusim.views.layer_list import layer_table
from npusim.views.memories import bytes_elsewhere, bytes_in_sram, port_cap
from npusim.views.plots.occupancy import tenancies
from tests import handmade
from tests.handmade import ODD_NAME, US

MIXED = handmade.mixed()


def rows_of(text):
    return [line.split() for line in text.splitlines()]


def test_the_summary_ranks_both_devices_by_their_share_of_the_latency():
    assert rows_of(MIXED.summary())[-5:] == [
        [ODD_NAME, "cpu", "9.00", "us", "45.0%", "-", "CPU,", "reference"],
        ["before", "cpu", "3.00", "us", "15.0%", "-", "CPU,", "optimised"],
        ["add", "elementwi", "3.00", "us", "15.0%", "-", "output", "unit"],
        ["conv", "conv", "1.00", "us", "5.0%", "50%", "MAC"],
        ["lawless", "cpu", "untimed", "-", "-", "CPU"],
    ]


def test_the_summary_names_the_untimed_that_its_table_leaves_off():
    lawless = [handmade.on_cpu(f"op{number}", 0) for number in range(6)]
    lines = handmade.result_of([handmade.on_cpu("known", 0, 1, "reference"), *lawless]).summary(1).splitlines()
    assert "Untimed   op0, op1, op2, op3 and 2 more" in lines
    assert lines[0].startswith("Latency   at least 1.00 us")


def test_the_list_of_layers_keeps_their_order():
    assert [row[1:2] + row[3:] for row in rows_of(layer_table(MIXED))[1:]] == [
        ["before", "on", "CPU", "3.00", "us", "15.0%", "optimised"],
        ["conv", "100", "1.00", "us", "5.0%", "64.0"],
        ["lawless", "on", "CPU", "untimed", "-", "-"],
        [ODD_NAME, "on", "CPU", "9.00", "us", "45.0%", "reference"],
        ["add", "300", "3.00", "us", "15.0%", "-"],
    ]


def test_the_csv_keeps_its_released_columns_for_the_npu_alone(tmp_path):
    MIXED.write_csv(tmp_path / "layers.csv")
    header, *rows = csv.reader((tmp_path / "layers.csv").read_text().splitlines(), quoting=csv.QUOTE_NONNUMERIC)
    released = "name operator device cycles seconds share macs macs_per_cycle mac_utilisation bound"
    assert " ".join(header) == f"{released} cpu_seconds kernel latency_share"
    assert rows[1] == pytest.approx(["conv", "CONV", "NPU", 100, 1 * US, 0.25, 6400, 64, 0.5, "mac", "", "", 0.05])
    assert rows[2] == ["lawless", "CPU", "CPU", *[""] * 8, "untimed", ""]
    assert rows[3] == pytest.approx([f"'{ODD_NAME}", "CPU", "CPU", *[""] * 7, 9 * US, "reference", 0.45])


@pytest.fixture
def events(tmp_path):
    """By track."""
    MIXED.write_trace(tmp_path / "trace.json", blocks=True)
    listed = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    titles = {event["tid"]: event["args"]["name"] for event in listed if event["name"] == "thread_name"}
    found = {}
    for event in (event for event in listed if event["ph"] != "M"):
        found.setdefault(titles[event["tid"]] if "tid" in event else event["name"], []).append(event)
    return found


def test_the_trace_has_everything_at_its_real_time(events):
    def spans(track):
        return [(each["name"], each["ts"], round(each["ts"] + each.get("dur", 0), 3)) for each in events[track]]

    assert spans("CPU") == [("before", 0, 3), ("lawless", 6, 6), (ODD_NAME, 6, 15)]
    assert spans("Host") == [("driver", 3, 5), ("driver", 15, 17)]
    assert spans("Operations 1") == [("conv", 5.1, 6), ("add", 17.2, 20)]
    assert spans("Output unit") == [("add", 17.5, 20), ("block", 17.5, 20)]
    kernels = [(each["ph"], each["args"]["kernel"]) for each in events["CPU"]]
    assert kernels == [("X", "optimised"), ("i", "untimed"), ("X", "reference")]


def test_the_traces_cycles_are_still_the_npus_own(events):
    assert [each["args"]["start_cycle"] for each in events["Operations 1"] + events["Output unit"]] == [
        10,
        120,
        150,
        150,
    ]


def test_the_traces_counters_move_with_the_stream(events):
    steps = [(each["ts"], each["args"]["%"]) for each in events["MAC utilisation"]]
    assert steps == [(0, 0), (5.2, pytest.approx(100 * 6400 / (70 * 128), abs=0.1)), (5.9, 0)]


def test_a_trace_is_read_back_with_its_cycles_unmoved(tmp_path):
    MIXED.write_trace(tmp_path / "trace.json")
    assert Result.read_trace(tmp_path / "trace.json").ops == MIXED.ops


def bars(axes, lane):
    """In cycles of the NPU's clock."""
    [drawn] = (each for each in axes.collections if each.get_gid() == lane)
    return [tuple(path.get_extents().intervalx) for path in drawn.get_paths()]


def test_the_timeline_spans_the_latency():
    band, cpu, units, *_, lowest = plots.plot_timeline(MIXED).axes
    assert (lowest.get_xlim(), lowest.get_xlabel()) == ((0, 2000), "Time, \N{MICRO SIGN}s")
    assert {label.get_text(): label.get_position()[0] for label in lowest.get_xticklabels()}["15"] == 1500
    assert bars(cpu, "CPU") == [(0, 300), (600, 600), (600, 1500)]
    assert bars(cpu, "Host") == [(300, 500), (1500, 1700)]
    assert [list(line.get_xdata()) for line in cpu.lines if line.get_gid() == "untimed"] == [[600]]
    assert bars(band, None) == [(0, 300), (500, 600), (600, 1500), (1700, 2000)]
    tops, edges, floor = [patch for patch in units.patches if patch.get_gid() == "output"][-1].get_data()
    assert edges[:-1][tops > floor].min() == pytest.approx(1750, abs=4)


@pytest.mark.parametrize(
    ("zoom", "shown"),
    [
        ({"cycles": (0, 100)}, (500, 600)),
        ({"cycles": (100, 150)}, (1700, 1750)),
        ({"cycles": (50, 10**6)}, (550, 2000)),
        ({"layer": ODD_NAME}, (600 - 46, 1500 + 46)),
        ({"layer": "add"}, (1720 - 15, 2000)),
    ],
)
def test_a_zoom_finds_the_npus_cycles_or_a_layer_in_real_time(zoom, shown):
    assert plots.plot_timeline(MIXED, **zoom).axes[0].get_xlim() == shown


def test_the_npus_cycles_are_marked_where_they_come_in_time():
    [second] = plots.plot_timeline(MIXED).axes[-1].child_axes
    marks = {label.get_text(): label.get_position()[0] for label in second.get_xticklabels()}
    assert marks == {"0": 500, "100": 1700, "300": 1900}


def test_a_zoom_that_has_nothing_to_show_is_refused():
    with pytest.raises(Error, match="is untimed"):
        plots.plot_timeline(MIXED, layer="lawless")
    with pytest.raises(Error, match="runs on the CPU"):
        plots.plot_sram(MIXED, layer="before")


def test_the_bars_of_the_layers_have_the_cpus_operators():
    [axes] = plots.plot_layers(MIXED).axes
    drawn = {each.get_label(): sum(each.datavalues) for each in axes.containers}
    assert drawn == pytest.approx({"mac": 100, "output": 300, "optimised": 300, "reference": 900})
    assert list(axes.lines[0].get_ydata()) == [0, 2, 3]  # the rows that are marked as the CPU's
    assert [label.get_text() for label in axes.get_yticklabels()][::4] == ["before (cpu, on CPU)", "add (elementwise)"]
    assert [text.get_text().strip() for text in axes.texts][2:4] == ["untimed", "9.00 \N{MICRO SIGN}s (45.0%)"]


@pytest.mark.parametrize("kind", ["timeline", "layers"])
def test_a_run_without_the_npu_is_drawn_with_its_names_as_text(tmp_path, kind):
    handmade.cpu_only().write_plot(tmp_path / "plot.svg", kind)
    texts = list(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert {"before (cpu)", "conv (cpu)", f"{ODD_NAME} (cpu)", "add (cpu)", "CPU, optimised"} <= set(texts)
    assert any("latency 100 \N{MICRO SIGN}s" in text for text in texts)


def test_long_names_stay_clear_of_the_heading_without_the_npu():
    ops = [handmade.on_cpu(f"layer_with_quite_a_long_name_{number}", 0, 5, "reference") for number in range(40)]
    figure = plots.plot_timeline(handmade.result_of(ops, cpu_only=True))
    FigureCanvasAgg(figure).draw()
    highest = max(text.get_window_extent().y1 for text in figure.axes[0].texts)
    assert highest < min(text.get_window_extent().y0 for text in figure.texts)


@pytest.mark.parametrize("kind", ["roofline", "sram"])
def test_a_plot_of_the_npu_is_refused_without_one(tmp_path, kind):
    with pytest.raises(Error, match=f"the {kind} plot shows the NPU's work, and this run is on the CPU alone"):
        handmade.cpu_only().write_plot(tmp_path / "plot.svg", kind)


@pytest.mark.parametrize("kind", ["timeline", "layers", "roofline", "sram"])
def test_a_trace_of_version_1_is_drawn(tmp_path, kind):
    result = Result.read_trace(Path(__file__).parents[1] / "samples/version1/trace.json")
    result.write_plot(tmp_path / "plot.svg", kind)
    assert re.search(f"{result.cycles:,} cycles", (tmp_path / "plot.svg").read_text())


def test_a_ports_cap_is_that_of_the_memories_behind_it(demo_model, tmp_path):
    board = handmade.write_board(tmp_path)
    result = Simulator(demo_model, board=board).estimate()
    # The RAM gives 8 bytes in every second cycle. The ROM takes 64 + 16 cycles over a burst of 64 bytes.
    assert [port_cap(result, port) for port in ("sram", "ext")] == pytest.approx([4 / 8, 0.8 / 8])
    sram, ext, _ = plots.plot_roofline(result).axes
    assert [axes.lines[0].get_xydata()[1][0] for axes in (sram, ext)] == pytest.approx([128 / 4, 128 / 0.8])
    assert ext.get_title("left").startswith("External port, to rom")
    assert port_cap(Simulator(demo_model, board=board, weights="psram").estimate(), "ext") == pytest.approx(0.5 / 8)


def test_an_arena_off_the_chip_is_not_in_sram_though_a_u55_reaches_it_through_that_port(demo_model, tmp_path):
    result = Simulator(demo_model, board=handmade.write_board(tmp_path), arena="psram").estimate()
    weights, arena, fast = result.placement
    assert (arena.port, fast.size) == ("sram", 0)
    assert (bytes_in_sram(result), bytes_elsewhere(result), tenancies(result)) == (0, weights.size + arena.size, [])
