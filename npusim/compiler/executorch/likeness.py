"""Holds a delegate's stream against a new compilation of a TOSA model.

They need not be equal. Another release of Vela makes another stream, and `verify` is there for streams that are wrong.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from npudriver.program import Label
from npusim.compiler.executorch.fingerprints import Fingerprint
from npusim.ops.types import Operation

_MOST = 0.5  # the share that two streams of one model have in common, at least


class Likeness(NamedTuple):
    """The greater is the more alike."""

    identical: float  # the share of the operations that do just the same
    learnt: float  # the share of the values from training and calibration that are the same

    @property
    def is_same_model(self) -> bool:
        return self.learnt >= _MOST


def likeness(ours: Sequence[Fingerprint], theirs: Sequence[Fingerprint]) -> Likeness:
    def share(features: Callable[[Fingerprint], Sequence[Hashable]]) -> float | None:
        first, second = ({feature for each in side for feature in features(each)} for side in (ours, theirs))
        return len(first & second) / max(len(first), len(second)) if first or second else None

    identical = share(lambda each: [each.identity]) or 0
    # Models have tables and scales in common, such as a softmax's, so those count only where there are no weights.
    of_weights = [share(lambda each: each.channels), share(lambda each: each.constants if each.channels else ())]
    if of_weights[0] is not None:
        return Likeness(identical, max(filter(None, of_weights), default=0))
    others = share(_calibrated)
    return Likeness(identical, float(identical == 1) if others is None else others)


def _calibrated(each: Fingerprint) -> Sequence[Hashable]:
    """A scale that is a power of two tells nothing about the model."""
    op = each.work
    scales = (op.scale, op.ifm_scale, op.ifm2_scale) if isinstance(op, Operation) else ()
    return [*each.constants, *(scale.multiplier for scale in scales if scale.multiplier.bit_count() > 1)]


class _Side:
    def __init__(self, works: Sequence[Fingerprint]) -> None:
        self.works = works
        self.labels: dict[int, Label | None] = {}  # of those that have a counterpart, by offset

    def unpaired(self, key: Callable[[Fingerprint], Hashable], anchored: bool) -> dict[Hashable, list[Fingerprint]]:
        """In groups of one key. If they are `anchored`, a group also follows one layer that has been paired."""
        groups: dict[Hashable, list[Fingerprint]] = defaultdict(list)
        anchor = None
        for each in self.works:
            if each.work.offset in self.labels:
                anchor = self.labels[each.work.offset]
            else:
                groups[key(each), anchor if anchored else None].append(each)
        return groups


def borrowed_labels(
    works: Sequence[Fingerprint], fresh: Sequence[Fingerprint], labels: Mapping[int, Label]
) -> dict[int, Label | None]:
    """For each work that has a counterpart in the fresh stream, that one's label. The surest pairs are made first."""
    ours, theirs = _Side(works), _Side(fresh)
    rounds: list[tuple[Callable[[Fingerprint], Hashable], bool]] = [
        (lambda each: each.identity, False),
        (lambda each: each.identity, True),
        (lambda each: (each.kind, each.settings), True),
        (lambda each: each.kind, True),
        (lambda each: (isinstance(each.work, Operation), each.elements), True),
    ]
    for key, anchored in rounds:
        counterparts = theirs.unpaired(key, anchored)
        for name, group in ours.unpaired(key, anchored).items():
            others = counterparts.get(name, [])
            lent = [labels.get(each.work.offset) for each in others]
            if paired := _in_pairs(group, others, lent):
                ours.labels |= zip((each.work.offset for each in group), paired, strict=True)
                theirs.labels |= zip((each.work.offset for each in others), lent, strict=True)
    return ours.labels


def _in_pairs(
    group: Sequence[Fingerprint], others: Sequence[Fingerprint], lent: list[Label | None]
) -> list[Label | None]:
    """A label for each of the group, if the others are the same pieces, or one layer of the same size."""
    sizes, other_sizes = ([each.elements for each in side] for side in (group, others))
    if sizes == other_sizes:
        return lent
    return lent[:1] * len(group) if len(set(lent)) == 1 and sum(sizes) == sum(other_sizes) else []
