"""What goes into one run of a stream, and what comes out of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from npudriver.driver import AxiLimits, Pointer
from npudriver.errors import Fault
from npusim.boards.board import BoardMemory
from npusim.boards.system import System
from npusim.hw.timeline import Timeline
from npusim.ops.types import Step, Work

OnWork = Callable[[Work, np.ndarray | None], None]  # takes an operation and its OFM, or a transfer and None


class Launch(NamedTuple):
    """What the registers say when the host starts the NPU."""

    stream: Pointer
    size: int  # of the stream, in bytes
    bases: Mapping[int, Pointer]  # by region
    limits: Mapping[str, AxiLimits]  # by kind of port


class Wanted(NamedTuple):
    """What the caller wants of a run. A stream that branches is computed whatever this says, to find its path."""

    values: bool = True
    timed_in: System | None = None  # with no system, the run is not timed
    on_work: OnWork | None = None  # called as each is computed
    typical_weights: bool = False  # memory lacks the weights, so timing must assume them
    memories: Mapping[Pointer, BoardMemory] = {}  # on a board, the memory to which each of the launch's pointers leads
    timed_as: Launch | None = None  # timing takes this in place of the launch, if the regions are to lie elsewhere


class Outcome(NamedTuple):
    """What happened, apart from what was written to memory. After a fault there is nothing but the fault."""

    steps: Sequence[Step] = ()  # in the order of execution, ending with the stop
    timeline: Timeline | None = None
    fault: Fault | None = None
