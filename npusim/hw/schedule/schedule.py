"""Turns a stream's steps into the work of each unit. It knows no times, so one schedule serves any memory system."""

from collections.abc import Mapping, Sequence

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import Pattern
from npusim.hw.memory.transfers import COMMAND_REGION
from npusim.hw.schedule.blocks import BlockCutter
from npusim.hw.schedule.copies import cut_copy
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import DmaTask, KernelTask, Order, Task
from npusim.ops.types import Control, Dma, Operation, Step, WeightLoad
from npusim.support.arithmetic import round_up
from npusim.support.collector import collector_paused

_WORD_BYTES = 4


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
        self.steps = steps
        self.npu = npu
        self.parameters = parameters

        pipeline = Pipeline(npu, parameters)
        tasks = _tasks(pipeline, steps, loads)
        self.orders = _orders(pipeline, steps, tasks, stream_bytes)
        self.kernels = [task for task in tasks if isinstance(task, KernelTask)]
        self.copies = [task for task in tasks if isinstance(task, DmaTask)]
        self.transfers = pipeline.transfers.table()


def _tasks(pipeline: Pipeline, steps: Sequence[Step], loads: Mapping[int, WeightLoad]) -> list[Task | None]:
    """One for each step. A chain's task comes with its last operation, and the others have none."""
    tasks: list[Task | None] = []
    chain: dict[int, Operation] = {}  # by place among the steps
    for index, step in enumerate(steps):
        if isinstance(step, Control):
            tasks.append(step)
        elif isinstance(step, Dma):
            tasks.append(cut_copy(pipeline.transfers, index, step, pipeline.parameters.dma_piece))
        elif step.ofm.storage == "chain":
            chain[index] = step
            tasks.append(None)
        else:
            chain[index] = step
            tasks.append(_cut_chain(pipeline, chain, loads))
            chain = {}
    if chain:
        *_, last = chain.values()
        raise Fault("its result goes to a chaining buffer, and no operation takes it", offset=last.offset)
    return tasks


def _cut_chain(pipeline: Pipeline, chain: Mapping[int, Operation], loads: Mapping[int, WeightLoad]) -> KernelTask:
    task = KernelTask(members=list(chain), operations=list(chain.values()))
    first = task.operations[0]
    pipeline.ram.divide(first.banks, pipeline.pieces)
    BlockCutter(pipeline, task, loads.get(first.offset)).cut()
    return task


def _orders(pipeline: Pipeline, steps: Sequence[Step], tasks: Sequence[Task | None], stream_bytes: int) -> list[Order]:
    """The sequencer fetches the stream in whole bursts, so its fetches run a little ahead of its parsing."""
    orders = []
    fetched = 0  # both are offsets in the stream
    parsed = 0
    for index, (step, task) in enumerate(zip(steps, tasks, strict=True)):
        if index > 0 and (target := _jump_target(steps[index - 1], step)) is not None:
            fetched = target
            parsed = target
        end = step.offset + _WORD_BYTES
        burst_end = min(round_up(end, pipeline.parameters.short_burst), stream_bytes)
        fetch_bytes = max(0, burst_end - fetched)
        if fetch_bytes:
            pipeline.transfers.add("command", index, [Pattern(COMMAND_REGION, fetched, fetch_bytes)])
        orders.append(Order(index, fetch_bytes, words=(end - parsed) // _WORD_BYTES, task=task))
        fetched += fetch_bytes
        parsed = end
    return orders


def _jump_target(previous: Step, step: Step) -> int | None:
    """Where the sequencer went on, if `step` can only have followed `previous` through a branch that was taken."""
    if not isinstance(previous, Control) or previous.action != "branch":
        return None
    target = previous.value
    went_back = step.offset <= previous.offset
    skipped_ahead = previous.offset < target <= step.offset
    return target if went_back or skipped_ahead else None
