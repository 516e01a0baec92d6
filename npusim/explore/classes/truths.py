"""The true class of each sample of a data set, from its class folders or its label column."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npusim.explore.classes.classifier import Classifier
from npusim.inputs.sample_table import Table, TrueLabel
from npusim.inputs.samples import Samples, folder_of, labelled_table_of

_NUMBER = re.compile(r"([0-9]{1,9})(\.0+)?")  # a spreadsheet may have made floats of them
_WAYS = "put the samples in a folder for each class, or give --input a table with a label column"


class Unlabelled(Error):
    """The data set does not say which class each sample has. It can still run."""


class Truths(NamedTuple):
    classes: np.ndarray
    assumptions: list[str]


def truths_of(samples: Samples | None, classifier: Classifier) -> Truths:
    if not (samples and samples.names):
        raise Unlabelled(f"the input is not a data set; {_WAYS}")
    if table := labelled_table_of(samples):
        return _of_table(table, classifier)
    if folder := folder_of(samples):
        return _of_folders(folder, samples.names, classifier)
    raise Unlabelled(f"the samples have no labels; {_WAYS}")


def _of_table(table: Table, classifier: Classifier) -> Truths:
    if table.class_count is None:
        return _resolved(table.labels, classifier)
    if table.class_count not in (classifier.class_count, classifier.class_count - classifier.first_class):
        counts = f"{table.class_count:,} classes, and the model has {classifier.class_count:,}"
        raise Error(f"{table.labels[0].place}: its second column says that there are {counts}")
    return _by_number(table.labels, classifier)


def _of_folders(folder: Path, names: Sequence[str], classifier: Classifier) -> Truths:
    """If no folder at all is a class, then the folders only keep the files in order."""
    subfolders = [name.partition("/")[0] if "/" in name else "" for name in names]
    if not any(_is_a_class(subfolder, classifier) for subfolder in set(subfolders)):
        tables = sorted(path for path in folder.glob("*.csv"))
        remedy = (
            f"to use a table's labels, give it in place of the folder, as in --input {tables[0]}" if tables else _WAYS
        )
        raise Unlabelled(f"no folder in {folder} has the name or the number of a class; {remedy}")
    if "" in subfolders:
        raise Error(f"{folder / names[subfolders.index('')]} is in no class folder, as the other samples are")
    return _resolved([TrueLabel(subfolder, str(folder / subfolder)) for subfolder in subfolders], classifier)


def _is_a_class(word: str, classifier: Classifier) -> bool:
    return _is_a_name(word, classifier) or _class_numbered(word, classifier) is not None


def _is_a_name(word: str, classifier: Classifier) -> bool:
    return bool(classifier.labels and classifier.labels.positions_of(word))


def _class_numbered(word: str, classifier: Classifier) -> int | None:
    match = _NUMBER.fullmatch(word)
    return classifier.numbers.index(int(match[1])) if match and int(match[1]) in classifier.numbers else None


def _resolved(labels: Sequence[TrueLabel], classifier: Classifier) -> Truths:
    """Names come first, since a class may be called '7' and not be class 7."""
    words = {label.word for label in labels}
    if all(map(_NUMBER.fullmatch, words)) and not all(_is_a_name(word, classifier) for word in words):
        return _by_number(labels, classifier)
    if classifier.labels is None:
        stray = next(label for label in labels if not _NUMBER.fullmatch(label.word))
        raise Unlabelled(f"{stray.place}: '{stray.word}' is not the number of a class, and no --labels names them")
    return Truths(np.array([_class_named(label, classifier) for label in labels]), [])


def _by_number(labels: Sequence[TrueLabel], classifier: Classifier) -> Truths:
    numbers = [_class_numbered(label.word, classifier) for label in labels]
    if None in numbers:
        stray, known = labels[numbers.index(None)], classifier.numbers
        raise Error(
            f"{stray.place}: '{stray.word}' is not the number of a class, from {max(known[0], 0)} to {known[-1]}"
        )
    names = classifier.labels
    counted = f"the names in {names.path} from {names.first_number}" if names else "the model's scores from 0"
    return Truths(np.array(numbers), [f"the samples' labels count {counted}"])


def _class_named(label: TrueLabel, classifier: Classifier) -> int:
    assert classifier.labels
    numbers = [position + classifier.first_class for position in classifier.labels.positions_of(label.word)]
    if len(numbers) > 1:
        raise Error(f"{label.place}: '{label.word}' is the name of {len(numbers)} classes in {classifier.labels.path}")
    if not numbers or numbers[0] < 0:
        raise Error(f"{label.place}: '{label.word}' is not one of the model's classes in {classifier.labels.path}")
    return numbers[0]
