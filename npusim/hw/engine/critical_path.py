"""The critical path: the delays that led, one to the next, from the start of a run to its end."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from npusim.hw.engine.clock import PastDelay

_END = -1  # in a PastDelay

# A delay that lasted longer than its unit's work, because of a transfer.
WAIT = np.dtype(
    [
        ("step", np.int64),
        ("pattern", np.int64),  # the last of the transfer; it indexes the run's TRAFFIC records
        ("start", np.int64),
        ("end", np.int64),
        ("cycles", np.int64),  # beyond the work
    ]
)


class CriticalPath(NamedTuple):
    """Each cycle of the run is in exactly one of the two."""

    work: dict[tuple[int, str], int]  # cycles by step and by the name of the cause
    waits: np.ndarray  # WAIT records


def walk_back(last: PastDelay | None) -> CriticalPath:
    work: dict[tuple[int, str], int] = defaultdict(int)
    waits: list[int] = []  # the records' fields, end to end
    delay = last
    while delay is not None:
        before, step, own_cycles, cause, pattern, end = delay
        start = before[_END] if before else 0
        length = end - start
        worked = own_cycles if own_cycles < length else length
        if worked and cause:
            work[step, cause.name] += worked
        if length > worked:
            waits += (step, pattern, start, end, length - worked)
        delay = before
    return CriticalPath(work, np.fromiter(waits, np.int64).view(WAIT))
