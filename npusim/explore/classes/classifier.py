"""Which of a model's outputs holds its scores, and what its classes are called."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from npudriver.errors import Error
from npudriver.program import Tensor
from npusim.inputs.labels import Labels
from npusim.inputs.tensor_files import described


class Classifier(NamedTuple):
    output: int  # the position of the scores among the outputs
    tensor: Tensor
    labels: Labels | None = None
    first_class: int = 0  # that which the label file's first name is for

    @property
    def class_count(self) -> int:
        return math.prod(self.tensor.shape)

    @property
    def numbers(self) -> range:
        """What a data set calls the classes, in order. It counts as the label file does, if there is one."""
        first = (self.labels.first_number if self.labels else 0) - self.first_class
        return range(first, first + self.class_count)

    def name_of(self, number: int) -> str:
        if self.labels is None:
            return f"class {number}"
        return self.labels.names[number - self.first_class] if number >= self.first_class else "background"

    def real_score(self, stored: float) -> float:
        quantization = self.tensor.quantization
        if self.tensor.dtype.kind == "f" or not (quantization and quantization.scale > 0):
            return stored
        return (stored - quantization.zero_point) * quantization.scale

    @property
    def assumptions(self) -> list[str]:
        if not (self.labels and self.first_class):
            return []
        if self.first_class > 0:
            return [f"the model's class 0 is the background, which {self.labels.path} leaves out"]
        return [f"the model has no class for '{self.labels.names[0]}', the first name in {self.labels.path}"]


def classifier_of(outputs: Sequence[Tensor], labels: Labels | None) -> Classifier:
    """Scores are one row of several values. Among several such outputs, the number of labels decides."""
    rows = [Classifier(position, tensor, labels) for position, tensor in enumerate(outputs) if _is_a_row(tensor)]
    if not rows:
        listed = ", ".join(f"'{tensor.name}' ({described(tensor)})" for tensor in outputs) or "none"
        raise Error(f"no output is one row with a score for each of several classes; the outputs are: {listed}")
    fitting = rows if labels is None else _fitting(rows, labels)
    if len(fitting) > 1:
        names = " and ".join(f"'{row.tensor.name}'" for row in fitting)
        raise Error(f"the outputs {names} could each be the scores, so the model's classes are not known")
    return fitting[0]


def _is_a_row(tensor: Tensor) -> bool:
    return sum(size != 1 for size in tensor.shape) == 1 and tensor.nbytes > 0 and tensor.dtype.kind in "iuf"


def _fitting(rows: Sequence[Classifier], labels: Labels) -> list[Classifier]:
    firsts = ((row, labels.first_class_of(row.class_count)) for row in rows)
    if fitting := [row._replace(first_class=first) for row, first in firsts if first is not None]:
        return fitting
    names = labels.names
    span = f"{len(names):,} classes, from '{names[0][:40]}' to '{names[-1][:40]}'" if names[1:] else "1 class"
    counts = " and ".join(f"output '{row.tensor.name}' has {row.class_count:,} scores" for row in rows)
    raise Error(f"{labels.path} names {span}, but {counts}; give one name a line, and nothing else")
