"""Gives the host's buffers their bus addresses."""

from typing import NamedTuple

import numpy as np

_PAGE = 4096


class Allocation(NamedTuple):
    name: str
    address: int
    buffer: np.ndarray  # of bytes


class Allocator:
    """Each buffer starts a page and has a gap after it. Page 0 stays empty, so an unset base leads nowhere."""

    def __init__(self) -> None:
        self.allocations: list[Allocation] = []
        self._next_address = _PAGE

    def place(self, name: str, buffer: np.ndarray) -> int:
        """Returns the buffer's address."""
        address = self._next_address
        self.allocations.append(Allocation(name, address, buffer))
        pages = len(buffer) // _PAGE + 1
        self._next_address += pages * _PAGE
        return address
