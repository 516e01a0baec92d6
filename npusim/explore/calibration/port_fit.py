"""Fits the ports of a plain system to cycles and performance counters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npudriver.errors import Error, choose
from npudriver.isa.pmu import pmu_of
from npudriver.isa.registers import BURST_BYTES
from npusim.boards.settings import with_overrides
from npusim.boards.system import PORTS, System
from npusim.explore.calibration.least_squares import Fit, Point, Unknown
from npusim.explore.calibration.measurements import CYCLES, Table
from npusim.explore.calibration.outcome import Calibration, Measurement
from npusim.explore.calibration.progress import Progress
from npusim.hw.pmu_events import NEVER_IN_A_RUN
from npusim.result import Result
from npusim.simulator import Simulator, deployment_of
from npusim.support.text import counted

_LATENCIES, _LIMITS = ("read_latency", "write_latency", "path_latency"), ("max_reads", "max_writes")
PORT_SETTINGS = [f"{kind}.{name}" for kind in PORTS for name in (*_LATENCIES, *_LIMITS, "bandwidth_cap", "max_burst")]
PORT_STEPS = 3  # of `fit_ports`, as its progress counts them
_USUAL = ("read_latency", "write_latency", "max_reads", "bandwidth_cap")
_LONGEST_LATENCY = {"sram": 256, "ext": 4096}
_LATENCY_OFFSET = 16
_MOST_OUTSTANDING = 64
_FEWEST_TRANSFERS = 100  # one more or less in a smaller count says little


def fit_ports(table: Table, fit: Sequence[str], options: Mapping[str, Any], progress: Progress) -> Calibration:
    keys = [choose(key, PORT_SETTINGS, "setting to fit") for key in fit]
    simulators, firsts = zip(*_first_runs(table, options, progress), strict=True)
    npu, start = simulators[0].program.npu, simulators[0].system
    # A board's idle cycles and RAM errors are no part of a run, so the model's zeros say nothing about them.
    comparable = [event for event in firsts[0].counters if event not in NEVER_IN_A_RUN]
    figures, ignored = table.measurements(comparable, pmu_of(npu).events)
    if not keys:
        held = {key.strip().lower() for key in deployment_of(simulators[0]).config.overrides}
        keys = [key for kind in PORTS for name in _USUAL if (key := f"{kind}.{name}") not in held]
        keys = [key for key in keys if npu.family.ext_writable or key != "ext.write_latency"]
    keys = list(dict.fromkeys(keys))
    if not keys:
        raise Error("every usual setting is held at a given value, so name the ones to fit")
    labels = [(row.cells["file"], name) for row, named in zip(table.rows, figures, strict=True) for name in named]
    measured = np.array([value for named in figures for value in named.values()])
    scales = np.array([_scale(name, row, run) for row, run in zip(figures, firsts, strict=True) for name in row])

    def system_at(point: Point) -> System:
        return with_overrides(start, dict(zip(keys, point, strict=True)))

    def simulated(system: System) -> np.ndarray:
        runs = (
            (each.with_system(system).estimate(), row) for each, row in zip(simulators, figures, strict=True) if row
        )
        return np.array([run.cycles if name == CYCLES else run.counters[name] for run, row in runs for name in row])

    def errors(point: Point) -> np.ndarray:
        found = (simulated(system_at(point)) - measured) / scales
        progress.tried(float(np.abs(found).mean()))
        return np.sign(found) * np.log1p(np.abs(found))  # so that a start which is far too slow does not dominate

    progress.next_step(f"fitting {counted(len(keys), 'setting')} to {len(measured)} measurements")
    search = Fit([_unknown(key, start) for key in keys], errors)
    best = search.solve()
    progress.next_step("finding what the measurements leave open")
    system = replace(system_at(best), name=table.path.stem, notes=(), assumed=(), accuracy=None)
    counts = simulated(start), simulated(system)
    columns = (measured, *counts, *((each - measured) / scales for each in counts))
    rows = [Measurement(*label, *(column[n].item() for column in columns)) for n, label in enumerate(labels)]
    notes = [note for run in firsts for note in run.assumptions]
    notes += [f"these columns are not used: {', '.join(ignored)}"] * bool(ignored)
    notes += [
        f"line {row.line} has no measurement" for row, named in zip(table.rows, figures, strict=True) if not named
    ]
    return Calibration(npu.name, start, system, tuple(keys), search.unfixed(best), rows, tuple(dict.fromkeys(notes)))


def _first_runs(table: Table, options: Mapping[str, Any], progress: Progress) -> list[tuple[Simulator, Result]]:
    runs: list[tuple[Simulator, Result]] = []
    progress.next_step("reading the models")
    for row in progress.through(table.rows, lambda row: f"running {row.cells.get('file', '')}"):
        with table.blaming(row):
            simulator = Simulator(table.file_of(row), **{**options, **row.options})
            run = simulator.estimate()
            if not run.cycles:
                raise Error("no part of this file runs on the NPU")
            if runs and run.npu != runs[0][1].npu:
                raise Error(
                    f"this file is for {run.npu} and the first is for {runs[0][1].npu}, but a board has one NPU"
                )
        runs.append((simulator, run))
    return runs


def _scale(name: str, row: Mapping[str, float], run: Result) -> float:
    """What an error is a fraction of. A few cycles of stall can be wrong many times over and hardly matter."""
    if "_TRANS_" in name or "_BEAT_" in name:
        return max(row[name], _FEWEST_TRANSFERS)
    return row.get(CYCLES, max(row[name], run.cycles))


def _unknown(key: str, system: System) -> Unknown:
    kind, name = key.split(".")
    port = system.port(kind)
    value = getattr(port, name)
    if name in _LATENCIES:
        return Unknown(key, value, range(max(_LONGEST_LATENCY[kind], 2 * value) + 1), _LATENCY_OFFSET)
    if name == "max_burst":
        return Unknown(key, value, sorted(BURST_BYTES))
    most = max(value, _MOST_OUTSTANDING if name in _LIMITS else port.period, 2)
    return Unknown(key, value or most, range(1, most + 1))  # 0 means no limit
