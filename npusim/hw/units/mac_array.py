"""Works through each job once its input has arrived and its accumulators are free."""

from npusim.hw.engine.clock import Process
from npusim.hw.units import weight_decoder
from npusim.hw.units.signals import Signals

_UNIT = "the MAC array"


def mac_array(npu: Signals) -> Process:
    ifm, weights, clock = npu.bus.channel("ifm"), npu.bus.channel("weight"), npu.clock
    for number, task in enumerate(npu.schedule.kernels, 1):
        yield from npu.kernels_started.reach(number, _UNIT)
        for job in task.jobs:
            idle = clock.cycle
            yield from ifm.done.reach(job.after_ifm_transfers, _UNIT)
            has_input = clock.cycle
            yield from npu.pieces_done.reach(job.after_pieces, _UNIT)
            start = clock.cycle
            yield weight_decoder.feed(weights, job, task.step)
            if job is task.jobs[0] and job.weight_bytes and npu.parameters.decode_latency:
                yield clock.work(npu.parameters.decode_latency, task.step, "weight_decode")
            if start > idle:
                npu.stalls["input"] += has_input - idle
                npu.stalls["accumulators"] += start - has_input
            npu.slices["mac"].extend((task.step, start, clock.cycle, job.cycles))
            if job.decode_cycles:
                npu.slices["weights"].extend((task.step, start, clock.cycle, job.decode_cycles))
            npu.jobs_done.add()
