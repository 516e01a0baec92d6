"""Where the regions lie in this process, for kernels that check nothing themselves."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from npusim.compute.memory import Memory
from npusim.ops.types import Span

_CACHE_LINE = 64


class NoKernel(Exception):
    """The kernels cannot do a step, or it cannot be proven that they do it exactly."""


def require(condition: object) -> None:
    if not condition:
        raise NoKernel


def aligned_zeros(nbytes: int) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to load."""
    spacious = np.zeros(nbytes + _CACHE_LINE, np.uint8)
    start = -spacious.ctypes.data % _CACHE_LINE
    return spacious[start : start + nbytes]


class Addresses:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._bases = {number: region.ctypes.data for number, region in memory.regions.items()}

    def to_read(self, span: Span) -> int:
        """The address at which the span's region starts, once the span is known to lie inside it."""
        self.memory.check(span, "a kernel's access")
        require(self.memory.regions[span.region].flags.c_contiguous)
        return self._bases[span.region]

    def to_write(self, span: Span) -> int:
        base = self.to_read(span)
        require(self.memory.regions[span.region].flags.writeable)
        return base

    def are_apart(self, first: Span, second: Span) -> bool:
        """Two regions may lie in the same memory."""
        distance = self._bases[second.region] - self._bases[first.region]
        return first.end <= second.start + distance or second.end + distance <= first.start


class Axis(NamedTuple):
    size: int
    stride: int


def never_overlap(run_bytes: int, axes: Iterable[Axis]) -> bool:
    """Whether runs that repeat along these axes all have bytes of their own. The order of writing them is then free."""
    reach = run_bytes
    for stride, count in sorted((abs(axis.stride), axis.size) for axis in axes if axis.size > 1):
        if stride < reach:
            return False
        reach += (count - 1) * stride
    return True
