"""Which one thing to do first."""

from collections.abc import Sequence
from typing import NamedTuple

from npusim.explore.advice.findings import Findings
from npusim.explore.advice.plan import Plan
from npusim.explore.advice.trials import CUTS, LEAST_SAVING, PLACES, SHAPES, Outcome
from npusim.explore.advice.wording import RETRAINING, bargain_text, fallback_title
from npusim.explore.sweeps.verdicts import TOO_CLOSE
from npusim.support.text import counted, rounded_time, size_text

_LARGE_SAVING = 0.05  # which comes before any change that needs retraining
_LARGE_SHARE = 0.1  # of the time, for operators on the CPU to come first


class FirstStep(NamedTuple):
    text: str
    options: Sequence[str] = ()


def first_step(found: Findings) -> FirstStep:
    """A limit or the board's size comes first. Then comes whatever saves most with the least work."""
    if found.plan and found.plan.has_goal:
        return _towards_the_goal(found, found.plan)
    # A stream alone only shows what the CPU costs. The remedy says how to be rid of that.
    usable = (each for each in found.on(*CUTS, *PLACES, "arena_size") if "delegate" not in each.trial.config)
    easy = max(usable, key=lambda each: _gain(found, each), default=None)
    easy_gain = _gain(found, easy) if easy else 0
    for worst in found.fallbacks[:1]:
        share = 1 if worst.seconds is None else worst.share
        if share >= max(_LARGE_SHARE, 2 * easy_gain):
            cost = (
                "cannot be timed"
                if worst.seconds is None
                else f"take{'s' * (len(worst.layers) == 1)} {share:.0%} of the time"
            )
            return FirstStep(f"Look at the CPU, where {fallback_title(worst)} {cost}. {worst.remedy}")
    if easy and easy_gain >= _LARGE_SAVING:
        return _single(found, easy)
    # Of the changes that need retraining, the one that takes least from the model.
    shapes = [each for each in found.on(*SHAPES) if each.saving >= _LARGE_SAVING]
    if shapes:
        return _single(found, shapes[-1])
    if easy and easy_gain >= LEAST_SAVING:
        return _single(found, easy)
    nothing = f"No change that was tried in the model or its placement saves {LEAST_SAVING:.0%} of the time."
    if found.bargain:
        return FirstStep(f"{nothing} {bargain_text(found, found.bargain)}", found.bargain.trial.options)
    if found.why_not_edited:
        return FirstStep(f"{nothing} Its shapes were not tried: {found.why_not_edited}.")
    return FirstStep(nothing)


def _gain(found: Findings, outcome: Outcome) -> float:
    """An untimed operator could take any time, so to be rid of one counts for all of it."""
    if outcome.shortfall:
        return 0
    return outcome.saving + len(found.result.untimed) - outcome.figures["untimed_operators"]


def _single(found: Findings, outcome: Outcome) -> FirstStep:
    trial = outcome.trial
    saving = f"That saves {outcome.saving:.0%} of the time, and leaves {rounded_time(outcome.latency)}."
    if outcome.saving < LEAST_SAVING:
        saving = outcome.note
    elif (sram := outcome.figures["sram_bytes"]) > found.as_it_is.figures["sram_bytes"]:
        saving += f" It takes {size_text(sram)} of SRAM."
    price = RETRAINING if trial.needs_retraining else trial.price
    return FirstStep(f"{trial.change}. {saving} {price}".strip(), trial.options)


def _towards_the_goal(found: Findings, plan: Plan) -> FirstStep:
    goal = "meets the limit" if found.limit else "fits the board"
    if not plan.steps:
        return FirstStep(
            f"Nothing that was tried {goal}, or comes nearer. It will take a smaller model or other hardware."
        )
    last = plan.steps[-1]
    changes = " ".join(f"{step.trial.change}." for step in plan.steps)
    figures = f"{rounded_time(last.latency)} in {size_text(last.figures['sram_bytes'])} of SRAM"
    subject = "That gives" if len(plan.steps) == 1 else f"These {counted(len(plan.steps), 'change')} give"
    verdict = f"which {goal}" if plan.is_enough else f"but nothing that was tried {goal}"
    if plan.is_enough and plan.limit and plan.limit.figures["verdict"] == TOO_CLOSE:
        verdict += f", though its range reaches {rounded_time(last.figures['latency_high'])}"
    price = RETRAINING if any(step.trial.needs_retraining for step in plan.steps) else ""
    return FirstStep(f"{changes} {subject} {figures}, {verdict}. {price}".strip(), plan.options)
