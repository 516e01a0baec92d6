"""The input buffer, Arm's IB: it takes each block's input from the IFM channel, at a limited rate.

Waits for: the input fetch to ask for the input; the MAC array or the output unit to finish with what the input
displaces; and the data itself.
Hands on: input to the MAC array, or to the output unit for an elementwise operation on U55 and U65.
"""

from npusim.hw.diagram import INPUT_BUFFER
from npusim.hw.engine.clock import Process
from npusim.hw.units.signals import Signals


def input_buffer(npu: Signals) -> Process:
    for task in npu.schedule.kernels:
        for fetch in task.fetches:
            if not fetch.ifm_transfers:
                continue
            number = npu.inputs_arrived.count + 1
            yield from npu.inputs_asked.reach(number, INPUT_BUFFER)
            yield from npu.jobs_done.reach(fetch.after_jobs, INPUT_BUFFER)
            yield from npu.pieces_done.reach(fetch.after_pieces, INPUT_BUFFER)
            yield npu.bus.ifm.take(task.step)
            npu.inputs_arrived.add()
