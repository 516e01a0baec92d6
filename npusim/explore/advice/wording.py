"""Sentences that the text and the page share."""

from collections import defaultdict

from npusim.explore.advice.fallbacks import Fallback
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.trials import Outcome
from npusim.support.text import size_text

RETRAINING = "A new shape needs retraining. Only its time was simulated, and not its accuracy."
_FREE = 0.01  # of the time, for more channels to count as free


def fallback_title(fallback: Fallback) -> str:
    return f"{len(fallback.layers):,} {fallback.operator}"


def change_text(saving: float) -> str:
    """Of the time, as in -12.0%."""
    return f"{-saving:+z.1%}"


def bargain_text(found: Findings, point: Outcome) -> str:
    sizes = f"from {size_text(found.as_it_is.planned_bytes)} to {size_text(point.planned_bytes)}"
    price = f"for {-point.saving:.1%} more time" if round(point.saving, 3) < 0 else "at no cost in time"
    return f"Shrink the {found.planned} {sizes}, {price}."


def remarks_on(outcome: Outcome) -> str:
    is_free = outcome.trial.adds_channels and outcome.saving > -_FREE
    return " ".join(filter(None, ("The added channels are free." * is_free, outcome.note, outcome.trial.price)))


def not_tried_texts(found: Findings) -> list[str]:
    """One sentence for each reason."""
    changes: dict[str, list[str]] = defaultdict(list)
    for change, why in found.not_tried:
        changes[why].append(change[0].lower() + change[1:] if changes[why] else change)
    return [f"{', '.join(some)}: {why.rstrip('.')}." for why, some in changes.items()]


def plan_title(found: Findings) -> str:
    if not (found.plan and found.plan.has_goal):
        return "Changes that work together"
    goal = "meet the limit" if found.limit else "fit the board"
    return f"A way to {goal}" if found.plan.is_enough else f"The nearest that was found, which does not {goal}"
