"""The weight decoder, Arm's WD: it reads an operation's weight stream ahead, and decodes it for the MAC array.

Little lies between the decoder and the array, so the two go through a job together, in the array's process.

Waits for: an operation to start.
Hands on: weights, as the MAC array uses them.
"""

from simpy.events import Event

from npusim.hw.diagram import MAC, WEIGHT_DECODE, WEIGHT_DECODER
from npusim.hw.engine.clock import Process
from npusim.hw.schedule.tasks import Job
from npusim.hw.units.signals import Signals


def weight_decoder(npu: Signals) -> Process:
    for number, task in enumerate(npu.schedule.kernels, 1):
        yield from npu.kernels_started.reach(number, WEIGHT_DECODER)
        npu.bus.weight.prefetch(task.weight_transfers)


def decode_and_multiply(npu: Signals, job: Job, step: int) -> Event:
    """The slowest of the memory, the decoder and the array sets the pace of a job."""
    if job.decode_cycles > job.cycles:
        return npu.bus.weight.consume(job.weight_bytes, job.decode_cycles, step, WEIGHT_DECODE)
    return npu.bus.weight.consume(job.weight_bytes, job.cycles, step, MAC)
