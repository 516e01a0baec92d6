"""Follows some bytes back through a journal, to the anchors and the unwritten memory that they can come from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from npusim.debug.verification.causes.evidence import Evidence
from npusim.debug.verification.causes.journal import FIRST_UNPLANNED_TENSOR, NO_BYTES, STORE_BYTES, Command, Event

HOST = -1  # in place of an event: the bytes are those that the search started from


class Origin(NamedTuple):
    """Bytes at which the search ended. The arrays have one entry a byte."""

    tensor: int | None  # None if nothing wrote them
    elements: np.ndarray
    addresses: np.ndarray
    readers: np.ndarray  # by their place in the journal
    writer: Event | None = None

    def only(self, mask: np.ndarray) -> "Origin":
        return self._replace(elements=self.elements[mask], addresses=self.addresses[mask], readers=self.readers[mask])


@dataclass
class Ancestry:
    origins: list[Origin] = field(default_factory=list)
    path: list[Command] = field(default_factory=list)  # the last comes first
    finals: set[Event] = field(default_factory=set)  # those that wrote the bytes which the search started from

    def elements_of(self, tensor: int) -> np.ndarray:
        found = (origin.elements for origin in self.origins if origin.tensor == tensor)
        return np.concatenate([NO_BYTES, *found])


class _Wanted:
    """The bytes whose writers are still to be found, in order, and the event that reads each."""

    def __init__(self) -> None:
        self.addresses = self.readers = NO_BYTES

    def add(self, addresses: np.ndarray, reader: int) -> None:
        readers = np.concatenate([np.full(len(addresses), reader), self.readers])
        self.addresses, first = np.unique(np.concatenate([addresses, self.addresses]), return_index=True)
        self.readers = readers[first]

    def remove(self, slots: np.ndarray) -> None:
        self.addresses, self.readers = np.delete(self.addresses, slots), np.delete(self.readers, slots)

    def has_any_in(self, extent: range) -> bool:
        first, end = np.searchsorted(self.addresses, (extent.start, extent.stop))
        return bool(first < end)


def ancestry_of(evidence: Evidence, elements: np.ndarray) -> Ancestry:
    """Of some elements of the tensor that differs."""
    found, wanted, starts = Ancestry(), _Wanted(), evidence.bytes_of(elements)
    for position in reversed(range(max(starts))):
        if position + 1 in starts:
            wanted.add(starts[position + 1], HOST)
        if any(map(wanted.has_any_in, evidence.run.journal[position].extents())):
            _go_back(evidence, position, wanted, found)
    unwritten = Origin(None, np.zeros_like(wanted.addresses), wanted.addresses, wanted.readers)
    found.origins.append(unwritten.only(~_start_with_values(evidence, wanted.addresses)))
    return found


def _go_back(evidence: Evidence, position: int, wanted: _Wanted, found: Ancestry) -> None:
    """What an event wrote is either part of an anchor, or gives way to what the event read."""
    event = evidence.run.journal[position]
    written = event.written()
    slots = np.searchsorted(wanted.addresses, written).clip(max=len(wanted.addresses) - 1)
    is_wanted = wanted.addresses[slots] == written
    if not is_wanted.any():
        return
    met = slots[is_wanted]
    for tensor in evidence.anchors:
        if (numbers := evidence.element_numbers(position, tensor)) is not None:
            elements = np.broadcast_to(numbers[..., None], written.shape)[is_wanted]
            found.origins.append(Origin(tensor, elements, wanted.addresses[met], wanted.readers[met], event))
            wanted.remove(met)
            return
    if HOST in wanted.readers[met]:
        found.finals.add(event)
    wanted.remove(met)
    wanted.add(event.read_for(is_wanted.any(axis=-1)), position)
    if isinstance(event, Command):
        found.path.append(event)


def _start_with_values(evidence: Evidence, addresses: np.ndarray) -> np.ndarray:
    """Constants hold what the file gives them. So may any byte of a program that keeps state."""
    program = evidence.program
    if any(tensor.variable for tensor in evidence.source.tensors):
        return np.ones(len(addresses), bool)
    constants = [number for number, memory in enumerate(program.memories) if memory.role == "constants"]
    constants += [FIRST_UNPLANNED_TENSOR + number for number, tensor in enumerate(program.tensors) if tensor.data]
    return np.isin(addresses // STORE_BYTES, constants)
