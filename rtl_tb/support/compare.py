"""Holds the RTL against the model. A mismatch names the operation, the element, both values and the seed."""

import os
import zlib

import numpy as np

SEED = int(os.environ.get("SEED") or 1)
BLOCK_TOLERANCE, STREAM_TOLERANCE = 0.05, 0.10  # of the RTL's cycles


def generator(name):
    """Random numbers that depend on SEED and the name alone, so that a test repeats when it is run by itself."""
    return np.random.default_rng([SEED, zlib.crc32(name.encode())])


def same_values(operation, rtl, model):
    """Takes numbers, arrays, lists or bytes."""
    __tracebackhide__ = True
    rtl, model = (np.atleast_1d(bytearray(each) if isinstance(each, bytes) else each) for each in (rtl, model))
    if rtl.shape != model.shape:
        raise AssertionError(f"{operation}: the RTL gives shape {rtl.shape} and the model {model.shape} (SEED={SEED})")
    wrong = np.argwhere(rtl != model)
    if len(wrong):
        first = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{operation}: element {list(first)} is {rtl[first]} in the RTL and {model[first]} in the model; "
            f"{len(wrong)} of {rtl.size} differ (SEED={SEED})"
        )


def close_cycles(operation, rtl, model, tolerance):
    """Prints the comparison, which `pytest -s` shows."""
    __tracebackhide__ = True
    error = (model - rtl) / rtl
    line = f"{operation}: {rtl} cycles in the RTL and {model} in the model, {error:+.1%}"
    print(line)
    if abs(error) > tolerance:
        raise AssertionError(f"{line}, which is beyond {tolerance:.0%} (SEED={SEED})")
