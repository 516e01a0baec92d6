"""Fits constants on a response surface, which stands in for the many runs that an optimiser would need."""

from collections.abc import Callable

import numpy as np

_GRID = np.linspace(-1, 1, 9)
_STARTS, _SWEEPS = 16, 6


def predict(surface: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The cycles of each case.

    `surface[constant, case]` holds the cycles a step down, at the present value and a step up: positions -1, 0 and 1.
    The logarithm of the cycles is taken as linear in between, and the constants as independent of each other.
    """
    down, middle, up = np.moveaxis(np.log(surface), -1, 0)
    return np.exp(middle[0] + np.maximum(-positions, 0) @ (down - middle) + np.maximum(positions, 0) @ (up - middle))


def refit(surface: np.ndarray, loss: Callable[[np.ndarray], float], seed: int = 0) -> np.ndarray:
    """The position of each constant that gives the least loss, by coordinate descent.

    It starts at random, since the present values know the cases that are left out. A constant on which these cases
    do not depend therefore stays at random too.
    """
    starts = np.random.default_rng(seed).choice(_GRID, (_STARTS, len(surface)))
    for positions in starts:
        for index in np.tile(np.arange(len(surface)), _SWEEPS):
            trials = np.tile(positions, (1 + len(_GRID), 1))
            trials[1:, index] = _GRID
            positions[:] = min(trials, key=lambda trial: round(loss(predict(surface, trial)), 9))
    return min(starts, key=lambda positions: loss(predict(surface, positions)))
