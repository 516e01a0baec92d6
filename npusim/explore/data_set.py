"""Runs many samples through one simulator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from npudriver import limits
from npudriver.errors import Error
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
    """
    first, rows, size = None, [], 0
    for inputs in samples:
        if reset:
            simulator.reset()
        if first is None:
            first = simulator.run(inputs, on_layer=on_layer)
            rows.append(first.outputs or [])
        else:
            rows.append(simulator.infer(inputs, on_layer=on_layer))
        size += sum(output.nbytes for output in rows[-1])
        limits.require_within(size, limits.REGION_BYTES, f"the size of the outputs of {len(rows):,} samples in bytes")
    if first is None:
        raise Error("the data set has no samples")
    state = "each from the initial state" if reset else "in order, with any state carried over"
    note = f"a data set of {len(rows):,}, {state}; the time is that of the first sample"
    outputs = [_stacked(column) for column in zip(*rows, strict=True)]
    return replace(first, outputs=outputs, assumptions=(*first.assumptions, note))


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The samples take the place of a batch axis of one."""
    if len({array.shape for array in arrays}) > 1:
        raise Error("an output changes its shape from sample to sample; run them one at a time")
    return np.concatenate(arrays) if arrays[0].shape[:1] == (1,) else np.stack(arrays)
