"""Each unit is declared once, and the views take its lane and its causes from there."""

import json
import pkgutil
import subprocess
import sys
from pathlib import Path

from npusim import Result
from npusim.hw import units
from npusim.hw.diagram import CAUSES, UNITS

SAMPLE = Path(__file__).parent.parent / "samples" / "version1" / "trace.json"


def test_every_file_of_a_unit_is_declared():
    files = {module.name for module in pkgutil.iter_modules(units.__path__)} - {"signals"}
    assert sorted(unit.process for unit in UNITS) == sorted(files)


def test_no_two_units_share_the_name_of_a_lane_or_a_cause():
    lanes = [unit.lane.name for unit in UNITS if unit.lane]
    causes = [cause for unit in UNITS for cause in unit.causes]
    assert len(set(lanes)) == len(lanes)
    assert len(set(causes)) == len(causes)
    assert [CAUSES[cause.name] for cause in causes] == causes


def test_causes_keep_the_order_that_stored_traces_have():
    stored = list(json.loads(SAMPLE.read_text())["otherData"]["npusim"]["causes"])
    assert [name for name in CAUSES if name in stored] == stored


def test_a_trace_from_before_a_unit_was_added_is_drawn_without_its_lane(tmp_path):
    trace = json.loads(SAMPLE.read_text())
    del trace["otherData"]["npusim"]["slices"]["dma"]
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    Result.read_trace(tmp_path / "trace.json").write_plot(tmp_path / "timeline.svg", "timeline")
    drawn = (tmp_path / "timeline.svg").read_text()
    assert "MAC array" in drawn
    assert "DMA engine" not in drawn


def test_the_diagram_can_be_read_without_loading_the_simulation():
    program = "import sys, npusim.hw.diagram; print(sorted({'numba', 'simpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
