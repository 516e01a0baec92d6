import hashlib
import html
import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from npusim import Simulator, advise, write_report
from npusim.boards.settings import with_overrides
from npusim.boards.system_files import load_system
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv
from npusim.views import page
from tests import handmade
from tests.models import whole


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    """They take most of a report's time, and the tests in a browser have them."""
    monkeypatch.setattr(page, "_PLOTS", {})


def texts(pattern):
    return [html.unescape(text) for text in re.findall(pattern, Path("r.html").read_text("utf-8"), re.DOTALL)]


class Change(NamedTuple):
    effect: str
    cycles: str
    options: str


def changes_with_options():
    """Those that were tried alone."""
    [advice] = texts(r'<section id="advice">(.*?)</section>')
    alone = re.sub(r'(?s)<div id="plan">.*?(?=<h3>(Operators|Leaving|Shapes|Memory))', "", advice)
    pattern = r'(?s)<b>(.*?)</b>.*?class="cycles">(.*?)<.*?<code class="options">(.*?)<'
    items = (item.partition("\n</div>")[0] for item in alone.split('class="advice change')[1:])
    return [Change(*found.groups()) for item in items if (found := re.search(pattern, item))]


def repeated(npusim, more=""):
    [command] = texts(r'<pre id="command">(.*?)</pre>')
    program, *words = shlex.split(f"{command} {more}")
    ran = npusim(*words, "--json")
    assert (program, ran.status) == ("npusim", 0)
    return json.loads(ran.out)


def small_model(path):
    graph = Graph()
    x = graph.input((1, 24, 24, 8), "int8", Quantization(1 / 128), "image", rms=0.58)
    Path(path).write_bytes(graph.to_bytes([conv(graph, conv(graph, x, 64), 16)]))
    return path


@pytest.mark.parametrize(
    ("options", "among"),
    [
        ("--optimise Size --set ext.read_latency=200", "--vela=--optimise=Performance"),
        ("--npu u85-128 --system corstone-fpga --set npu.mac_rate=2", "--npu ethos-u85-256"),
        ("--retune --npu u55-256 --arena-cache-size 16KiB --set sram.max_reads=1", "--vela=--arena-cache-size=32768"),
    ],
)
@pytest.mark.slow
def test_each_piece_of_advice_is_what_a_plain_run_gives(npusim, options, among):
    base = json.loads(npusim("run", small_model("m.tflite"), *options.split(), "--report", "r.html", "--json").out)
    assert repeated(npusim) == base
    found = changes_with_options()
    assert among in texts(r'<code class="options">(.*?)<')
    assert len(found) >= 5
    for change in found:
        run = repeated(npusim, change.options)
        assert (change.cycles, change.effect) == (f"{run['cycles']:,}", f"{run['latency'] / base['latency'] - 1:+z.1%}")


def test_the_command_repeats_a_run_of_a_compiled_file_with_an_awkward_name(npusim, demo_model):
    npusim("compile", demo_model, "-o", "it's $HERE")
    Path("my board.toml").write_text("[ext]\nread_latency = 99")
    options = ("--system", "my board.toml", "--source", demo_model, "--seed", 3)
    base = json.loads(npusim("run", "it's $HERE", *options, "--report", "r.html", "--json").out)
    assert repeated(npusim) == base
    assert {change.split()[0] for change in texts(r'<code class="options">(.*?)<')} == {"--set"}


def test_the_command_and_the_advice_follow_the_branch_that_was_timed(npusim):
    Path("m.tflite").write_bytes(whole.choice())
    np.save("no.npy", np.float32([-1]))
    np.save("x.npy", Simulator("m.tflite").random_inputs()[1])
    totals = []
    for options in (["--timing-only"], ["--input", "no.npy", "--input", "x.npy"]):
        base = json.loads(npusim("run", "m.tflite", *options, "--report", "r.html", "--json").out)
        assert repeated(npusim) == base
        change = changes_with_options()[0]
        assert f"{repeated(npusim, change.options)['cycles']:,}" == change.cycles
        totals.append(base["cycles"])
    assert totals[0] < totals[1]


def test_a_system_from_python_is_repeated_from_the_page(npusim, demo_model):
    system = with_overrides(load_system("corstone-fpga", Simulator(demo_model).program.npu), {"ext.max_reads": 5})
    simulator = Simulator(demo_model, system=system, overrides={"ext.read_latency": 900, "ext.bandwidth_cap": 9})
    write_report(simulator, "r.html")
    Path("system.toml").write_text(*texts(r'<pre id="system">(.*?)</pre>'))
    assert repeated(npusim)["cycles"] == simulator.estimate().cycles
    assert hashlib.sha256(demo_model.read_bytes()).hexdigest() in texts(r"<code>(\w{64})<")


def test_a_change_that_is_refused_is_left_out(npusim, demo_model, caplog):
    npusim("compile", demo_model, "-o", "out")
    tried = [advice.options[1] for advice in advise(Simulator("out", overrides={"ext.max_reads": 10_000_000}))]
    assert "ext.read_latency=32" in tried
    assert not any(change.startswith("ext.max_reads") for change in tried)
    assert "leaves out --set ext.max_reads=20000000" in caplog.text


def test_a_model_with_nothing_on_the_npu_has_a_page(npusim):
    graph = Graph()
    x = graph.input((1, 40, 4, 3), "int8", Quantization(1 / 128), "image", rms=0.58)
    Path("m.tflite").write_bytes(graph.to_bytes([conv(graph, x, 4, 5, stride=(9, 1))]))
    assert npusim("run", "m.tflite", "--report", "r.html").status == 0
    assert texts(r"1 operator on the CPU</span>")


def test_a_run_over_its_budget_fails_and_still_writes_the_page(npusim, demo_model):
    npusim("compile", demo_model, "-o", "out")
    cycles = Simulator("out").estimate().cycles
    assert npusim("run", "out", "--timing-only", "--max-cycles", cycles).status == 0
    assert npusim("run", "out", "--timing-only", "--max-cycles", cycles - 1, "--report", "r.html").status == 1
    assert f"{cycles:,}" in texts(r"<b>([\d,]+)</b>")


def test_the_first_screen_has_the_gates_and_a_way_to_meet_the_limit(npusim, demo_model):
    ran = npusim("run", demo_model, "--limit", "20 KiB", "--max-cpu-operators", 0, "--report", "r.html")
    [header] = texts(r"<header>(.*?)</header>")
    assert (ran.status, re.findall(r"<strong>(Passed|Failed):", header)) == (1, ["Failed", "Passed"])
    [command] = texts(r'<pre id="command">(.*?)</pre>')
    assert npusim(*shlex.split(command)[1:]).err == ran.err
    [options] = re.findall(r'<code class="options">(.*?)<', header)
    assert npusim("run", demo_model, "--limit", "20 KiB", *shlex.split(options)).status == 0


def test_the_page_leads_with_the_latency_and_says_what_does_not_fit(npusim, demo_model):
    board = handmade.write_board(Path(), handmade.BOARD.replace("50us", "100ms"), "<b>.toml")
    ran = npusim(
        "run", demo_model, "--board", board, "--arena", "tiny", "--delegate", 0, "--report", "r.html", "--json"
    )
    run = json.loads(ran.out)
    low, high = (1e3 * seconds for seconds in run["latency_range"])
    assert texts(r"<div><b>(.*?)</span>")[0] == (
        f'{1e3 * run["latency"]:.0f} ms</b><span class="faint">latency, {low:.1f} to {high:.0f} ms'
    )
    assert (ran.status, texts(r"does not fit:</strong> (.*?)\.</p>")) == (1, run["overflows"])
    assert "<b>" not in Path("r.html").read_text().partition('<div class="figures">')[0]
