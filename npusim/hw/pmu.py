"""What the performance monitor counts in a run."""

from collections.abc import Mapping

import numpy as np

from npudriver.isa.pmu import pmu_of
from npusim.boards.system import PORTS
from npusim.hw.units.signals import Signals


def counters(npu: Signals, slices: Mapping[str, np.ndarray], traffic: np.ndarray) -> dict[str, int]:
    names, mac = pmu_of(npu.schedule.npu), slices["mac"]
    counts = {
        "CYCLE": npu.clock.cycle,
        "NPU_ACTIVE": npu.clock.cycle,
        "CC_STALLED_ON_BLOCKDEP": npu.stalls["blockdep"],
        "MAC_ACTIVE": mac["busy"].sum(),
        names.weight_stall: (mac["end"] - mac["start"] - mac["busy"]).sum(),
        "MAC_STALLED_BY_IB": npu.stalls["input"],
        "MAC_STALLED_BY_ACC": npu.stalls["accumulators"],
        "AO_ACTIVE": round(sum(task.output_active for task in npu.schedule.kernels)),
        "WD_ACTIVE": slices["weights"]["busy"].sum(),
    }
    lanes = 2 * traffic["port"] + traffic["is_write"]
    beats, bursts = (np.bincount(lanes, traffic[key], 2 * len(PORTS)).reshape(-1, 2) for key in ("beats", "bursts"))
    for port, kind in enumerate(PORTS):
        name = names.port_names[kind]
        counts[f"{name}_RD_TRANS_ACCEPTED"] = counts[f"{name}_RD_TRANS_COMPLETED"] = bursts[port, 0]
        counts[f"{name}_WR_TRANS_ACCEPTED"] = bursts[port, 1]
        counts[f"{name}_RD_DATA_BEAT_RECEIVED"], counts[f"{name}_WR_DATA_BEAT_WRITTEN"] = beats[port]
    return {name: int(count) for name, count in counts.items()}
