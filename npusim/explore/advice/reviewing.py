"""Tries every kind of change on one run."""

from collections.abc import Sequence
from typing import Any

from npusim.explore.advice import arena, plan
from npusim.explore.advice.as_json import advice_entry
from npusim.explore.advice.bench import Bench, OnTrial
from npusim.explore.advice.channels import channel_trials
from npusim.explore.advice.cuts import cut_trials, integer_input_trials
from npusim.explore.advice.fallbacks import fallbacks_of
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.hardware import hardware_trials
from npusim.explore.advice.input_size import input_size_trials
from npusim.explore.advice.peak import peak_of
from npusim.explore.advice.places import place_trials, squeezes
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.text import advice_text
from npusim.explore.advice.trials import NotTried, Trial
from npusim.explore.advice.workers import Meanwhile
from npusim.explore.gates.budgets import limit_gate
from npusim.simulator import Simulator
from npusim.views.operator_totals import operator_totals

_TOPICS = (
    cut_trials,
    integer_input_trials,
    channel_trials,
    input_size_trials,
    place_trials,
    hardware_trials,
    arena.end_trials,
)
_REWRITING = NotTried(
    "Replacing the operators on the CPU",
    "npusim does not rewrite operators, so only the cuts were simulated. A remedy saves at most the time shown",
)


class Review:
    """What to change in a model, its compilation and its placement."""

    def __init__(self, found: Findings) -> None:
        self._found = found

    def summary(self) -> str:
        """Returns the text that `npusim advise` prints."""
        return advice_text(self._found)

    def to_dict(self) -> dict[str, Any]:
        """Returns what `npusim advise --json` prints."""
        return advice_entry(self._found)


def review(simulator: Simulator, inputs: Sequence[Any] | None = None, *, limit: str | None = None) -> Review:
    """Tries changes to the model as well as those of `advise`, and returns a `Review`.

    `inputs` are as for `Simulator.estimate`. With a `limit`, such as '30 fps in 512 KiB', it seeks a way to meet it.
    """
    return Review(findings_on(Subject(simulator, inputs), limit))


def findings_on(
    subject: Subject, limit: str | None = None, on_trial: OnTrial | None = None, meanwhile: Meanwhile | None = None
) -> Findings:
    limits = plan.limits_to_aim_for(subject, limit)
    fallbacks = fallbacks_of(subject)
    trials = [*[_REWRITING] * bool(fallbacks), *(trial for topic in _TOPICS for trial in topic(subject))]
    bench = Bench(subject, on_trial)
    bench.most_trials = sum(isinstance(trial, Trial) for trial in trials) + arena.MOST_TRIALS + plan.MOST_TRIALS
    bench.try_all(trials, meanwhile)
    if curve := arena.arena_curve(bench, limits):
        bench.try_all(squeezes(subject, smallest_arena=curve[0].planned_bytes))
    return Findings(
        subject.result,
        limit=None if limit is None else limit_gate(subject.result, subject.deployment, limit),
        plan=plan.plan_for(bench, limit, limits),
        fallbacks=fallbacks,
        outcomes=sorted(bench.outcomes, key=lambda outcome: -outcome.saving),
        planned=subject.planned_word,
        curve=curve,
        as_it_is=bench.as_it_is,
        peak=peak_of(subject.program),
        totals=operator_totals(subject.result),
        not_tried=bench.not_tried,
        why_not_edited=subject.why_not_edited,
    )
