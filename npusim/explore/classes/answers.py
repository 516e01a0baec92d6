"""What a classifier answered for each sample, and how well."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from npusim.explore.classes.classifier import Classifier
from npusim.explore.classes.scores import Accuracy, accuracy_of, best_classes, count_agreeing
from npusim.explore.classes.source_scores import SourceScores


@dataclass(frozen=True)
class Answers:
    classifier: Classifier
    scores: np.ndarray  # as stored, with a row for each sample
    sample_names: Sequence[str] | None  # None unless it is a data set
    truths: np.ndarray | None = None
    why_no_accuracy: str = ""
    source: SourceScores | None = None
    why_no_agreement: str = ""

    @cached_property
    def accuracy(self) -> Accuracy | None:
        return None if self.truths is None else accuracy_of(self.scores, self.truths)

    @cached_property
    def source_accuracy(self) -> Accuracy | None:
        return None if self.truths is None or self.source is None else accuracy_of(self.source.scores, self.truths)

    @property
    def agreeing(self) -> int:
        """The samples for which the source model has the same top class."""
        return 0 if self.source is None else count_agreeing(self.scores, self.source.scores)

    def real_score(self, sample: int, number: int) -> float:
        return self.classifier.real_score(self.scores[sample, number].item())

    def to_dict(self) -> dict[str, Any]:
        return {
            "output": self.classifier.output,
            "accuracy": self.accuracy.to_dict() if self.accuracy else None,
            "why_no_accuracy": self.why_no_accuracy,
            "source": self._source_entry(),
            "why_no_agreement": self.why_no_agreement,
            "samples": [self._sample_entry(sample) for sample in range(len(self.scores))],
        }

    def _source_entry(self) -> dict[str, Any] | None:
        if self.source is None:
            return None
        return {
            "interpreter": self.source.interpreter,
            "agreement": self.agreeing / len(self.scores),
            "accuracy": self.source_accuracy.to_dict() if self.source_accuracy else None,
        }

    def _sample_entry(self, sample: int) -> dict[str, Any]:
        return {
            "name": self.sample_names[sample] if self.sample_names else None,
            "truth": None if self.truths is None else self._class_entry(sample, int(self.truths[sample])),
            "top": [self._class_entry(sample, number) for number in best_classes(self.scores[sample])],
        }

    def _class_entry(self, sample: int, number: int) -> dict[str, Any]:
        score = self.real_score(sample, number)
        return {
            "class": number,
            "name": self.classifier.name_of(number),
            "score": score if math.isfinite(score) else None,
        }
