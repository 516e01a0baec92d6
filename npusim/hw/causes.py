"""Charges each cycle of the critical path to one step and one cause.

A unit's own work already has its cause. A wait for a transfer is for bandwidth as far as the port or its
memory was in use meanwhile, and for latency otherwise.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from npusim.boards.system import PORTS, System, shares_cap
from npusim.hw.diagram import PORT_CAUSES, Cause
from npusim.hw.engine.critical_path import CriticalPath
from npusim.hw.memory.bus import MemoryUse
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.schedule.tasks import DmaTask, KernelTask
from npusim.hw.timeline import amount_by


def charge_cycles(
    path: CriticalPath, schedule: Schedule, system: System, traffic: np.ndarray, memory_use: MemoryUse
) -> dict[int, dict[str, int]]:
    """Cycles by step and by the name of the cause."""
    payers = _payers(schedule)
    charged: dict[int, Counter[str]] = defaultdict(Counter)
    for (step, name), cycles in path.work.items():
        charged[payers[step]][name] += cycles
    for cause, by_step in _split_waits(path.waits, schedule, system, traffic, memory_use):
        for step in np.flatnonzero(by_step).tolist():
            charged[payers[step]][cause.name] += int(by_step[step])
    return {step: dict(charged[step]) for step in sorted(charged)}


def _payers(schedule: Schedule) -> list[int]:
    """For each step, the step that pays for it.

    A wait or a link of a chain belongs to the work that it leads to, and what follows the last work to that.
    """
    payers: list[int] = []
    payer = len(schedule.orders) - 1  # in a stream without work
    for count, order in enumerate(schedule.orders, 1):
        if isinstance(order.task, KernelTask | DmaTask):
            payer = order.task.step
            payers += [payer] * (count - len(payers))
    return payers + [payer] * (len(schedule.orders) - len(payers))


def _split_waits(
    waits: np.ndarray, schedule: Schedule, system: System, traffic: np.ndarray, memory_use: MemoryUse
) -> Iterator[tuple[Cause, np.ndarray]]:
    """The ports' causes, each with cycles by step. A cause can come twice: for reads and for writes."""
    for kind, is_write in product(PORTS, (False, True)):
        on_port = traffic["port"] == PORTS.index(kind)
        on_side = on_port & (traffic["is_write"] == is_write)
        own = waits[on_side[waits["pattern"]]]
        if not len(own):
            continue
        load = _beats_between(traffic[on_side], own["start"], own["end"]) / (own["end"] - own["start"])
        port = system.port(kind)
        if port.beats_per_cycle < 1:  # a port that has used up its cap is in use too, though it moves nothing
            caps = 1 if shares_cap(kind) else schedule.npu.ports(kind)
            opened, closed = _whole_periods(own, port.period)
            allowed = (closed - opened) * port.beats_per_cycle * caps
            load = np.maximum(load, _beats_between(traffic[on_port], opened, closed) / allowed)
        if system.board:
            load = np.maximum(load, _memory_load(own, traffic, memory_use))
        for_bandwidth = np.rint(own["cycles"] * np.minimum(load, 1))
        for_latency = own["cycles"] - for_bandwidth
        yield PORT_CAUSES[kind].bandwidth, np.bincount(own["step"], for_bandwidth)
        yield PORT_CAUSES[kind].latency, np.bincount(own["step"], for_latency)


def _memory_load(waits: np.ndarray, traffic: np.ndarray, memory_use: MemoryUse) -> np.ndarray:
    """For each wait, the share of it in which the memory that it waited for was busy, with anyone's bursts."""
    load = np.zeros(len(waits))
    waited_for = memory_use.memory[waits["pattern"]]
    for memory in np.unique(waited_for).tolist():
        is_own, is_served = waited_for == memory, memory_use.memory == memory
        own, served = waits[is_own], traffic[is_served]
        edges = np.stack([own["start"], own["end"]])
        by_start, by_end = amount_by(edges, served["start"], served["end"], memory_use.held[is_served])
        load[is_own] = (by_end - by_start) / (own["end"] - own["start"])
    return load


def _whole_periods(waits: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """For each wait, the start of the period in which it starts and the end of the one in which it ends."""
    into_first = waits["start"] % period
    left_of_last = -waits["end"] % period
    return waits["start"] - into_first, waits["end"] + left_of_last


def _beats_between(traffic: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    by_start, by_end = amount_by(np.stack([starts, ends]), traffic["start"], traffic["end"], traffic["beats"])
    return np.maximum(by_end - by_start, 0)
