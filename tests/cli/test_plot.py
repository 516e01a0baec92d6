import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "version1" / "trace.json"


def test_a_trace_gives_the_runs_own_plot_and_others_in_each_format(npusim, demo_model):
    assert npusim("run", demo_model, "--trace", "--plot", "timeline.png").status == 0
    for name, kind in (("again.PNG", "timeline"), ("layers.svg", "layers"), ("roofline.pdf", "roofline")):
        assert npusim("plot", "traces/demo.json", "-o", name, "--kind", kind).status == 0
    for name, signature in (("timeline.png", b"\x89PNG"), ("layers.svg", b"<?xml"), ("roofline.pdf", b"%PDF")):
        assert Path(name).read_bytes().startswith(signature)
    assert Path("again.PNG").read_bytes() == Path("timeline.png").read_bytes()


def test_a_trace_holds_blocks_only_on_request(npusim, demo_model):
    npusim("run", demo_model, "--timing-only", "--trace-file", "plain.json")
    npusim("run", demo_model, "--timing-only", "--trace-blocks", "--trace-file", "blocks.json")
    assert '"block","cat"' in Path("blocks.json").read_text()
    assert '"block","cat"' not in Path("plain.json").read_text()


@pytest.mark.parametrize(("typed", "shown"), [(" 1,000 - 2_000", "1,000 to 2,000"), (":500", "0 to 500")])
def test_a_range_is_taken_as_people_type_it(npusim, typed, shown):
    assert npusim("plot", SAMPLE, "-o", "p.svg", "--kind", "SRAM", "--cycles", typed).status == 0
    assert f"cycles {shown}" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cycles", "5"], "START:END"),
        (["--cycles", "9:9"], "must end after"),
        (["--cycles", "99999999:"], "outside this run"),
        (["--layer", "frist"], "Did you mean 'first'?"),
        (["--layer", "first", "--cycles", "0:9"], "not to both"),
        (["--kind", "layers", "--layer", "first"], "no time axis"),
        (["--kind", "roof-line"], "Did you mean 'roofline'?"),
        (["-o", "p.jpg"], ".png, .svg or .pdf"),
        (["-o", "trace.json"], "the trace itself"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(npusim, options, message):
    shutil.copy(SAMPLE, "trace.json")
    ran = npusim("plot", "trace.json", "-o", "p.png", *options)
    assert (ran.status, message in ran.err) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["trace.json"]


def test_a_plots_name_is_checked_before_the_run(npusim):
    ran = npusim("run", "missing.tflite", "--plot", "p.jpg")
    assert (ran.status, ".png, .svg or .pdf" in ran.err) == (2, True)


def test_writing_a_trace_does_not_import_matplotlib(tmp_path):
    code = "import sys, npusim; npusim.Result.read_trace(sys.argv[1]).write_trace('t.json'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, SAMPLE], cwd=tmp_path, text=True).split()
    assert "npusim.views.perfetto" in modules
    assert "matplotlib" not in modules
