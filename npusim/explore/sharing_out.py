"""Shares a data set's samples out among the cores. The kernels let other threads run, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from npudriver.program import NpuNode
from npusim.simulator import Simulator, checked_copies, has_state, twin_of
from npusim.support.cores import cores

Arrays = list[np.ndarray]
Infer = Callable[[Simulator, Sequence[np.ndarray]], Arrays]

_LEAST_MACS = 20_000_000  # of a sample; for fewer, handing it over takes as long as computing it
_SAMPLES_A_THREAD = 16  # at least; a twin takes about that long to prepare its weights
_TWINS_BYTES = 256 << 20  # for all of them
_TWIN_TO_MEMORIES = 9  # a twin also holds its weights decoded and packed, and its staged inputs


def threads_for(simulator: Simulator, macs: int, samples: int) -> int:
    """An operator on the CPU may have state that nothing declares, as a source of random numbers does."""
    program = simulator.program
    is_all_on_npu = all(isinstance(node, NpuNode) for graph in program.graphs for node in graph.nodes)
    if macs < _LEAST_MACS or has_state(simulator) or not is_all_on_npu:
        return 1
    twin_bytes = _TWIN_TO_MEMORIES * sum(memory.size or 0 for memory in program.memories)
    return max(1, min(cores(), samples // _SAMPLES_A_THREAD, 1 + _TWINS_BYTES // max(twin_bytes, 1)))


def shared_out(
    simulator: Simulator, samples: Iterable[Sequence[np.ndarray]], infer: Infer, threads: int
) -> Iterator[Arrays]:
    """Each sample's outputs, in order. The caller's thread reads the samples, and keeps a few ahead of the others."""
    idle: SimpleQueue[Simulator] = SimpleQueue()
    for own in (simulator, *(twin_of(simulator) for _ in range(threads - 1))):
        idle.put(own)

    def on_an_idle_one(inputs: Arrays) -> Arrays:
        own = idle.get()
        try:
            return infer(own, inputs)
        finally:
            idle.put(own)

    started: deque[Future[Arrays]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for inputs in samples:
            copies = checked_copies(simulator, inputs)  # whoever gives them may fill the same arrays again
            started.append(pool.submit(on_an_idle_one, copies))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        yield from (each.result() for each in started)
