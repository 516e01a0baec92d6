"""Exact sets of addresses, as sorted runs of bytes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Grid(NamedTuple):
    """`length` bytes at `start`, repeated along each (count, stride) axis."""

    start: int
    length: int
    axes: tuple[tuple[int, int], ...] = ()

    def simplified(self) -> "Grid":
        """The same bytes with positive strides, and with the axes that leave no gap joined into the run."""
        if any(count <= 0 for count, _ in self.axes):
            return Grid(self.start, 0)
        start, length, axes = self.start, self.length, []
        for count, stride in sorted(self.axes, key=lambda axis: abs(axis[1])):
            start += min(0, (count - 1) * stride)
            if abs(stride) <= length:
                length += (count - 1) * abs(stride)
            elif count > 1:
                axes.append((count, abs(stride)))
        return Grid(start, length, tuple(axes)) if self.length else Grid(start, 0)


class ByteSet:
    """Runs never touch or overlap."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray) -> None:
        self.starts, self.ends = starts, ends

    @classmethod
    def of(cls, grids: Iterable[Grid]) -> "ByteSet":
        starts, ends = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for grid in grids:
            if grid.length > 0:
                corners = np.array([grid.start], np.int64)
                for count, stride in grid.axes:
                    corners = (np.arange(count)[:, None] * stride + corners).ravel()
                starts.append(corners)
                ends.append(corners + grid.length)
        return cls._joined(starts, ends)

    @classmethod
    def _joined(cls, all_starts: Sequence[np.ndarray], all_ends: Sequence[np.ndarray]) -> "ByteSet":
        starts, ends = (np.sort(np.concatenate(edges), kind="stable") for edges in (all_starts, all_ends))
        if len(starts) < 2:
            return cls(starts, ends)
        gaps = starts[1:] > ends[:-1]
        return cls(starts[np.append(True, gaps)], ends[np.append(gaps, True)])

    def __len__(self) -> int:
        """The number of runs."""
        return len(self.starts)

    def __or__(self, other: "ByteSet") -> "ByteSet":
        if not other:
            return self
        near = self._near(other)
        return self._spliced(near, self._joined((self.starts[near], other.starts), (self.ends[near], other.ends)))

    def __and__(self, other: "ByteSet") -> "ByteSet":
        if not (self and other) or self.low >= other.high or other.low >= self.high:
            return NOTHING
        first = np.searchsorted(other.ends, self.starts, "right")
        counts = np.searchsorted(other.starts, self.ends, "left") - first
        own = np.repeat(np.arange(len(self)), counts)
        theirs = np.arange(len(own)) + (first - np.cumsum(counts) + counts)[own]
        return ByteSet(
            np.maximum(self.starts[own], other.starts[theirs]), np.minimum(self.ends[own], other.ends[theirs])
        )

    def __sub__(self, other: "ByteSet") -> "ByteSet":
        if not (self and other):
            return self
        own, theirs = self._near(other), other._near(self)
        gaps = ByteSet(np.append(self.low - 1, other.ends[theirs]), np.append(other.starts[theirs], self.high + 1))
        return self._spliced(own, ByteSet(self.starts[own], self.ends[own]) & gaps)

    def _near(self, other: "ByteSet") -> slice:
        """The runs that touch the other's extent. Working on these alone keeps a large set cheap."""
        return slice(np.searchsorted(self.ends, other.low), np.searchsorted(self.starts, other.high, "right"))

    def _spliced(self, old: slice, new: "ByteSet") -> "ByteSet":
        return ByteSet(
            np.concatenate((self.starts[: old.start], new.starts, self.starts[old.stop :])),
            np.concatenate((self.ends[: old.start], new.ends, self.ends[old.stop :])),
        )

    def moved(self, distance: int) -> "ByteSet":
        return ByteSet(self.starts + distance, self.ends + distance)

    @property
    def low(self) -> int:
        return int(self.starts[0])

    @property
    def high(self) -> int:
        return int(self.ends[-1])

    @property
    def nbytes(self) -> int:
        return int((self.ends - self.starts).sum())


NOTHING = ByteSet.of(())
