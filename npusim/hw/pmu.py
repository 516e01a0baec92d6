"""What the performance monitor counts in a whole run: every event in `pmu_events.known_events`."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from npusim.boards.system import PORTS
from npusim.hw.diagram import INPUT_FETCH, MAC_ARRAY, OUTPUT_UNIT
from npusim.hw.pmu_events import NEVER_IN_A_RUN, clock_events, known_events, traffic_events
from npusim.hw.units.signals import Signals


def counters(npu: Signals, slices: Mapping[str, np.ndarray], traffic: np.ndarray) -> dict[str, int]:
    """The helpers give each count under every family's name for it, and this NPU's own are picked from those."""
    hardware = npu.schedule.npu
    cycles = npu.clock.cycle
    counts = {
        "NPU_ACTIVE": cycles,
        "CC_STALLED_ON_BLOCKDEP": npu.blocks_done.stall_of(INPUT_FETCH) + npu.bus.ofm.ended.stall_of(INPUT_FETCH),
        "WD_ACTIVE": int(slices["weights"]["busy"].sum()),
        **dict.fromkeys(NEVER_IN_A_RUN, 0),
        **{event: rate * cycles for event, rate in clock_events(hardware).items()},
        **_mac_array(npu, slices["mac"]),
        **_output_unit(npu, slices["output"]),
        **_ports(npu, traffic),
    }
    return {event: counts[event] for event in known_events(hardware)}


def _mac_array(npu: Signals, slices: np.ndarray) -> dict[str, int]:
    busy_by_step = np.bincount(slices["step"], slices["busy"], len(npu.schedule.steps)).tolist()
    busy_by_bits: Counter[int] = Counter()
    for task in npu.schedule.kernels:
        busy_by_bits[8 * task.operations[0].ifm.dtype.itemsize] += int(busy_by_step[task.step])
    active = busy_by_bits.total()
    for_weights = _cycles_in(slices) - active
    for_accumulators = npu.pieces_done.stall_of(MAC_ARRAY)
    return {
        "MAC_ACTIVE": active,
        "MAC_ACTIVE_8BIT": busy_by_bits[8],
        "MAC_ACTIVE_16BIT": busy_by_bits[16],
        "MAC_ACTIVE_32BIT": busy_by_bits[32],
        "MAC_STALLED_BY_WD": for_weights,
        "MAC_STALLED_BY_W": for_weights,
        "MAC_STALLED_BY_ACC": for_accumulators,
        "MAC_STALLED_BY_WD_ACC": for_weights + for_accumulators,
        "MAC_STALLED_BY_W_OR_ACC": for_weights + for_accumulators,
        "MAC_STALLED_BY_IB": npu.inputs_arrived.stall_of(MAC_ARRAY),
    }


def _output_unit(npu: Signals, slices: np.ndarray) -> dict[str, int]:
    kernels = npu.schedule.kernels
    active_by_bits: defaultdict[int, float] = defaultdict(float)
    for task in kernels:
        active_by_bits[8 * task.operations[-1].ofm.dtype.itemsize] += task.output_active
    for_sums = npu.jobs_done.stall_of(OUTPUT_UNIT)
    for_operands = npu.inputs_arrived.stall_of(OUTPUT_UNIT)
    for_room = npu.bus.ofm_sent.stall_of(OUTPUT_UNIT)
    for_scales = _cycles_in(slices) - int(slices["busy"].sum())  # on the U85 this has waits for operands in it too
    return {
        "AO_ACTIVE": round(sum(task.output_active for task in kernels)),
        "AO_ACTIVE_8BIT": round(active_by_bits[8]),
        "AO_ACTIVE_16BIT": round(active_by_bits[16]),
        "AO_STALLED_BY_OFMP": for_scales,
        "AO_STALLED_BY_OB": for_room,
        "AO_STALLED_BY_OFMP_OB": for_scales + for_room,
        "AO_STALLED_BY_ACC": for_sums,
        "AO_STALLED_BY_AB": for_sums,
        "AO_STALLED_BY_IB": for_operands,
        "AO_STALLED_BY_ACC_IB": for_sums + for_operands,
    }


def _cycles_in(slices: np.ndarray) -> int:
    return int((slices["end"] - slices["start"]).sum())


def _ports(npu: Signals, traffic: np.ndarray) -> dict[str, int]:
    shape = (len(PORTS), 2)  # by kind of port, and then reads and writes
    groups = np.ravel_multi_index((traffic["port"], traffic["is_write"]), shape)
    totals = {
        field: np.bincount(groups, traffic[field], math.prod(shape)).reshape(shape).tolist()
        for field in ("beats", "bursts")
    }
    return {
        event: int(totals[counted.field][counted.port][counted.is_write])
        for event, counted in traffic_events(npu.schedule.npu).items()
    }
