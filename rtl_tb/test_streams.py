"""Whole streams on the whole core. `make rtl-cycles` shows the table that test_cycles writes."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.missing import give_up

_PAGE = Path(__file__).parents[1] / "docs" / "explanation" / "rtl.md"
_HEADER = "| Network | sram latency | ext latency | Data beats | RTL cycles | Model cycles | Model's error |\n"


@pytest.fixture(autouse=True)
def _tflite_micro():
    if not find_spec("tflite_micro"):
        give_up("TFLite Micro is not installed: it has no wheel for some platforms")


@pytest.fixture(scope="module")
def table(tmp_path_factory, request):
    path = tmp_path_factory.mktemp("cycles") / "table.md"
    path.write_text(_HEADER + "|---" * (_HEADER.count("|") - 1) + "|\n")
    yield path
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print("\n" + path.read_text())


@pytest.mark.parametrize("network", ["classifier", "windows", "cascade", "hello_world"])
def test_cycles(bench, network, table, request):
    if network == "hello_world":
        request.getfixturevalue("data")
    bench("npu_top", "streams", tests="values_and_cycles", env={"NETWORK": network, "CYCLE_TABLE": table})
    shown, measured = (re.findall(rf"\| {network} \|.*", file.read_text()) for file in (_PAGE, table))
    assert shown == measured, f"{_PAGE.name} is out of date: copy the table from `make rtl-cycles`"


def test_back_pressure(bench):
    bench("npu_top", "streams", tests="back_pressure")


def test_faults_and_resets(bench):
    bench("npu_top", "streams", tests=r"\.fault")
