"""Joins the units, and runs one stream on them."""

import numpy as np

from npudriver.errors import Fault
from npusim.boards.system import System
from npusim.hw import pmu
from npusim.hw.engine import critical_path
from npusim.hw.memory.bus import Routing
from npusim.hw.memory.transfers import CHANNELS
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.timeline import SLICE, Interval, Timeline
from npusim.hw.units.dma_engine import dma_engine
from npusim.hw.units.input_fetch import input_buffer, input_fetch
from npusim.hw.units.mac_array import mac_array
from npusim.hw.units.output_unit import output_unit
from npusim.hw.units.sequencer import sequencer
from npusim.hw.units.signals import Signals
from npusim.hw.units.weight_decoder import weight_decoder
from npusim.support.collector import collector_paused

_UNITS = (input_fetch, input_buffer, weight_decoder, mac_array, output_unit, dma_engine)


@collector_paused()
def simulate(schedule: Schedule, system: System, routing: Routing) -> Timeline:
    npu = Signals(schedule, system, routing)
    stopped = npu.clock.process(sequencer(npu))
    for unit in _UNITS:
        npu.clock.process(unit(npu))
    npu.bus.run_until(stopped)
    if not stopped.processed:
        waits = "; ".join(f"{unit} waits for {what}" for unit, what in npu.clock.waiting.items())
        raise Fault(f"deadlock at cycle {npu.clock.cycle:,}: {waits}")
    traffic = npu.bus.traffic()
    slices = {unit: np.array(fields, np.int64).view(SLICE) for unit, fields in npu.slices.items()}
    slices["input"] = _input_slices(traffic)
    intervals = {index: Interval(start, npu.ends[index]) for index, start in npu.starts.items()}
    intervals |= {member: intervals[task.step] for task in schedule.kernels for member in task.members}
    counters = pmu.counters(npu, slices, traffic)
    causes = critical_path.causes(npu.clock.chain, schedule, system, traffic)
    return Timeline(schedule.steps, npu.clock.cycle, counters, intervals, causes, slices, traffic)


def _input_slices(traffic: np.ndarray) -> np.ndarray:
    """Reads are in flight together, so each is shown from where the one before it ends."""
    reads = traffic[np.isin(traffic["channel"], (CHANNELS.index("ifm"), CHANNELS.index("stream")))]
    reads = reads[np.argsort(reads["end"], kind="stable")]
    slices: np.ndarray = np.zeros(len(reads), SLICE)
    slices["step"], slices["start"], slices["end"] = reads["step"], reads["start"], reads["end"]
    slices["start"][1:] = np.maximum(reads["start"][1:], reads["end"][:-1])
    slices["busy"] = np.minimum(reads["beats"], slices["end"] - slices["start"])
    return slices
