"""Runs a plan, and prepares each step when it is first reached."""

from collections.abc import Callable, Sequence

import numpy as np

from npudriver.errors import Error
from npudriver.npus import Npu
from npusim.compute.executor import Executor
from npusim.compute.kernels.calls import WORKSPACE_BYTES
from npusim.compute.kernels.catalogue import Calls, catalogue_for
from npusim.compute.kernels.control import Steps
from npusim.compute.memory import Access, Memory
from npusim.compute.plan.addresses import aligned_zeros
from npusim.compute.plan.chains import unchained
from npusim.compute.plan.lowering import Lowering
from npusim.compute.weights import WeightDecoder
from npusim.ops.traversal import uses_mac
from npusim.ops.types import Control, Operation, Step, Work
from npusim.support.native.processor import Processor, host

_STEPS_A_CALL = 64  # Python hears of Ctrl-C only between calls
_FIRST, _END = Steps._fields.index("first"), Steps._fields.index("end")


class Plan:
    """It gives what `Executor` gives for the same steps, whatever has happened to memory since its last run."""

    def __init__(
        self,
        steps: Sequence[Step],
        npu: Npu,
        memory: Memory,
        decoder: WeightDecoder,
        processor: Processor | None = None,
    ) -> None:
        self._works = [step for step in steps if not isinstance(step, Control)]
        self._placed = self._works  # the same, with their chains in memory
        self.left_to_executor = _whose_accumulators_are_kept(self._works)  # by position, as far as is known yet
        if in_memory := unchained(self._works):
            self._placed = in_memory.works
            chains = {region: np.zeros(size, np.uint8) for region, size in in_memory.region_bytes.items()}
            memory = Memory({**memory.regions, **chains})
        else:
            self.left_to_executor.update(range(len(self._works)))
        self._memory = memory
        self._executor = Executor(npu, memory, decoder)

        catalogue = catalogue_for(processor or host())
        self._lowering = Lowering(self._placed, npu, memory, decoder, catalogue)
        self._calls: dict[int, Calls] = {}
        self._lists = np.zeros(len(self._works), np.int64)
        self._workspace = aligned_zeros(WORKSPACE_BYTES)
        request = np.array(Steps(0, 0, self._lists.ctypes.data, self._workspace.ctypes.data), np.int64)
        self._request = request.data  # a view that keeps the array alive, and is quicker to write to
        self._request_address = request.ctypes.data
        self._run_steps = catalogue.run_steps

    def run(self, on_work: Callable[[Work, np.ndarray | None], None] | None = None) -> None:
        """`on_work` is given each operation with its OFM, and each transfer with None."""
        self._executor.forget_results()
        if on_work:
            for position, work in enumerate(self._works):
                on_work(work, self._result(position))
            return
        position, count = 0, len(self._works)
        while position < count:
            end = min(position + _STEPS_A_CALL, count)
            position = self._run_prepared(position, end)
            if position < end and not self._prepare(position):
                self._executor.execute(self._placed[position])
                position += 1

    def _result(self, position: int) -> np.ndarray | None:
        work = self._placed[position]
        if self._run_prepared(position, position + 1) == position:
            if not self._prepare(position):
                return self._executor.execute(work)
            self._run_prepared(position, position + 1)
        return Access(self._memory, work.ofm, "the OFM").read() if isinstance(work, Operation) else None

    def _run_prepared(self, first: int, end: int) -> int:
        """Returns where it stopped. A step there has no kernels yet, or has them for other weights or scales."""
        self._request[_FIRST] = first
        self._request[_END] = end
        return self._run_steps(self._request_address)

    def _prepare(self, position: int) -> bool:
        """Whether the step has kernels now."""
        if position in self.left_to_executor:
            return False
        self._lists[position] = 0
        try:
            calls = self._lowering.lower(self._placed[position])
        except Error:  # the executor is about to raise it, and the host may yet mend what is in memory
            return False
        if calls is None:
            self.left_to_executor.add(position)
            return False
        self._calls[position] = calls
        self._lists[position] = calls.address
        return True


def _whose_accumulators_are_kept(works: Sequence[Work]) -> set[int]:
    """Only `Executor` keeps them for the next operation."""
    kept, last = set(), None
    for position, work in enumerate(works):
        if isinstance(work, Operation) and uses_mac(work):
            if work.accumulator_input == "keep" and last is not None:
                kept.add(last)
            last = position
    return kept
