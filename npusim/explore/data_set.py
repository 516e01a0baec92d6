"""Runs many samples through one simulator."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from npudriver import limits
from npudriver.errors import Error
from npusim.explore.sharing_out import Infer, shared_out, threads_for
from npusim.result import Result
from npusim.results.watcher import OnLayer
from npusim.simulator import Simulator


def run_data_set(
    simulator: Simulator,
    samples: Iterable[Sequence[np.ndarray]],
    *,
    reset: bool = False,
    on_layer: OnLayer | None = None,
) -> Result:
    """Runs each sample, which is a list of inputs, and returns a `Result` whose outputs have a row for each.

    Only the first sample is timed. State is carried from one sample to the next, unless `reset` is true.
    A large model with no state and no CPU operator runs on several cores, if `samples` has a length and there is no
    `on_layer`.
    """
    remaining = iter(samples)
    inputs = next(remaining, None)
    if inputs is None:
        raise Error("the data set has no samples")
    if reset:
        simulator.reset()
    first = simulator.run(inputs, on_layer=on_layer)

    def infer(own: Simulator, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if reset:
            own.reset()
        return own.infer(inputs, on_layer=on_layer)

    # A generator may act on the simulator between its samples. The last sample's bytes are to stay in the regions.
    in_any_order = len(samples) - 2 if isinstance(samples, Sized) and on_layer is None else 0
    rows, size = [], 0
    for outputs in chain([first.outputs or []], _later_outputs(simulator, remaining, infer, in_any_order, first.macs)):
        rows.append(outputs)
        size += sum(output.nbytes for output in outputs)
        limits.require_within(size, limits.REGION_BYTES, f"the size of the outputs of {len(rows):,} samples in bytes")
    state = "each from the initial state" if reset else "in order, with any state carried over"
    note = f"a data set of {len(rows):,}, {state}; the time is that of the first sample"
    outputs = [_stacked(column) for column in zip(*rows, strict=True)]
    return replace(first, outputs=outputs, assumptions=(*first.assumptions, note))


def _later_outputs(
    simulator: Simulator, samples: Iterator[Sequence[np.ndarray]], infer: Infer, count: int, macs: int
) -> Iterator[list[np.ndarray]]:
    """`count` is how many of the samples may be read ahead."""
    if (threads := threads_for(simulator, macs, count)) > 1:
        yield from shared_out(simulator, islice(samples, count), infer, threads)
    for inputs in samples:
        yield infer(simulator, inputs)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The samples take the place of a batch axis of one."""
    if len({array.shape for array in arrays}) > 1:
        raise Error("an output changes its shape from sample to sample; run them one at a time")
    return np.concatenate(arrays) if arrays[0].shape[:1] == (1,) else np.stack(arrays)
