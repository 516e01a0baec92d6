"""One simulated array against what was expected of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npusim.debug.verification.findings import SEVERITY, Comparison
from npusim.debug.verification.reference import distance


class Subject(NamedTuple):
    """What is compared, and with what. These are the first fields of a `Comparison`."""

    layer: str
    operator: str
    source_index: int
    slot: int
    interpreter: str


def compare(
    subject: Subject, sample: int, ours: np.ndarray, theirs: np.ndarray, allowed: float | np.ndarray
) -> Comparison:
    apart = exact_distance(ours, theirs)
    beyond = apart > allowed
    wrong = np.flatnonzero(beyond if beyond.any() else apart)
    largest, most = float(apart.max(initial=0)), float(np.max(allowed, initial=0))
    found = Comparison(*subject, "equal", sample, ours.size, len(wrong), largest, most)
    if not len(wrong):
        return found
    at = tuple(map(int, np.unravel_index(wrong[0], ours.shape)))
    verdict = "differs" if beyond.any() else "close"
    return replace(found, verdict=verdict, element=at, simulated=ours[at].item(), expected=theirs[at].item())


def worst_of(comparisons: Iterable[Comparison]) -> Comparison:
    """The first with the worst verdict."""
    return max(comparisons, key=lambda found: SEVERITY.index(found.verdict))


def exact_distance(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if "f" in (ours.dtype.kind, theirs.dtype.kind):
        return distance(ours, theirs)
    # A float would lose the low bits of large integers. An unsigned difference wraps to the right value.
    high, low = np.maximum(ours, theirs), np.minimum(ours, theirs)
    return np.subtract(high.astype(np.uint64), low.astype(np.uint64))
