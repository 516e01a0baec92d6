"""Least squares over whole numbers, for a response that moves in jumps.

The search runs on logarithms, since it is ratios that matter, and takes each slope across several jumps.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import qmc

_STRIDE, _LONG_STRIDE = 0.12, 0.7  # of a logarithm
_PULL = 1e-3  # towards the start: enough to hold what the data leaves free, and too little to move the rest
_SAMPLES, _RESTARTS, _ITERATIONS = 32, 3, 12
_WORTHWHILE = 0.03  # the least share of the squared error that a move must remove
_TRIALS = 400  # after so many systems, no new descent is begun
_GOOD_ENOUGH = 1e-3  # root-mean-square error
_NOISE_FLOOR = 3e-3  # no measurement is taken to agree with the model more closely than this
_FIXED_WITHIN = 0.2  # a standard deviation of a logarithm
_COARSE = 16  # below this, the next value of a limit is a large change


class Unknown(NamedTuple):
    key: str
    start: int
    values: Sequence[int]  # that it may take, rising
    offset: int = 0  # added before the logarithm; a latency of 1 is not far from one of 0

    def position(self, value: float) -> float:
        return float(np.log(value + self.offset))

    def nearest(self, position: float) -> int:
        value = np.exp(position) - self.offset
        if isinstance(self.values, range):
            return int(np.clip(round(value), self.values[0], self.values[-1]))
        return min(self.values, key=lambda other: abs(other - value))

    def beside(self, value: int, direction: int, stride: float = _STRIDE) -> int:
        """A stride away, and at least the next value, if there is one."""
        following = self.values[int(np.clip(self.values.index(value) + direction, 0, len(self.values) - 1))]
        strided = self.nearest(self.position(value) + direction * stride)
        return following if strided == value else strided


Point = tuple[int, ...]


def _with(point: Point, index: int, value: int) -> Point:
    return (*point[:index], value, *point[index + 1 :])


def _size(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))


class Fit:
    def __init__(self, unknowns: Sequence[Unknown], errors: Callable[[Point], np.ndarray]) -> None:
        self._unknowns, self._errors = unknowns, cache(errors)
        self._start = tuple(each.start for each in unknowns)
        self._low, self._high = (self._positions([each.values[end] for each in unknowns]) for end in (0, -1))

    def solve(self) -> Point:
        everything = list(range(len(self._unknowns)))
        best = self._settle_limits(self._descend(self._start, everything))
        if not self._is_over(best):  # a limit that does not bind has no slope, so look further off
            spread = qmc.scale(qmc.Sobol(len(everything), seed=0).random(_SAMPLES), self._low, self._high)
            for start in sorted((self._moved(best, everything, at) for at in spread), key=self._cost)[:_RESTARTS]:
                best = min(best, self._descend(start, everything), key=self._cost)
                if self._is_over(best):
                    break
            best = self._settle_limits(best)
        for index, value in enumerate(self._start):
            best = min(best, _with(best, index, value), key=self._cost)
        return best

    def unfixed(self, point: Point) -> dict[str, str]:
        """The unknowns that the measurements leave open, each with the reason."""
        indices = range(len(point))
        near, far = ([self._sides(point, index, stride) for index in indices] for stride in (_STRIDE, _LONG_STRIDE))
        # Data that only bounds a setting does not fix it, so it is judged by its flatter side. But to make up
        # for another setting it may use its steepest, even one that lies beyond a flat stretch.
        flattest = [min(sides, key=_size) for sides in near]
        steepest = np.column_stack([max(near[index] + far[index], key=_size) for index in indices])
        errors = self._errors(point)[steepest.any(axis=1)]
        spare = max(1, len(errors) - np.linalg.matrix_rank(steepest))
        noise = max(_NOISE_FLOOR, _size(errors) / np.sqrt(spare))
        prior = np.diag((self._high - self._low) ** -2.0)  # anywhere in its range
        reasons = {}
        for index, each in enumerate(self._unknowns):
            slopes = steepest.copy()
            slopes[:, index] = flattest[index]
            covariance = np.linalg.inv(slopes.T @ slopes / noise**2 + prior)
            if covariance[index, index] <= _FIXED_WITHIN**2:
                continue
            if not steepest[:, index].any():
                reasons[each.key] = "near this value it has no effect on these measurements"
            elif _size(flattest[index]) * _FIXED_WITHIN < noise:
                reasons[each.key] = "its effect, in one direction at least, is lost in the error that remains"
            else:
                likeness = np.abs(covariance[index]) / np.sqrt(np.diag(covariance))
                likeness[index] = 0
                reasons[each.key] = f"a change in {self._unknowns[int(likeness.argmax())].key} can make up for it"
        return reasons

    def _descend(self, point: Point, free: list[int]) -> Point:
        def residuals(positions: np.ndarray) -> np.ndarray:
            return self._residuals(self._moved(point, free, positions))

        def jacobian(positions: np.ndarray) -> np.ndarray:
            here = self._moved(point, free, positions)
            slopes = np.column_stack([self._slope(here, index, (-1, 1)) for index in free])
            return np.vstack([slopes, _PULL * np.eye(len(point))[:, free]])

        if not free:
            return point
        bounds = self._low[free] - _STRIDE, self._high[free] + _STRIDE  # the solver crawls if it starts on one
        start = self._positions(point)[free]
        found = least_squares(residuals, start, jacobian, bounds, ftol=_WORTHWHILE, xtol=1e-3, max_nfev=_ITERATIONS)
        return self._moved(point, free, found.x)

    def _settle_limits(self, best: Point) -> Point:
        """Rounding a small limit upsets the others, so each neighbour is tried with the others fitted again."""
        coarse = [
            index
            for index, (each, value) in enumerate(zip(self._unknowns, best, strict=True))
            if not each.offset and each.values.index(value) < _COARSE
        ]
        fine = [index for index in range(len(best)) if index not in coarse]
        best = self._descend(best, fine)
        for index in coarse:
            for direction in (-1, 1):
                while not self._is_over(best):
                    moved = _with(best, index, self._unknowns[index].beside(best[index], direction, 0))
                    if np.array_equal(self._errors(moved), self._errors(best)):
                        break
                    if self._cost(moved := self._descend(moved, fine)) >= self._cost(best):
                        break
                    best = moved
        return best

    def _sides(self, point: Point, index: int, stride: float) -> list[np.ndarray]:
        """The slope on each side on which the range goes on."""
        ways = [way for way in (-1, 1) if self._unknowns[index].beside(point[index], way) != point[index]]
        return [self._slope(point, index, (way,), stride) for way in ways]

    def _slope(self, point: Point, index: int, directions: tuple[int, ...], stride: float = _STRIDE) -> np.ndarray:
        each = self._unknowns[index]
        ends = [point[index], *(each.beside(point[index], direction, stride) for direction in directions)]
        low, high = min(ends), max(ends)
        rise = self._errors(_with(point, index, high)) - self._errors(_with(point, index, low))
        return rise / (each.position(high) - each.position(low))

    def _positions(self, point: Sequence[int]) -> np.ndarray:
        return np.array([each.position(value) for each, value in zip(self._unknowns, point, strict=True)])

    def _moved(self, point: Point, free: list[int], positions: np.ndarray) -> Point:
        for index, position in zip(free, positions, strict=True):
            point = _with(point, index, self._unknowns[index].nearest(position))
        return point

    def _residuals(self, point: Point) -> np.ndarray:
        return np.append(self._errors(point), _PULL * (self._positions(point) - self._positions(self._start)))

    def _cost(self, point: Point) -> float:
        return float(np.sum(self._residuals(point) ** 2))

    def _is_over(self, best: Point) -> bool:
        error = np.sqrt(np.mean(self._errors(best) ** 2))
        return bool(error < _GOOD_ENOUGH or self._errors.cache_info().misses > _TRIALS)
