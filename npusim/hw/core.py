"""Joins the units of `diagram`, runs one stream on them, and gathers the record of the run."""

from importlib import import_module

import numpy as np

from npudriver.errors import Fault
from npusim.boards.system import System
from npusim.hw import pmu
from npusim.hw.causes import charge_cycles
from npusim.hw.diagram import INPUT_FETCH, SEQUENCER, UNITS, Unit
from npusim.hw.engine.clock import Process
from npusim.hw.engine.critical_path import walk_back
from npusim.hw.engine.progress import Wait
from npusim.hw.memory.routing import Routing
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.timeline import Interval, Timeline
from npusim.hw.units.input_fetch import input_slices
from npusim.hw.units.signals import Signals
from npusim.support.collector import collector_paused


@collector_paused()
def simulate(schedule: Schedule, system: System, routing: Routing) -> Timeline:
    npu = Signals(schedule, system, routing)
    _run(npu)
    traffic = npu.bus.traffic
    slices = _slices(npu, traffic)
    critical_path = walk_back(npu.clock.last_delay)
    npu.clock.last_delay = None  # the clock is in a cycle, so its history would have to wait for the collector
    return Timeline(
        steps=schedule.steps,
        cycles=npu.clock.cycle,
        counters=pmu.counters(npu, slices, traffic),
        intervals=_intervals(npu),
        causes=charge_cycles(critical_path, schedule, system, traffic, npu.bus.memory_use),
        slices=slices,
        traffic=traffic,
        passed=npu.passed,
    )


def _run(npu: Signals) -> None:
    """Starts every unit, and lets time pass until the sequencer has come to the end of the stream."""
    processes = {unit: npu.clock.process(_generator_of(unit, npu)) for unit in UNITS}
    stopped = processes[SEQUENCER]
    npu.bus.run_until(stopped)
    if not stopped.processed:
        targets = {unit: process.target for unit, process in processes.items()}
        waits = "; ".join(f"{unit.called} waits for {at.what}" for unit, at in targets.items() if isinstance(at, Wait))
        raise Fault(f"deadlock at cycle {npu.clock.cycle:,}: {waits}")


def _generator_of(unit: Unit, npu: Signals) -> Process:
    """The diagram only names it, because the views read the diagram and must not load SimPy and LLVM for that."""
    module = import_module(f"npusim.hw.units.{unit.process}")
    return getattr(module, unit.process)(npu)


def _slices(npu: Signals, traffic: np.ndarray) -> dict[str, np.ndarray]:
    by_unit = {unit: npu.slices_of(unit) for unit in UNITS}
    by_unit[INPUT_FETCH] = input_slices(traffic)
    return {unit.lane.name: slices for unit, slices in by_unit.items() if unit.lane}


def _intervals(npu: Signals) -> dict[int, Interval]:
    intervals = {step: Interval(start, npu.ends[step]) for step, start in npu.starts.items()}
    for task in npu.schedule.kernels:
        for member in task.members:  # a chain works as one operation
            intervals[member] = intervals[task.step]
    return intervals
