"""How fast each layer multiplies, and how much it reads for that: the points of the roofline."""

from typing import NamedTuple

import numpy as np

from npudriver.npus import NPUS
from npusim.boards.system import PORTS
from npusim.hw.timeline import CHANNELS
from npusim.results.data import ResultData
from npusim.views.memories import cap_period, port_cap
from npusim.views.traffic import cycles_in_flight


class LayerRate(NamedTuple):
    number: int  # indexes `Result.layers`
    macs_a_cycle: float
    macs_a_byte: dict[str, float]  # by each kind of port through which it reads


class _Reads(NamedTuple):
    nbytes: int
    cycles: float


def bytes_a_cycle(result: ResultData, port: str) -> float:
    """The most that the ports of a kind can keep up."""
    return result._bus_bytes * NPUS[result.npu].ports(port) * port_cap(result, port)


def layer_rates(result: ResultData) -> list[LayerRate]:
    """Of the layers that multiply, the costliest first.

    A layer's share of the critical path is not how long it takes, since its weights may arrive, and its sums be made,
    while the NPU waits for another layer. These stages overlap, so the slowest of them sets the layer's rate.
    """
    owners = np.array([op.layer for op in result.ops], int)
    slices, traffic = result._slices["mac"], result._traffic
    in_array = np.bincount(owners[slices["step"]], slices["end"] - slices["start"], len(result.layers))
    reads = traffic[(traffic["is_write"] == 0) & (traffic["channel"] != CHANNELS.index("command"))]
    reads = reads[np.argsort(owners[reads["step"]], kind="stable")]
    reads_by_layer = np.split(reads, np.searchsorted(owners[reads["step"]], np.arange(1, len(result.layers))))
    rates = []
    for number, (layer, own) in enumerate(zip(result.layers, reads_by_layer, strict=False)):
        if layer.macs and len(own):
            by_port = {PORTS[index]: own[own["port"] == index] for index in np.unique(own["port"])}
            read = {port: _reads(result, port, records) for port, records in by_port.items()}
            cycles = max(layer.cycles, in_array[number], *(each.cycles for each in read.values()))
            intensities = {port: layer.macs / each.nbytes for port, each in read.items()}
            rates.append(LayerRate(number, layer.macs / cycles, intensities))
    return sorted(rates, key=lambda rate: -result.layers[rate.number].cycles)


def _reads(result: ResultData, port: str, records: np.ndarray) -> _Reads:
    nbytes, cycles = int(records["beats"].sum()) * result._bus_bytes, cycles_in_flight(records)
    if not cap_period(result, port):
        return _Reads(nbytes, cycles)
    # Such a port gives a period's beats at full speed and then stays shut. As among the causes, it is in use meanwhile.
    return _Reads(nbytes, max(cycles, nbytes / bytes_a_cycle(result, port)))
