"""Arithmetic on scores, which have a row for each sample and a column for each class.

Quantised scores often tie. A tie never counts in the model's favour.
"""

from typing import Any, NamedTuple

import numpy as np

TOP = 5


class Accuracy(NamedTuple):
    """Counts of samples."""

    samples: int
    top1: int
    top5: int | None  # None if there are so few classes that it could not be missed
    ties: int  # the true class shares the highest score, so the sample is not among `top1`

    def to_dict(self) -> dict[str, Any]:
        top5 = None if self.top5 is None else self.top5 / self.samples
        return {"top1": self.top1 / self.samples, "top5": top5, "counts": self._asdict()}


def _comparable(scores: np.ndarray) -> np.ndarray:
    """NaN is the worst of scores, and unsigned ones can be negated."""
    return np.where(np.isnan(scores), -np.inf, scores.astype(np.float64))


def best_classes(row: np.ndarray) -> list[int]:
    """The highest first, and of equal scores the lowest number, as argmax has it."""
    return np.argsort(-_comparable(row), kind="stable")[:TOP].tolist()


def ranks_of(scores: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Each true class's place, from 1, behind all that tie with it."""
    scores = _comparable(scores)
    return (scores >= scores[np.arange(len(scores)), truths, np.newaxis]).sum(axis=1)


def _is_highest(scores: np.ndarray) -> np.ndarray:
    scores = _comparable(scores)
    return scores == scores.max(axis=1, keepdims=True)


def accuracy_of(scores: np.ndarray, truths: np.ndarray) -> Accuracy:
    ranks = ranks_of(scores, truths)
    top1 = int((ranks == 1).sum())
    top5 = int((ranks <= TOP).sum()) if scores.shape[1] > TOP else None
    at_the_top = int(_is_highest(scores)[np.arange(len(scores)), truths].sum())
    return Accuracy(len(scores), top1, top5, at_the_top - top1)


def count_agreeing(scores: np.ndarray, others: np.ndarray) -> int:
    """The samples in which just the same classes have the highest score."""
    return int((_is_highest(scores) == _is_highest(others)).all(axis=1).sum())
