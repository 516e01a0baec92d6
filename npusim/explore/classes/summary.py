"""A classifier's answers as lines below the summary of a run."""

from collections.abc import Sequence

import numpy as np

from npusim.explore.classes.answers import Answers
from npusim.explore.classes.scores import best_classes, ranks_of
from npusim.views.summary import fact, facts

_SAMPLES_LISTED = 5


def summary(answers: Answers) -> list[str]:
    if not answers.sample_names:
        return facts("Classes", [_scored(answers, 0, number) for number in best_classes(answers.scores[0])])
    return [*_samples(answers, answers.sample_names), *_accuracy(answers), *fact("Agreement", _agreement(answers))]


def _scored(answers: Answers, sample: int, number: int) -> str:
    return f"{answers.classifier.name_of(number)} ({answers.real_score(sample, number):.3g})"


def _share(count: int, total: int) -> str:
    """It is 100% only if nothing is missing."""
    share = count / total
    return f"{share if count == total else min(share, 0.999):.1%} ({count:,} of {total:,})"


def _samples(answers: Answers, names: Sequence[str]) -> list[str]:
    """The first that are wrong, or with no labels just the first."""
    truths = answers.truths
    listed = np.arange(len(names)) if truths is None else np.flatnonzero(ranks_of(answers.scores, truths) > 1)
    lines = [f"{names[sample]}: {_answer(answers, sample)}" for sample in listed[:_SAMPLES_LISTED]]
    if len(listed) > _SAMPLES_LISTED:
        lines.append(f"and {len(listed) - _SAMPLES_LISTED:,} more, which --json lists")
    return facts("Classes" if truths is None else "Wrong", lines)


def _answer(answers: Answers, sample: int) -> str:
    best = best_classes(answers.scores[sample])
    if answers.truths is None:
        return _scored(answers, sample, best[0])
    truth = int(answers.truths[sample])
    rival = next(number for number in best if number != truth)
    outcome = "ties with" if answers.scores[sample, rival] == answers.scores[sample, truth] else "beats"
    return f"{_scored(answers, sample, rival)} {outcome} {_scored(answers, sample, truth)}"


def _accuracy(answers: Answers) -> list[str]:
    accuracy = answers.accuracy
    if accuracy is None:
        return fact("Accuracy", f"not measured: {answers.why_no_accuracy}")
    ties = f"; {accuracy.ties:,} more tied for first place, which counts as wrong" if accuracy.ties else ""
    return [
        *fact("Top-1", _share(accuracy.top1, accuracy.samples) + ties),
        *fact("Top-5", "" if accuracy.top5 is None else _share(accuracy.top5, accuracy.samples)),
    ]


def _agreement(answers: Answers) -> str:
    if answers.source is None:
        return f"not measured: {answers.why_no_agreement}"
    share = _share(answers.agreeing, len(answers.scores))
    text = f"{share} with the top class of the source model on {answers.source.interpreter}"
    own = answers.source_accuracy
    return f"{text}, whose top-1 is {_share(own.top1, own.samples)}" if own else text
