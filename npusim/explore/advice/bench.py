"""Runs trials against one run, and keeps what came of each."""

import logging
from collections.abc import Callable, Iterable

from npudriver.errors import Error
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import NotTried, Outcome, Trial
from npusim.support.text import counted, printable, size_text

_log = logging.getLogger(__name__)

OnTrial = Callable[[str], None]  # is told of each trial, in words, before it starts


class Bench:
    def __init__(self, base: Subject, on_trial: OnTrial | None = None) -> None:
        self.base = base
        self.outcomes: list[Outcome] = []
        self.not_tried: list[NotTried] = []
        self.most_trials = 0  # that its owner expects, for the report of progress
        self._on_trial = on_trial or (lambda text: _log.info("%s", printable(text)))
        self._started = 0
        self.as_it_is = self.outcome_of(Trial("Leave it as it is", "arena_size", "compilation"), base)

    def try_all(self, trials: Iterable[Trial | NotTried]) -> list[Outcome]:
        """Returns the outcomes of those that could be run."""
        found = []
        for trial in trials:
            if isinstance(trial, NotTried):
                self.not_tried.append(trial)
                continue
            try:
                found.append(self.outcome_of(trial, self.run(trial, self.base)))
            except Error as error:
                self.not_tried.append(NotTried(trial.change, str(error)))
        self.outcomes += found
        return found

    def run(self, trial: Trial, subject: Subject) -> Subject:
        self._started += 1
        self._on_trial(f"Trial {self._started} of at most {max(self.most_trials, self._started)}: {trial.change}")
        return subject.after(trial)

    def outcome_of(self, trial: Trial, changed: Subject, before: Subject | None = None) -> Outcome:
        """Its saving is of the run as it is. Its note compares with `before`, if other changes came first."""
        saving = 1 - changed.result.latency / self.base.result.latency if self.base.result.latency else 0
        note = " ".join(_notes(before or self.base, changed))
        return Outcome(trial, changed.figures, saving, changed.planned_bytes, changed.shortfall, note)


def _notes(base: Subject, changed: Subject) -> Iterable[str]:
    """A saving can have a price, or come from somewhere other than the change itself."""
    before, after = base.result, changed.result
    sram_before, sram_after = (size_text(each.figures["sram_bytes"]) for each in (base, changed))
    if sram_after != sram_before:
        yield f"Uses {sram_after} of SRAM, against {sram_before}."
    on_cpu_before, on_cpu_after = (sum(not layer.timed for layer in run.layers) for run in (before, after))
    if on_cpu_after != on_cpu_before:
        yield f"Leaves {counted(on_cpu_after, 'operator')} on the CPU, against {on_cpu_before:,}."
    if len(after.untimed) != len(before.untimed):
        yield f"The untimed operators go from {len(before.untimed):,} to {len(after.untimed):,}."
    if after.npu != before.npu and after.system.settings() != before.system.settings():
        yield f"{after.system.name} has other memory for this NPU, and runs at {after.system.clock / 1e6:g} MHz."
    if changed.shortfall:
        yield f"It does not fit the board, by {size_text(changed.shortfall)}."
    elif base.shortfall:
        yield "It then fits the board."
