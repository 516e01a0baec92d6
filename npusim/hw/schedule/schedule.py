"""Turns a stream's steps into the work of each unit. It knows no times, so one schedule serves any memory system."""

from collections.abc import Mapping, Sequence

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import strided
from npusim.hw.memory.transfers import COMMAND_REGION
from npusim.hw.schedule.blocks import BlockCutter
from npusim.hw.schedule.copies import cut_copy
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import DmaTask, KernelTask, Order
from npusim.ops.types import Control, Dma, Operation, Step, WeightLoad
from npusim.support.arithmetic import round_up
from npusim.support.collector import collector_paused

_WORD = 4


class Schedule:
    """`steps` are in the order of execution, and `loads` are by stream offset."""

    @collector_paused()
    def __init__(
        self,
        steps: Sequence[Step],
        loads: Mapping[int, WeightLoad],
        npu: Npu,
        parameters: Parameters,
        stream_bytes: int,
    ) -> None:
        self.steps, self.npu, self.parameters = steps, npu, parameters
        pipeline = Pipeline(npu, parameters)
        self.orders: list[Order] = []
        chain: list[tuple[int, Operation]] = []
        fetched = parsed = 0
        for index, step in enumerate(steps):
            end = step.offset + _WORD
            size = max(0, min(round_up(end, parameters.short_burst), stream_bytes) - fetched)
            pipeline.transfers.add("command", index, [strided(COMMAND_REGION, fetched, size)] if size else [])
            task: KernelTask | DmaTask | Control | None = None
            if isinstance(step, Control):
                task = step
            elif isinstance(step, Dma):
                task = cut_copy(pipeline.transfers, index, step, parameters.dma_piece)
            else:
                chain.append((index, step))
                if step.ofm.storage != "chain":
                    task, chain = _kernel(pipeline, chain, loads), []
            self.orders.append(Order(index, size, (end - parsed) // _WORD, task))
            fetched, parsed = fetched + size, end
            if isinstance(step, Control) and step.action == "branch" and _jumps(step, steps[index + 1 : index + 2]):
                fetched = parsed = step.value
        if chain:
            raise Fault("its result goes to a chaining buffer, and no operation takes it", offset=chain[-1][1].offset)
        self.kernels = [order.task for order in self.orders if isinstance(order.task, KernelTask)]
        self.copies = [order.task for order in self.orders if isinstance(order.task, DmaTask)]
        self.patterns, self.first_patterns = pipeline.transfers.table()


def _kernel(pipeline: Pipeline, chain: list[tuple[int, Operation]], loads: Mapping[int, WeightLoad]) -> KernelTask:
    first = chain[0][1]
    task = KernelTask([index for index, _ in chain], [op for _, op in chain])
    pipeline.ram.divide(first.banks, pipeline.pieces)
    BlockCutter(pipeline, task, loads.get(first.offset)).cut()
    return task


def _jumps(branch: Control, following: Sequence[Step]) -> bool:
    """Whether the next step can only have been reached by taking the branch."""
    return any(step.offset <= branch.offset or branch.offset < branch.value <= step.offset for step in following)
