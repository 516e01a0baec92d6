import itertools

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from npusim.explore.sweeps.plots.latency import sweep_figure
from npusim.explore.sweeps.plots.pareto import pareto_figure
from npusim.views.style import rendered
from tests.explore.sweeps.rows import row_of


def figure_of(grid, models=("m",)):
    """The latency in ms is the row's number, from 1."""
    rows = [
        row_of(n / 1000, **dict(zip(("model", *grid), values, strict=True)))
        for n, values in enumerate(itertools.product(models, *grid.values()), 1)
    ]
    return sweep_figure(rows, list(grid))


def test_numbers_make_lines_along_the_longest_key():
    [axes] = figure_of({"npu": ["a", "b"], "ext.max_reads": [1, 2, 4]}).axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[1, 1], [2, 2], [4, 3]], [[1, 4], [2, 5], [4, 6]]]
    assert (axes.get_xlabel(), axes.get_xscale()) == ("ext.max_reads", "log")


def test_names_make_bars_with_a_panel_for_each_file():
    panels = figure_of({"npu": ["a", "b"]}, ("x", "y")).axes
    assert {axes.get_title(): [bar.get_width() for bar in axes.patches] for axes in panels} == {
        "x": [1, 2],
        "y": [3, 4],
    }


def test_two_long_keys_make_a_heat_map():
    axes = figure_of({"ext.max_reads": range(13), "ext.pulse_on": range(12)}).axes[0]
    assert axes.images[0].get_array()[1, 2] == pytest.approx(2 * 12 + 1 + 1)


@pytest.mark.parametrize(("count", "panels"), [(3, 2), (4, 4)])
def test_more_keys_make_panels(count, panels):
    keys = ["ext.max_reads", "ext.pulse_on", "npu.mac_rate", "sram.max_reads"][:count]
    assert len(figure_of(dict.fromkeys(keys, (1, 2))).axes) == panels


def test_a_sweep_in_which_all_failed_says_so():
    rows = [{"model": "m", "error": "why", "hypothetical": False, "untimed_operators": None}]
    for figure in (sweep_figure(rows, []), pareto_figure(rows)):
        assert b"1 of 1 points failed" in rendered(figure, "svg")


def test_the_front_shows_the_limits_and_the_answer():
    same = {"mac_count": 64, "pareto": True}
    rows = [row_of(ms / 1000, sram_bytes=kib * 1024, **same) for ms, kib in ((8, 10), (4, 20), (2, 40))]
    [axes] = pareto_figure(rows, {"latency": 0.005, "sram_bytes": 1 << 20}, {"m": rows[1]}).axes
    assert [shade.get_y() for shade in axes.patches] == [5]
    assert axes.lines[-1].get_xydata().tolist() == [[20, 4]]


def test_a_point_of_the_front_is_labelled_with_what_sets_it_apart():
    def row(ms, kib, board, reads, pareto=True):
        settings = {"board": board, "ext.max_reads": reads, "optimise": "Size" if pareto else "Performance"}
        return row_of(ms / 1000, sram_bytes=kib * 1024, mac_count=64, pareto=pareto, **settings)

    rows = [row(8, 10, "$a$", 1), row(4, 20, "b", 2), row(4, 20, "b", 4), row(9, 30, "c", 1, pareto=False)]
    figure = pareto_figure(rows, varied=["board", "ext.max_reads", "optimise"])
    labels = {text.xy: text.get_text() for text in figure.axes[0].texts}
    assert labels == {(20, 4): "b\next.max_reads=2 (+1 alike)", (10, 8): "\\$a\\$\next.max_reads=1"}
    assert b">$a$<" in rendered(figure, "svg")


def test_the_labels_of_a_crowded_front_keep_apart_and_inside():
    sizes = np.sort(np.random.default_rng(0).integers(90_000, 100_000, 40)).tolist()
    rows = [
        row_of(900 / size, sram_bytes=size, mac_count=64, pareto=True, arena_cache_size=size) for size in set(sizes)
    ]
    figure = pareto_figure(rows, varied=["arena_cache_size"])
    FigureCanvasAgg(figure).draw()
    [axes] = figure.axes
    boxes = [Text.get_window_extent(label) for label in axes.texts]  # without the line that leads to it
    assert len(boxes) >= 8 and f"no room to label {len(rows) - len(boxes)} of the {len(rows)}" in axes.get_xlabel()
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_bars_show_the_range_the_limit_and_what_does_not_fit():
    rows = [row_of(0.004, 0.001, board="a", fits=False), row_of(0.008, 0.002, board="b", untimed_operators=1)]
    [axes] = sweep_figure(rows, ["board"], most_seconds=0.007).axes
    assert [segment[:, 0].tolist() for segment in axes.collections[0].get_segments()] == [[3, 5], [6, 10]]
    assert [text.get_text() for text in axes.texts] == ["4, does not fit", "at least 8"]
    assert [line.get_xdata()[0] for line in axes.lines] == [7]
