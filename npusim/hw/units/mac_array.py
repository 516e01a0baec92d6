"""The MAC array, Arm's MAC unit: it convolves or pools, one job at a time, into the accumulator buffer (AB).

Waits for: an operation to start; a job's input to be in the input buffer; the output unit to free the job's
accumulators; and the weight decoder, while it works.
Hands on: finished accumulators to the output unit, and room to the input buffer.
"""

from npusim.hw.diagram import MAC_ARRAY, WEIGHT_DECODE, WEIGHT_DECODER
from npusim.hw.engine.clock import Process
from npusim.hw.units.signals import Signals
from npusim.hw.units.weight_decoder import decode_and_multiply


def mac_array(npu: Signals) -> Process:
    clock = npu.clock
    for number, task in enumerate(npu.schedule.kernels, 1):
        yield from npu.kernels_started.reach(number, MAC_ARRAY)
        decode_latency = npu.parameters.decode_latency  # the decoder restarts and fills, in the first job
        for job in task.jobs:
            yield from npu.inputs_arrived.reach(job.after_ifm_transfers, MAC_ARRAY)
            yield from npu.pieces_done.reach(job.after_pieces, MAC_ARRAY)

            start = clock.cycle
            yield decode_and_multiply(npu, job, task.step)
            if decode_latency and job.weight_bytes:
                yield clock.work(decode_latency, task.step, WEIGHT_DECODE)
            decode_latency = 0

            npu.record(MAC_ARRAY, task.step, start, busy=job.cycles)
            if job.decode_cycles:
                npu.record(WEIGHT_DECODER, task.step, start, busy=job.decode_cycles)
            npu.jobs_done.add()
