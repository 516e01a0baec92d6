"""What lies at each bus address.

It knows no ports. A port is a way to a memory: the driver chooses one for each region, whatever lies there.
"""

import mmap
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from npudriver.errors import Error


class Remote(Protocol):
    """Whatever holds a memory's bytes outside this process, such as an emulator. It takes bus addresses."""

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


@dataclass(frozen=True, eq=False)
class BusMemory:
    name: str
    address: int
    data: np.ndarray  # its bytes; with a remote, a working copy of those that were last fetched
    remote: Remote | None = None

    @classmethod
    def elsewhere(cls, name: str, address: int, size: int, remote: Remote) -> "BusMemory":
        # Pages that nothing touches cost nothing. Unlike NumPy's, a vast mapping of this kind cannot make a fork fail.
        return cls(name, address, np.frombuffer(mmap.mmap(-1, size), np.uint8), remote)

    @property
    def end(self) -> int:
        return self.address + len(self.data)


class AddressSpace:
    """The memories and their addresses are fixed. Only their bytes change."""

    def __init__(self, memories: Iterable[BusMemory]) -> None:
        self.memories = tuple(sorted(memories, key=lambda memory: memory.address))
        for lower, upper in pairwise(self.memories):
            if lower.end > upper.address:
                raise Error(f"the memories '{lower.name}' and '{upper.name}' overlap at {upper.address:#x}")
        self._starts = [memory.address for memory in self.memories]
        self.has_remotes = any(memory.remote is not None for memory in self.memories)

    def memory_at(self, address: int) -> BusMemory | None:
        """The address just past a memory counts as its own, since an empty region may start there."""
        below = bisect_right(self._starts, address)
        if below and address <= self.memories[below - 1].end:
            return self.memories[below - 1]
        return None

    def bytes_from(self, address: int) -> np.ndarray | None:
        """A live view, from the address to the end of its memory."""
        memory = self.memory_at(address)
        return None if memory is None else memory.data[address - memory.address :]

    def fetch(self, ranges: Iterable[range]) -> None:
        """Brings the working copies up to date at those addresses."""
        for remote, address, copy in self._remote_parts(ranges):
            copy[:] = np.frombuffer(remote.read(address, len(copy)), np.uint8)

    def store(self, ranges: Iterable[range]) -> None:
        """Sends what the working copies hold at those addresses back to where it lives."""
        for remote, address, copy in self._remote_parts(ranges):
            remote.write(address, copy.tobytes())

    def _remote_parts(self, ranges: Iterable[range]) -> Iterator[tuple[Remote, int, np.ndarray]]:
        if not self.has_remotes:
            return
        for addresses in ranges:
            for memory in self.memories:
                start = max(addresses.start, memory.address)
                end = min(addresses.stop, memory.end)
                if memory.remote is not None and start < end:
                    yield memory.remote, start, memory.data[start - memory.address : end - memory.address]
