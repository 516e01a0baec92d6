"""Reads weight streams ahead into its buffer, and decodes them in step with the MAC array."""

from simpy.events import Event

from npusim.hw.engine.clock import Process
from npusim.hw.memory.bus import Channel
from npusim.hw.schedule.tasks import Job
from npusim.hw.units.signals import Signals


def weight_decoder(npu: Signals) -> Process:
    weights = npu.bus.channel("weight")
    for number, task in enumerate(npu.schedule.kernels, 1):
        yield from npu.kernels_started.reach(number, "the weight decoder")
        weights.prefetch(sum(job.weight_bytes > 0 for job in task.jobs))


def feed(weights: Channel, job: Job, index: int) -> Event:
    """Little lies between the decoder and the array, so the slowest of those two and the memory sets the pace."""
    cycles, cause = (job.decode_cycles, "weight_decode") if job.decode_cycles > job.cycles else (job.cycles, "mac")
    return weights.consume(job.weight_bytes, cycles, index, cause)
