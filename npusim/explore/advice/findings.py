"""All that the advice found out about one run."""

from dataclasses import dataclass

from npusim.explore.advice.fallbacks import Fallback
from npusim.explore.advice.peak import Peak
from npusim.explore.advice.plan import Plan
from npusim.explore.advice.trials import NotTried, Outcome, Topic
from npusim.explore.gates.gate import Gate
from npusim.result import Result
from npusim.views.operator_totals import OperatorTotal

_SMALL_PRICE = 0.02  # of the time, for a smaller arena to be pointed out
_LEAST_SHRINKING = 0.9  # of the arena


@dataclass(frozen=True)
class Findings:
    result: Result
    limit: Gate | None  # how the run as it is stands against the user's limit
    plan: Plan | None
    fallbacks: list[Fallback]
    outcomes: list[Outcome]  # the largest saving first
    planned: str  # what the curve is of: 'arena' or 'cache'
    curve: list[Outcome]
    as_it_is: Outcome  # the run itself, which is also on the curve
    peak: Peak | None
    totals: list[OperatorTotal]
    not_tried: list[NotTried]
    why_not_edited: str  # empty if the model itself could be changed

    def on(self, *topics: Topic) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.trial.topic in topics]

    @property
    def bargain(self) -> Outcome | None:
        """The smallest point of the curve that costs next to no time."""
        most_bytes = _LEAST_SHRINKING * self.as_it_is.planned_bytes
        cheap = (point for point in self.curve if point.saving >= -_SMALL_PRICE and point.planned_bytes < most_bytes)
        return next(cheap, None)
