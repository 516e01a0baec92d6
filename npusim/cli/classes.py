"""What `run` does for a classifier, before the run and after it."""

from dataclasses import replace

from npudriver import Error
from npusim.cli.output import progress
from npusim.explore.classes.answers import Answers
from npusim.explore.classes.classifier import classifier_of
from npusim.explore.classes.source_scores import source_scores
from npusim.explore.classes.truths import Unlabelled, truths_of
from npusim.inputs.labels import Labels
from npusim.inputs.samples import Samples
from npusim.result import Result
from npusim.simulator import Simulator


class Classifying:
    """Made before the run, so that labels which do not fit are refused at once."""

    def __init__(
        self, simulator: Simulator, samples: Samples | None, labels: Labels | None, needs_accuracy: bool
    ) -> None:
        self._simulator, self._samples = simulator, samples
        self._classifier = classifier_of(simulator.outputs, labels)
        self._truths, self._why_no_accuracy = None, ""
        self.assumptions = self._classifier.assumptions
        try:
            self._truths, assumptions = truths_of(samples, self._classifier)
            self.assumptions += assumptions
        except Unlabelled as reason:
            if needs_accuracy:
                raise Error(f"--min-accuracy has no accuracy to judge: {reason}") from None
            self._why_no_accuracy = str(reason)

    def answers(self, result: Result, reset: bool) -> Answers:
        """For a data set, this runs the source model too."""
        assert result.outputs
        classifier, samples = self._classifier, self._samples
        scores, needed = result.outputs[classifier.output], classifier.class_count * len(samples or [None])
        if scores.size != needed:
            raise Error(f"output '{classifier.tensor.name}' took the shape {scores.shape}, so it is not the scores")
        names = samples.names if samples else None
        rows = scores.reshape(-1, classifier.class_count)
        answers = Answers(classifier, rows, names, self._truths, self._why_no_accuracy)
        if not (samples and names):
            return replace(answers, why_no_agreement="the input is not a data set")
        try:
            with progress(samples, "Running the source model") as tracked:
                return replace(answers, source=source_scores(self._simulator, classifier.output, tracked, reset))
        except Error as reason:
            return replace(answers, why_no_agreement=str(reason))
