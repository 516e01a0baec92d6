"""How busy the units and ports are between given cycles. The plots and the trace's counters both draw this."""

import numpy as np

from npudriver.npus import NPUS
from npusim.boards.system import PORTS
from npusim.hw.timeline import amount_by
from npusim.results.data import ResultData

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


def port_utilisation(result: ResultData, port: str, is_write: bool, edges: np.ndarray) -> np.ndarray:
    """Data beats in one direction, as a share of one a cycle on each port of the kind."""
    traffic = result._traffic
    records = traffic[(traffic["port"] == PORTS.index(port)) & (traffic["is_write"] == is_write)]
    return rate(records, records["beats"], edges) / NPUS[result.npu].ports(port)
