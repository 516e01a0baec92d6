"""Proves that a stream takes the wrong data to an element, whatever its arithmetic may be.

The stream's addresses and windows say which bytes can reach the element. It is wrong if the element depends on a
byte that is no operand of the source's operators, or if the reference depends on an operand that cannot reach it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from npudriver.errors import Fault
from npusim.debug.verification.causes.ancestry import HOST, Ancestry, Origin, ancestry_of
from npusim.debug.verification.causes.evidence import Evidence
from npusim.debug.verification.causes.journal import Command
from npusim.debug.verification.causes.replay import Changes

_ELEMENTS_TRIED = 6


class Misplacement(NamedTuple):
    kind: Literal["unwritten", "foreign", "outside", "missing"]
    text: str
    tensor: int | None  # the anchor whose elements should not be there, or are missing


def misplacement(evidence: Evidence) -> Misplacement | None:
    """Tries a few of the elements that differ, since one may be at a clamp, which hides what it depends on."""
    spread = np.linspace(0, len(evidence.differing) - 1, _ELEMENTS_TRIED).astype(int)
    used = {tensor: evidence.part.used_elements(tensor, evidence.known) for tensor in evidence.part.inputs}
    for element in evidence.differing[np.unique(spread)].tolist():
        ancestry = ancestry_of(evidence, np.array([element]))
        for origin in _strays(ancestry, used):
            if _matters(evidence, element, origin):
                return _stray_found(evidence, element, origin)
        if missing := _missing_operand(evidence, element, ancestry):
            return missing
    return None


def _strays(ancestry: Ancestry, used: dict[int, np.ndarray]) -> Iterator[Origin]:
    for origin in ancestry.origins:
        stray = origin.only(~used[origin.tensor][origin.elements]) if origin.tensor in used else origin
        if len(stray.addresses):
            yield stray


def _matters(evidence: Evidence, element: int, origin: Origin) -> bool:
    """A byte under a weight of zero is read and does no harm, so the bytes are spoilt to see the element change."""
    journal = evidence.run.journal
    if any(reader == HOST or not isinstance(journal[reader], Command) for reader in set(origin.readers.tolist())):
        return True
    spoilt = defaultdict(list)
    for reader, address in zip(origin.readers.tolist(), origin.addresses.tolist(), strict=True):
        spoilt[reader].append(address)
    with suppress(Fault):  # spoilt weights may not decode
        run = evidence.inquiry.replayed(Changes(spoilt={reader: np.array(at) for reader, at in spoilt.items()}))
        return bool(evidence.simulated(run).flat[element] != evidence.ours.flat[element])
    return False


def _stray_found(evidence: Evidence, element: int, origin: Origin) -> Misplacement:
    ours, reader = evidence.element(evidence.tensor, element), int(origin.readers[0])
    if reader == HOST:
        use = f"the place of {ours} holds"
    elif isinstance(command := evidence.run.journal[reader], Command):
        use = f"for {ours}, the {command} reads"
    else:
        use = f"for {ours}, the CPU reads"
    if origin.tensor is None:
        return Misplacement("unwritten", f"{use} bytes that nothing has written", None)
    theirs = evidence.element(origin.tensor, int(origin.elements[0]))
    if origin.tensor in evidence.part.inputs:
        return Misplacement("outside", f"{use} {theirs}, which the source's slice leaves out", origin.tensor)
    return Misplacement("foreign", f"{use} {theirs}, which has no part in it", origin.tensor)


def _missing_operand(evidence: Evidence, element: int, ancestry: Ancestry) -> Misplacement | None:
    """Changes all that cannot reach the element. If the reference's element moves, halving finds one culprit."""
    for tensor in evidence.part.inputs:
        values = evidence.known[tensor]
        unreached = np.setdiff1d(np.arange(values.size), ancestry.elements_of(tensor))
        for other in _other_values(values) if len(unreached) else ():
            if (culprit := _first_that_moves(evidence, element, tensor, unreached, other)) is not None:
                ours, theirs = evidence.element(evidence.tensor, element), evidence.element(tensor, culprit)
                text = f"{ours} depends on {theirs}, and no command of the stream carries that to it"
                return Misplacement("missing", text, tensor)
    return None


def _other_values(values: np.ndarray) -> Iterator[np.ndarray]:
    """Random ones, and each end of the range, since only that may bring a sum back from its clamp."""
    if values.dtype.kind in "iu":
        low, high = np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
        yield np.random.default_rng(0).integers(low, high, values.size, values.dtype, endpoint=True)
        yield from (np.full(values.size, end, values.dtype) for end in (low, high))
    else:
        yield np.logical_not(values).astype(values.dtype).ravel()


def _first_that_moves(
    evidence: Evidence, element: int, tensor: int, candidates: np.ndarray, other: np.ndarray
) -> int | None:
    def moves(count: int) -> bool:
        changed = evidence.known[tensor].copy()
        changed.flat[candidates[:count]] = other[candidates[:count]]
        result = evidence.part.evaluate({**evidence.known, tensor: changed})
        return bool(result.flat[element] != evidence.theirs.flat[element])

    still, moved = 0, len(candidates)
    if moves(still) or not moves(moved):  # a reference that moves of itself proves nothing
        return None
    while moved - still > 1:
        middle = (still + moved) // 2
        still, moved = (still, middle) if moves(middle) else (middle, moved)
    return int(candidates[still])
