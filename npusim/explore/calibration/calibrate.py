"""Fits a memory system to what was measured on a board."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from npudriver import files
from npudriver.errors import Error, choose
from npudriver.isa.pmu import pmu_of
from npudriver.isa.registers import BURST_BYTES
from npusim.boards.settings import with_overrides
from npusim.boards.system import PORTS, System
from npusim.explore.calibration.least_squares import Fit, Point, Unknown
from npusim.explore.calibration.measurements import CYCLES, Table
from npusim.hw.pmu_events import NEVER_IN_A_RUN
from npusim.result import Result
from npusim.simulator import Simulator, deployment_of

FORMAT_VERSION = 1
_LATENCIES, _LIMITS = ("read_latency", "write_latency", "path_latency"), ("max_reads", "max_writes")
_FITTABLE = [f"{kind}.{name}" for kind in PORTS for name in (*_LATENCIES, *_LIMITS, "bandwidth_cap", "max_burst")]
_USUAL = ("read_latency", "write_latency", "max_reads", "bandwidth_cap")
_LONGEST_LATENCY = {"sram": 256, "ext": 4096}
_LATENCY_OFFSET = 16
_MOST_OUTSTANDING = 64
_FEWEST_TRANSFERS = 100  # one more or less in a smaller count says little


class Measurement(NamedTuple):
    file: str
    quantity: str  # 'cycles' or a PMU event
    measured: float
    before: int
    after: int
    error_before: float
    error_after: float


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` returns."""

    npu: str
    start: System
    system: System
    """The fitted `System`."""
    fitted: tuple[str, ...]
    unfixed: Mapping[str, str]
    """The fitted settings that the measurements leave uncertain, each with the reason."""
    measurements: Sequence[Measurement]
    assumptions: tuple[str, ...]

    @property
    def error_before(self) -> float:
        """The mean size of the errors on the starting system, as a fraction."""
        return float(np.mean([abs(each.error_before) for each in self.measurements]))

    @property
    def error_after(self) -> float:
        """The same on the fitted system."""
        return float(np.mean([abs(each.error_after) for each in self.measurements]))

    def write(self, path: files.PathLike) -> None:
        """Writes the fitted system as a TOML file."""
        comments = [f"Fitted for {self.npu}. Mean error on the measurements given: {self.error_after:.1%}."]
        comments += [f"The measurements do not fix {key}: {reason}." for key, reason in self.unfixed.items()]
        files.write_text(path, "".join(f"# {comment}\n" for comment in comments) + self.system.to_toml())

    def to_dict(self) -> dict[str, Any]:
        """Returns the report as `npusim calibrate --json` prints it."""
        before, after = self.start.settings(), self.system.settings()
        return {
            "version": FORMAT_VERSION,
            "npu": self.npu,
            "system": {"name": self.system.name, **after},
            "error_before": self.error_before,
            "error_after": self.error_after,
            "fitted": {key: {"before": before[key], "after": after[key]} for key in self.fitted},
            "unfixed": dict(self.unfixed),
            "measurements": [each._asdict() for each in self.measurements],
            "assumptions": list(self.assumptions),
        }


def calibrate(
    measurements: files.PathLike,
    fit: Sequence[str] = (),
    *,
    on_trial: Callable[[float], object] | None = None,
    **options: Any,
) -> Calibration:
    """Fits a memory system to a CSV file of measurements, and returns a `Calibration`.

    `fit` names the settings to fit, in place of the usual ones. `options` are `Simulator`'s. The search starts from
    their `system` and `overrides`, and holds a setting in `overrides` unless `fit` names it. `on_trial` is called with
    the mean error of each system that is tried.
    """
    keys = [choose(key, _FITTABLE, "setting to fit") for key in ([fit] if isinstance(fit, str) else fit)]
    table = Table(measurements)
    simulators, firsts = zip(*_first_runs(table, options), strict=True)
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
        if on_trial:
            on_trial(float(np.abs(found).mean()))
        return np.sign(found) * np.log1p(np.abs(found))  # so that a start which is far too slow does not dominate

    search = Fit([_unknown(key, start) for key in keys], errors)
    best = search.solve()
    system = replace(system_at(best), name=table.path.stem, notes=(), assumed=())
    counts = simulated(start), simulated(system)
    columns = (measured, *counts, *((each - measured) / scales for each in counts))
    rows = [Measurement(*label, *(column[n].item() for column in columns)) for n, label in enumerate(labels)]
    notes = [note for run in firsts for note in run.assumptions]
    notes += [f"these columns are not used: {', '.join(ignored)}"] * bool(ignored)
    notes += [
        f"line {row.line} has no measurement" for row, named in zip(table.rows, figures, strict=True) if not named
    ]
    return Calibration(npu.name, start, system, tuple(keys), search.unfixed(best), rows, tuple(dict.fromkeys(notes)))


def _first_runs(table: Table, options: Mapping[str, Any]) -> list[tuple[Simulator, Result]]:
    runs: list[tuple[Simulator, Result]] = []
    for row in table.rows:
        own: dict[str, Any] = {name: row.cells[name] for name in ("npu", "memory_mode") if name in row.cells}
        try:
            simulator = Simulator(table.file_of(row), **{**options, **own})
            run = simulator.estimate()
            if not run.cycles:
                raise Error("no part of this file runs on the NPU")
            if runs and run.npu != runs[0][1].npu:
                raise Error(
                    f"this file is for {run.npu} and the first is for {runs[0][1].npu}, but a board has one NPU"
                )
        except Error as error:
            raise Error(f"{table.path}: line {row.line}: {error}") from None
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
