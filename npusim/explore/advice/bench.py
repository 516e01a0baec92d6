"""Runs trials against one run, and keeps what came of each."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from npudriver.errors import Error
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import Measured, NotTried, Outcome, Trial
from npusim.explore.advice.workers import Meanwhile, Workers
from npusim.support.text import counted, printable, size_text

_log = logging.getLogger(__name__)

OnTrial = Callable[[str], None]  # is told of each trial, in words, when its turn comes


class Bench:
    def __init__(self, base: Subject, on_trial: OnTrial | None = None) -> None:
        self.base = base
        self.outcomes: list[Outcome] = []
        self.not_tried: list[NotTried] = []
        self.most_trials = 0  # that its owner expects, for the report of progress
        self._on_trial = on_trial or (lambda text: _log.info("%s", printable(text)))
        self._started = 0
        self.as_it_is = self._outcome(Trial("Leave it as it is", "arena_size", "compilation"), base.measured)

    def try_all(self, trials: Iterable[Trial | NotTried], meanwhile: Meanwhile | None = None) -> list[Outcome]:
        """Returns the outcomes of those that could be run."""
        found = []
        for each in self.outcomes_of(trials, meanwhile):
            if isinstance(each, NotTried):
                self.not_tried.append(each)
            else:
                found.append(each)
        self.outcomes += found
        return found

    def outcomes_of(
        self, trials: Iterable[Trial | NotTried], meanwhile: Meanwhile | None = None
    ) -> list[Outcome | NotTried]:
        """One for each, in their order. The trials are run side by side, and none is kept."""
        listed = list(trials)
        # The quick ones go last, so that the workers finish together.
        queue = sorted((trial for trial in listed if isinstance(trial, Trial)), key=self.base.keeps_streams_in)
        found: list[Outcome | NotTried] = []
        with Workers([partial(self._measure, trial) for trial in queue], meanwhile) as workers:
            for trial in listed:
                if isinstance(trial, NotTried):
                    found.append(trial)
                    continue
                self._announce(trial)
                answer = workers.value_of(queue.index(trial))
                found.append(answer if isinstance(answer, NotTried) else self._outcome(trial, answer))
        return found

    def step_from(self, start: Subject, before: Outcome, trial: Trial) -> tuple[Subject, Outcome]:
        """Adds a change to those that led to `start` and gave `before`. What was tried alone is not simulated again."""
        known = (outcome for outcome in self.outcomes if outcome.trial == trial)
        if start is self.base and (outcome := next(known, None)):
            return start.after(trial), outcome
        self._announce(trial)
        changed = start.after(trial)
        return changed, self._outcome(trial, changed.measured, before.measured)

    def _announce(self, trial: Trial) -> None:
        self._started += 1
        self._on_trial(f"Trial {self._started} of at most {max(self.most_trials, self._started)}: {trial.change}")

    def _measure(self, trial: Trial) -> Measured | NotTried:
        try:
            return self.base.after(trial).measured
        except Error as error:
            return NotTried(trial.change, str(error))

    def _outcome(self, trial: Trial, measured: Measured, before: Measured | None = None) -> Outcome:
        """Its saving is of the run as it is. Its note compares with `before`, if other changes came first."""
        base = self.base.measured
        saving = 1 - measured.latency / base.latency if base.latency else 0
        return Outcome(trial, measured, saving, " ".join(_notes(before or base, measured)))


def _notes(before: Measured, after: Measured) -> Iterator[str]:
    """A saving can have a price, or come from somewhere other than the change itself."""
    sram_before, sram_after = (size_text(each.figures["sram_bytes"]) for each in (before, after))
    if sram_after != sram_before:
        yield f"Uses {sram_after} of SRAM, against {sram_before}."
    if after.layers_on_cpu != before.layers_on_cpu:
        yield f"Leaves {counted(after.layers_on_cpu, 'operator')} on the CPU, against {before.layers_on_cpu:,}."
    untimed_before, untimed_after = (each.figures["untimed_operators"] for each in (before, after))
    if untimed_after != untimed_before:
        yield f"The untimed operators go from {untimed_before:,} to {untimed_after:,}."
    if after.figures["npu"] != before.figures["npu"] and after.system.settings() != before.system.settings():
        yield f"{after.system.name} has other memory for this NPU, and runs at {after.system.clock / 1e6:g} MHz."
    if after.shortfall:
        yield f"It does not fit the board, by {size_text(after.shortfall)}."
    elif before.shortfall:
        yield "It then fits the board."
