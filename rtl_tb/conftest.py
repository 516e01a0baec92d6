"""Runs cocotb benches. SIM picks the simulator, SEED the stimulus, and WAVES=1 keeps waveforms in build/waves."""

import fcntl
import os
import re
import subprocess
import sys
from functools import cache
from xml.etree import ElementTree

import pytest
from cocotb_tools.runner import get_runner

from rtl_tb.support import tools
from rtl_tb.support.compare import SEED
from tests.conftest import _private_vela_cache, data, warm_vela  # noqa: F401 (fixtures)
from tests.missing import give_up

_PROGRAMS = {"icarus": "iverilog", "verilator": "verilator"}
_OLDEST_VERILATOR = "5.036"  # that cocotb 2 works with


@pytest.fixture(scope="session")
def simulator():
    name = os.environ.get("SIM") or "icarus"
    if name not in _PROGRAMS:
        pytest.exit(f"SIM must be icarus or verilator, not {name!r}", pytest.ExitCode.USAGE_ERROR)
    tools.require(_PROGRAMS[name])
    if name == "verilator":
        version = subprocess.check_output(["verilator", "--version"], text=True).split()[1]
        if float(version) < float(_OLDEST_VERILATOR):
            give_up(
                f"cocotb needs Verilator {_OLDEST_VERILATOR} or later, and this is {version}. "
                "Run: conda install -c conda-forge verilator"
            )
    return name


@pytest.fixture(scope="session")
def built(simulator, tmp_path_factory):
    """Gives a runner for a module. Tests and workers share each build: Verilator takes a minute over the whole core."""
    own = tmp_path_factory.getbasetemp()
    shared_by_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    @cache
    def build(toplevel, waves, **parameters):
        settings = [f"{name}-{value}" for name, value in parameters.items()]
        folder = waves or shared_by_workers / "rtl" / "-".join([toplevel, *settings])
        folder.mkdir(parents=True, exist_ok=True)
        runner = get_runner(simulator)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a worker that comes second finds the build up to date
            runner.build(
                sources=tools.sources(toplevel),
                hdl_toplevel=toplevel,
                parameters=parameters,
                build_dir=folder,
                always=bool(waves),
                timescale=("1ns", "1ns"),
            )
        return runner

    return build


@pytest.fixture
def bench(built, request, tmp_path, monkeypatch):
    """Builds `toplevel`, and runs the cocotb tests of benches/`module`.py whose names match the pattern `tests`."""
    # Verilator's build calls python3 with this interpreter's PYTHONPATH, which conda's own Python cannot use.
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    # Left to itself, cocotb recompiles every library that a bench imports, to explain assertions that never fail.
    monkeypatch.setenv("COCOTB_REWRITE_ASSERTION_FILES", "rtl_tb/*/*.py")

    def run(toplevel, module, parameters=None, tests=None, env=None):
        __tracebackhide__ = True
        waves = None
        if os.environ.get("WAVES") == "1":  # Icarus writes them beside its build
            name = re.sub(r"\W+", "_", f"{request.path.stem}_{request.node.name}").strip("_")
            waves = tools.ROOT.parent / "build" / "waves" / name
        runner, folder = built(toplevel, waves, **parameters or {}), waves or tmp_path
        results = folder / "results.xml"
        results.unlink(missing_ok=True)
        try:
            runner.test(
                test_module=f"rtl_tb.benches.{module}",
                hdl_toplevel=toplevel,
                test_dir=folder,
                test_filter=tests,
                seed=SEED,
                results_xml=str(results),
                extra_env={name: str(value) for name, value in (env or {}).items()},
            )
        except SystemExit:  # how cocotb's runner says that a test failed
            pytest.fail(_failures(results) or f"the simulator stopped early (SEED={SEED})", pytrace=False)
        assert ElementTree.parse(results).find(".//testcase") is not None, f"no test of {module} ran"

    return run


def _failures(results):
    """Each with the seed, which a bench's own assertions therefore need not name."""
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    lines = [f"{case.get('name')}: {failure.get('message')}" for case in cases for failure in case.iter("failure")]
    return "\n".join(line if "SEED=" in line else re.sub("(?m)$", f" (SEED={SEED})", line, count=1) for line in lines)
