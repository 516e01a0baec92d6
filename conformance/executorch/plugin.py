"""A plugin for pytest that chooses among ExecuTorch's tests and records how each ended. It changes none of them."""

import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pytest

_NPUS = {"300": "u55", "300-u65": "u65", "320": "u85"}
_NEEDS_FVP = re.compile(r"Did not find Corstone-(\S+) FVP")  # the reason of the mark on a test that uses one
_NPU_IN_NAME = re.compile(r"_(u55|u65|u85)")
_LONGEST_MESSAGE = 4000

_fvp_calls: list[str] = []  # by the running test


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path, help="The file of JSON lines to add to. Tests that it has are left out.")
    parser.addoption("--sample", type=int)
    parser.addoption("--sample-seed", type=int, default=0)


def pytest_configure(config: pytest.Config) -> None:
    sys.addaudithook(_note_fvp_call)
    if not hasattr(config, "workerinput"):  # with several processes, only the first writes
        config.pluginmanager.register(_Recorder(config.option.outcomes))


def _note_fvp_call(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" and str(arguments[0]).startswith("FVP_") and "--version" not in arguments[1]:
        _fvp_calls.append(arguments[0])


def _npu_of(item: pytest.Item) -> str:
    """Empty if the test is for none. Some use an FVP without the mark, and only their names tell."""
    matches = (_NEEDS_FVP.match(mark.kwargs.get("reason", "")) for mark in item.iter_markers("xfail"))
    named = _NPU_IN_NAME.search(item.name.partition("[")[0])
    return next((_NPUS[match[1]] for match in matches if match), named[1] if named else "")


def _expected_failure(item: pytest.Item) -> str:
    """Why the test is marked as failing even where there is an FVP. It is empty if it is not."""
    marks = (mark for mark in item.iter_markers("xfail") if mark.kwargs.get("condition", all(mark.args)))
    return next((mark.kwargs.get("reason") or "no reason is given" for mark in marks), "")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Those that are marked as failing come first. Then each file and NPU gives one test in turn."""
    on_fvp = [item for item in items if _npu_of(item)]
    random.Random(config.option.sample_seed).shuffle(on_fvp)
    groups = defaultdict(list)
    for item in on_fvp:
        if not _expected_failure(item):
            groups[item.path, _npu_of(item)].append(item)
    in_turn = filter(None, chain.from_iterable(zip_longest(*groups.values())))
    chosen = [*filter(_expected_failure, on_fvp), *in_turn][: config.option.sample]
    done = {outcome["test"] for outcome in outcomes_in(config.option.outcomes)}
    items[:] = [item for item in chosen if item.nodeid not in done]


def outcomes_in(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo) -> Iterator[Any]:
    report: Any = yield
    report.facts = {
        "npu": _npu_of(item),
        "marked": _expected_failure(item),
        "reached_fvp": bool(_fvp_calls),
        "error": call.excinfo.exconly()[:_LONGEST_MESSAGE] if call.excinfo else "",
    }
    _fvp_calls.clear()
    return report


class _Recorder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            crashed = {"npu": "", "marked": "", "reached_fvp": False, "error": "the test's process crashed"}
            facts = getattr(report, "facts", crashed)
            is_skipped = report.skipped and not hasattr(report, "wasxfail")
            with self._path.open("a") as lines:
                print(json.dumps({"test": report.nodeid, "skipped": is_skipped, **facts}), file=lines)
