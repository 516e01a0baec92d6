"""Runs each page's examples in order, in a folder that holds the demo's model, and keeps the generated pages fresh.

`sh` and `python` blocks are run. A command must exit with 0, unless its line ends as in `# exits with 1`. A block with
a `title="NAME"` is saved as that file. The lines of a `text` block that follows an example must be in what it printed,
and `...` stands for anything. Commands for a checkout, which CI runs itself, are only checked to exist.
A page whose Python imports PyTorch or ExecuTorch is run by `make test-executorch`, and is skipped without them.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import npusim
from docs.generate import generated_pages
from npusim.cli import main
from npusim.cpu.executorch.kernels import runtime_is_installed
from npusim.debug.verification import tosa_reference
from tests.compiler.exports import write_export
from tests.firmware.building import make_example
from tests.missing import give_up
from tests.tosa_graph import TosaGraph

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
FOR_A_CHECKOUT = re.compile(r"(?:\w+=\S+ )*(make|pip|pytest|dask|python (?:benchmarks|rtl_tb)/\S+) ?(.*)")
NEEDS_EXECUTORCH = re.compile(r"^(import|from) (torch|executorch)", re.MULTILINE)

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def needs_a_process(command):
    unquoted = re.sub(r"'.*?'|\".*?\"|#.*", "", command)
    logs = "--log-level" in unquoted  # pytest would take the messages
    return not command.startswith("npusim ") or re.search(r"[|>$*]", unquoted) or logs


def status_of(command):
    if not needs_a_process(command):
        return main(shlex.split(command, comments=True)[1:])  # much quicker than a process
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    folder = ROOT if command.startswith("python -m rtl_tb") else None  # it is a tool of the checkout
    return subprocess.run(command, shell=True, cwd=folder, env={**os.environ, "PATH": path}).returncode


def promised_status(command):
    promise = re.search(r"# exits with (\d+)$", command)
    return int(promise[1]) if promise else 0


def check_exists(program, arguments):
    words = shlex.split(arguments, comments=True)
    if program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
    elif program == "pytest":
        assert all((ROOT / word).exists() for word in words if "/" in word)
    elif program.startswith("python"):
        source = (ROOT / program.split()[1]).read_text()
        assert all(f'"{word}"' in source for word in words if word.startswith("--"))


def squeezed(text):
    return " ".join(text.split())


def run_commands(text):
    for command in text.replace("\\\n", "").splitlines():
        if match := FOR_A_CHECKOUT.fullmatch(command):
            check_exists(*match.groups())
            if command.startswith("make demo"):
                assert main(["demo"]) == 0
        elif command:
            assert status_of(command) == promised_status(command), command


def write_tosa_model(path):
    try:
        tosa_reference.executable()
    except npusim.Error as error:
        give_up(str(error))
    graph, shape = TosaGraph(), (1, 4, 5, 6)
    operands = [graph.input(name, shape, "int32") for name in "ab"]
    path.write_bytes(graph.model(graph.operator("ADD", operands, "sum", shape, "int32")))


@pages
@pytest.mark.slow
def test_the_examples_run_and_print_what_is_shown(page, demo_model, tmp_path, monkeypatch, capfd):
    if NEEDS_EXECUTORCH.search(page.read_text()) and not runtime_is_installed():
        pytest.skip("it needs ExecuTorch")
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    shutil.copy(demo_model, "build/demo.tflite")
    if page.name == "run-tosa.md":
        write_tosa_model(Path("model.tosa"))
    if page.name == "name-and-verify-executorch.md":
        write_export(tmp_path)
    if "make firmware" in page.read_text():
        make_example(demo_model, "u55-128", tmp_path / "build/firmware")

    printed, names = None, {}
    for language, title, text in BLOCK.findall(page.read_text()):
        assert title or language in ("sh", "python", "text", "json"), f"nothing tests a {language} block"
        if title:
            Path(title).write_text(text)
        elif language == "python":
            capfd.readouterr()
            exec(compile(text, page.name, "exec"), names)
            printed = capfd.readouterr().out
        elif language == "sh":
            capfd.readouterr()
            run_commands(text)
            printed = "".join(capfd.readouterr())
        elif language == "text" and printed:
            for line in text.splitlines():
                assert all(squeezed(part) in squeezed(printed) for part in line.split("...")), f"{line}\n\n{printed}"
            printed = None


@pages
def test_the_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pages
def test_the_source_files_that_are_named_exist(page):
    named = re.findall(r"`((?:npusim|driver|tests|rtl_tb|docs|benchmarks|conformance)/[\w./]*)`", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_manuals_timeline_is_the_demos():
    """The site can show only what lies in docs/, so it has a copy."""
    copy, original = ROOT / "docs/how-to/timeline.png", ROOT / "traces/examples/demo.png"
    assert copy.read_bytes() == original.read_bytes(), "`make examples` renews both"


def test_the_generated_pages_are_fresh():
    for path, text in generated_pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run `make reference`, and commit it"
