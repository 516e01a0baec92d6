"""Changes that work together: towards a limit, to fit the board, or else for speed."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npudriver.errors import Error
from npusim.explore.advice.arena import budget_trial, needed_budgets, smallest_trials
from npusim.explore.advice.bench import Bench
from npusim.explore.advice.cuts import integer_input_trials
from npusim.explore.advice.input_size import input_size_trials
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import LEAST_SAVING, PLACES, NotTried, Outcome, Topic, Trial
from npusim.explore.gates.budgets import limit_gate
from npusim.explore.gates.gate import Gate
from npusim.explore.gates.overhead import overhead_in_sram
from npusim.explore.sweeps.limits import read_limits

# In the order in which they are added, after a budget for the arena. Those that leave the model as it is come first.
_TOPICS: tuple[Topic, ...] = (*PLACES, "cut")
_SCALES = (0.9, 0.8, 0.7, 0.6, 0.5)  # of the input, which shrinks no further than the limit needs
_MOST_SLOWING = 0.5  # of the time. A slower memory comes only after the cuts.
MOST_TRIALS = len(_TOPICS) + len(_SCALES) + 7  # with the steps that `plan_for` names by themselves


class Plan(NamedTuple):
    steps: tuple[Outcome, ...]  # each has the figures of all the steps so far
    has_goal: bool  # whether the run as it is misses the limit, or does not fit the board
    is_enough: bool  # for both
    limit: Gate | None  # how the last step stands against it

    @property
    def options(self) -> list[str]:
        return [word for step in self.steps for word in step.trial.options]


class _Distance(NamedTuple):
    """From the goal. The earlier field counts first."""

    misfit: int  # the bytes that the board lacks
    excess: float  # over the limits, as the sum of the logarithms of the ratios


def limits_to_aim_for(subject: Subject, limit: str | None) -> dict[str, float]:
    """They leave room in the SRAM for TFLite Micro, so that the firmware fits too."""
    limits = {} if limit is None else read_limits(limit)
    if "sram_bytes" in limits:
        limits["sram_bytes"] = max(0, limits["sram_bytes"] - overhead_in_sram(subject.result, subject.deployment))
    return limits


def plan_for(bench: Bench, limit: str | None, limits: Mapping[str, float]) -> Plan | None:
    """It takes the best change of each topic in turn, and keeps it if it helps. So it may miss a better mixture."""
    search = _Search(bench, limits)
    if search.has_goal and (alone := search.enough_alone()):
        search.add_first_enough([alone.trial])
    search.add_budget()
    for topic in _TOPICS:
        search.add_best_of(topic)
    search.add_first_enough(integer_input_trials(search.subject))
    search.add_smaller_arena()
    for topic in ("weights", "arena"):
        search.add_best_of(topic, however_slow=True)
    if search.has_goal and not search.is_done:
        search.add_first_enough(input_size_trials(search.subject, _SCALES))
    if not search.has_goal and len(search.steps) < 2:
        return None
    gate = None if limit is None else limit_gate(search.subject.result, search.subject.deployment, limit)
    return Plan(tuple(search.steps), search.has_goal, search.is_there, gate)


class _Search:
    def __init__(self, bench: Bench, limits: Mapping[str, float]) -> None:
        self._bench, self._limits = bench, limits
        self._last = bench.as_it_is
        self.subject: Subject = bench.base
        self.steps: list[Outcome] = []
        self.has_goal = not self.is_there  # without one, it goes on for as long as the time falls

    @property
    def is_there(self) -> bool:
        return not any(self._distance(self._last))

    @property
    def is_done(self) -> bool:
        return self.has_goal and self.is_there

    def enough_alone(self) -> Outcome | None:
        """The fastest change that needs no other, and leaves the model as it is."""
        mild = self._outcomes_on("arena_size", *PLACES)
        return min(
            (each for each in mild if not any(self._distance(each))), key=lambda each: each.latency, default=None
        )

    def add_budget(self) -> None:
        """Even one that Vela cannot keep yet: after later steps it can, and it then uses all that it is given."""
        if budget := self._needed_budget():
            self.add_first_enough([budget])
        else:
            self.add_best_of("arena_size")

    def add_smaller_arena(self) -> None:
        """The steps so far may have made room for a budget that did not help at first."""
        if budget := self._needed_budget():
            self.add_first_enough([budget, *smallest_trials(self.subject)])

    def _needed_budget(self) -> Trial | None:
        sizes = needed_budgets(self._last.measured, self._limits)
        return budget_trial(self.subject, min(sizes)) if sizes and not self.subject.why_not_compiled else None

    def _outcomes_on(self, *topics: Topic, however_slow: bool = False) -> list[Outcome]:
        found = (each for each in self._bench.outcomes if each.trial.topic in topics)
        return [each for each in found if however_slow or each.saving >= -_MOST_SLOWING]

    def add_best_of(self, topic: Topic, however_slow: bool = False) -> None:
        if any(step.trial.topic == topic for step in self.steps) or (however_slow and not self.has_goal):
            return
        tried = self._outcomes_on(topic, however_slow=however_slow)
        helpful = [each for each in tried if each.saving >= LEAST_SAVING or self._helps(each, self._bench.as_it_is)]
        if helpful and not self.is_done:
            self.add_first_enough([min(helpful, key=lambda each: (self._distance(each), each.latency)).trial])

    def add_first_enough(self, trials: Iterable[Trial | NotTried]) -> None:
        """Or else the one that comes nearest."""
        start, before, best = self.subject, self._last, None
        for trial in trials:
            if self.is_done or isinstance(trial, NotTried):
                continue
            try:
                changed, outcome = self._bench.step_from(start, before, trial)
            except Error as error:
                self._bench.not_tried.append(NotTried(f"{trial.change}, together with the other changes", str(error)))
                continue
            if self._helps(outcome, self._last):
                best, self._last, self.subject = outcome, outcome, changed
        if best:
            self.steps.append(best)

    def _helps(self, outcome: Outcome, before: Outcome) -> bool:
        distance, distance_before = self._distance(outcome), self._distance(before)
        if self.has_goal or distance != distance_before:
            return distance < distance_before
        return outcome.latency <= (1 - LEAST_SAVING) * before.latency

    def _distance(self, outcome: Outcome) -> _Distance:
        figures = outcome.figures
        excess = sum(math.log(max((figures[key] + 1e-12) / (most + 1e-12), 1)) for key, most in self._limits.items())
        if "latency" in self._limits:
            excess += figures["untimed_operators"]  # each could take any time
        return _Distance(outcome.shortfall, excess)
