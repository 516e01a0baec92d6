"""Turns a stream's steps into the work of each unit. It knows no times, so one schedule serves any memory system."""

from collections.abc import Mapping, Sequence

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import Pattern
from npusim.hw.memory.state import COMMAND_REGION
from npusim.hw.memory.transfers import Transfer, Transfers
from npusim.hw.schedule.copies import cut_copy
from npusim.hw.schedule.kernels import cut_kernels
from npusim.hw.schedule.operations import Chain
from npusim.hw.schedule.tasks import DmaTask, KernelTask, Order, Task
from npusim.ops.types import Control, Dma, Operation, Step, WeightLoad
from npusim.support.arithmetic import round_up

_WORD_BYTES = 4


class Schedule:
    """`steps` are in the order of execution, and `loads` are by stream offset."""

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

        transfers = Transfers(parameters)
        self.kernels = cut_kernels(_chains(steps), loads, npu, parameters, transfers)
        self.copies = _copies(steps, parameters, transfers)
        tasks = _tasks(steps, self.kernels, self.copies)
        self.orders = _orders(steps, tasks, stream_bytes, parameters, transfers)
        self.transfers = transfers.table()


def _chains(steps: Sequence[Step]) -> list[Chain]:
    """Most have a single operation."""
    chains = []
    chain: Chain = {}
    for index, step in enumerate(steps):
        if isinstance(step, Operation):
            chain[index] = step
            if step.ofm.storage != "chain":
                chains.append(chain)
                chain = {}
    if chain:
        *_, last = chain.values()
        raise Fault("its result goes to a chaining buffer, and no operation takes it", offset=last.offset)
    return chains


def _copies(steps: Sequence[Step], parameters: Parameters, transfers: Transfers) -> list[DmaTask]:
    copies = [cut_copy(index, step, parameters) for index, step in enumerate(steps) if isinstance(step, Dma)]
    transfers.give_listed("dma_read", [read for copy in copies for read in copy.reads])
    transfers.give_listed("dma_write", [write for copy in copies for write in copy.writes])
    return [copy.task for copy in copies]


def _tasks(steps: Sequence[Step], kernels: Sequence[KernelTask], copies: Sequence[DmaTask]) -> list[Task | None]:
    """One for each step. A chain's task comes with its last operation, and the others have none."""
    tasks: list[Task | None] = [step if isinstance(step, Control) else None for step in steps]
    for kernel in kernels:
        tasks[kernel.members[-1]] = kernel
    for copy in copies:
        tasks[copy.step] = copy
    return tasks


def _orders(
    steps: Sequence[Step], tasks: Sequence[Task | None], stream_bytes: int, parameters: Parameters, transfers: Transfers
) -> list[Order]:
    """The sequencer fetches the stream in whole bursts, so its fetches run a little ahead of its parsing."""
    orders = []
    fetches = []
    fetched = 0  # both are offsets in the stream
    parsed = 0
    for index, (step, task) in enumerate(zip(steps, tasks, strict=True)):
        if index > 0 and (target := _jump_target(steps[index - 1], step)) is not None:
            fetched = target
            parsed = target
        end = step.offset + _WORD_BYTES
        burst_end = min(round_up(end, parameters.short_burst), stream_bytes)
        fetch_bytes = max(0, burst_end - fetched)
        if fetch_bytes:
            fetches.append(Transfer(index, [Pattern(COMMAND_REGION, fetched, fetch_bytes)]))
        orders.append(Order(index, fetch_bytes, words=(end - parsed) // _WORD_BYTES, task=task))
        fetched += fetch_bytes
        parsed = end
    transfers.give_listed("command", fetches)
    return orders


def _jump_target(previous: Step, step: Step) -> int | None:
    """Where the sequencer went on, if `step` can only have followed `previous` through a branch that was taken."""
    if not isinstance(previous, Control) or previous.action != "branch":
        return None
    target = previous.value
    went_back = step.offset <= previous.offset
    skipped_ahead = previous.offset < target <= step.offset
    return target if went_back or skipped_ahead else None
