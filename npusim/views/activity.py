"""How busy the units and ports are between given cycles. The plots and the trace's counters both draw this."""

import numpy as np

from npudriver.npus import NPUS
from npusim.boards.system import PORTS
from npusim.hw.timeline import amount_by
from npusim.results.data import ResultData
from npusim.views import traffic
from npusim.views.memories import cap_period, port_cap, port_speed

PORT_TITLES = {"sram": "SRAM port", "ext": "External port"}


def rate(records: np.ndarray, amounts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The amount a cycle between each pair of edges, with each record's spread evenly from its start to its end."""
    if not len(records):
        return np.zeros(len(edges) - 1)
    starts = np.minimum(records["start"], records["end"] - 1)
    return (np.diff(amount_by(edges, starts, records["end"], amounts)) / np.diff(edges)).clip(min=0)


def unit_busy(result: ResultData, unit: str, edges: np.ndarray) -> np.ndarray:
    """The share of the time in which a unit works."""
    slices = result._slices[unit]
    return rate(slices, slices["busy"], edges)


def unit_held(result: ResultData, unit: str, edges: np.ndarray) -> np.ndarray:
    """The share of the time in which a unit has work, and either does it or is stalled."""
    slices = result._slices[unit]
    return rate(slices, slices["end"] - slices["start"], edges)


def mac_utilisation(result: ResultData, edges: np.ndarray) -> np.ndarray:
    """Useful multiplications, as a share of those that the array could do."""
    slices = result._slices["mac"]
    macs = np.array([op.macs for op in result.ops], float)
    busy = np.bincount(slices["step"], slices["busy"], len(macs))
    amounts = slices["busy"] * (macs / busy.clip(min=1))[slices["step"]]
    return rate(slices, amounts, edges) / result._array_macs


def mac_peak(result: ResultData) -> float:
    """The most MACs in a cycle. A U85 skips half of those of 2:4 sparse weights, so it gets through twice as many."""
    slices = result._slices["mac"]
    busy = np.bincount(slices["step"], slices["busy"], len(result.ops))
    beats_dense = np.array([op.macs for op in result.ops]) > busy * result._array_macs
    is_sparse = NPUS[result.npu].is_u85 and (beats_dense & (busy > 0)).any()
    return result._array_macs * (2 if is_sparse else 1)


def bus_utilisation(result: ResultData, port: str, is_write: bool, edges: np.ndarray) -> np.ndarray:
    """Data beats in one direction, as a share of one a cycle on each port of the kind."""
    records, ports = _records(result, port, is_write), NPUS[result.npu].ports(port)
    if not len(records):
        return np.zeros(len(edges) - 1)
    return _shares(traffic.beats_by(records, ports * port_speed(result, port), edges), edges, ports)


def port_utilisation(result: ResultData, port: str, is_write: bool, edges: np.ndarray) -> np.ndarray:
    """The same, to be held against `port_cap`. If that is a cap for each period, this is the mean of each period."""
    records, ports = _records(result, port, is_write), NPUS[result.npu].ports(port)
    period = cap_period(result, port)
    if not (period and len(records)):
        return bus_utilisation(result, port, is_write, edges)
    totals = traffic.period_beats_by(result, records, ports * port_cap(result, port), period, edges)
    return _shares(totals, edges, ports)


def _records(result: ResultData, port: str, is_write: bool) -> np.ndarray:
    records = result._traffic
    return records[(records["port"] == PORTS.index(port)) & (records["is_write"] == is_write)]


def _shares(totals: np.ndarray, edges: np.ndarray, ports: int) -> np.ndarray:
    return np.diff(totals).clip(min=0) / np.diff(edges) / ports  # rounding can leave a hair below zero
