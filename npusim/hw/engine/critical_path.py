"""Charges each cycle of a run to one step and one cause, by walking back along the delays that led to its end."""

from collections import defaultdict

import numpy as np

from npusim.boards.system import PORTS, System
from npusim.hw.engine.clock import Link
from npusim.hw.memory.bus import shares_cap
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.schedule.tasks import DmaTask, KernelTask
from npusim.hw.timeline import amount_by


def causes(last: Link | None, schedule: Schedule, system: System, traffic: np.ndarray) -> dict[int, dict[str, int]]:
    owners = _owners(schedule)
    charged: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    waits = []
    while last is not None:
        last, end, step, cause, work, pattern = last
        start = last[1] if last else 0
        if work := min(work, end - start):
            charged[owners[step]][cause] += work
        if end - start > work:
            waits.append((owners[step], pattern, start, end, end - start - work))
    steps, patterns, starts, ends, cycles = np.array(waits, np.int64).reshape(-1, 5).T
    for number, kind in enumerate(PORTS):
        for is_write in (0, 1):
            lane = (traffic["port"] == number) & (traffic["is_write"] == is_write)
            own = lane[patterns]
            if not own.any():
                continue
            # A wait is for bandwidth as far as the port was in use meanwhile, and otherwise for latency.
            load = _beats_between(traffic[lane], starts[own], ends[own]) / (ends[own] - starts[own])
            port = system.port(kind)
            if port.beats_per_cycle < 1:
                opened, closed = starts[own] // port.period * port.period, -(-ends[own] // port.period) * port.period
                allowed = (
                    (closed - opened) * port.beats_per_cycle * (1 if shares_cap(kind) else schedule.npu.ports(kind))
                )
                load = np.maximum(load, _beats_between(traffic[traffic["port"] == number], opened, closed) / allowed)
            bandwidth = np.rint(cycles[own] * np.minimum(load, 1))
            for cause, amounts in ((f"{kind}_bandwidth", bandwidth), (f"{kind}_latency", cycles[own] - bandwidth)):
                totals = np.bincount(steps[own], amounts)
                for step in np.flatnonzero(totals).tolist():
                    charged[step][cause] += int(totals[step])
    return {step: dict(charged[step]) for step in sorted(charged)}


def _owners(schedule: Schedule) -> list[int]:
    """For each step, the work that pays for it. A wait or a link of a chain belongs to the work that it leads to."""
    tasks = [order.task.step if isinstance(order.task, KernelTask | DmaTask) else None for order in schedule.orders]
    owner = next((index for index in reversed(tasks) if index is not None), len(tasks) - 1)
    return [owner := owner if index is None else index for index in reversed(tasks)][::-1]


def _beats_between(traffic: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    before, after = amount_by(np.stack([starts, ends]), traffic["start"], traffic["end"], traffic["beats"])
    return np.maximum(after - before, 0)
