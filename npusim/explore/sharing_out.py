"""Shares a data set's samples out among the cores. The kernels let other threads run, so threads are enough."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np

from npusim.simulator import Simulator, checked_copies, twin_of
from npusim.support.cores import cores

Arrays = list[np.ndarray]
Infer = Callable[[Simulator, Sequence[np.ndarray]], Arrays]

_MOST_THREADS = 8
_TWINS_BYTES = 256 << 20  # of the memories that the further threads need
_BATCH_SAMPLES = 64
_BATCH_BYTES = 4 << 20  # of inputs


def threads_for(simulator: Simulator) -> int:
    memory = sum(memory.size or 0 for memory in simulator.program.memories)
    return min(cores(), _MOST_THREADS, 1 + _TWINS_BYTES // max(memory, 1))


def shared_out(
    simulator: Simulator, samples: Iterable[Sequence[np.ndarray]], infer: Infer, threads: int
) -> Iterator[Arrays]:
    """Each sample's outputs, in order. The model must have no state. The last sample runs on `simulator` itself."""
    twins: list[Simulator] = []
    lent: list[Future[list[Arrays]]] = []  # a batch for each twin

    def infer_all(own: Simulator, batch: list[Arrays]) -> list[Arrays]:
        return [infer(own, inputs) for inputs in batch]

    with ThreadPoolExecutor(threads - 1) as pool:
        batches = _batches(simulator, samples)
        following = next(batches, None)
        while batch := following:
            following = next(batches, None)
            if following and len(lent) < threads - 1:
                if len(twins) == len(lent):
                    twins.append(twin_of(simulator))
                lent.append(pool.submit(infer_all, twins[len(lent)], batch))
                continue
            outputs = infer_all(simulator, batch)
            for earlier in lent:
                yield from earlier.result()
            lent.clear()
            yield from outputs


def _batches(simulator: Simulator, samples: Iterable[Sequence[np.ndarray]]) -> Iterator[list[Arrays]]:
    """The inputs are copied, because whoever gives them may fill the same arrays again."""
    sample_bytes = sum(tensor.nbytes for tensor in simulator.inputs)
    size = min(1 + _BATCH_BYTES // max(sample_bytes, 1), _BATCH_SAMPLES)
    copies = (checked_copies(simulator, inputs) for inputs in samples)
    while batch := list(islice(copies, size)):
        yield batch
