"""Which one thing to do first."""

from collections.abc import Sequence
from typing import NamedTuple

from npusim.explore.advice.fallbacks import Fallback
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.plan import Plan
from npusim.explore.advice.trials import CUTS, LEAST_SAVING, PLACES, SHAPES, Outcome, Trial
from npusim.explore.advice.wording import RETRAINING, bargain_text, fallback_title
from npusim.explore.sweeps.verdicts import TOO_CLOSE
from npusim.support.text import counted, rounded_time, size_text

_LARGE_SAVING = 0.05  # which comes before any change that needs retraining
_LARGE_SHARE = 0.1  # of the time, for operators on the CPU to come first
_OPTIONS_ARE_PART = "The options below give these figures only once you have changed the model too."


class FirstStep(NamedTuple):
    text: str
    options: Sequence[str] = ()


def first_step(found: Findings) -> FirstStep:
    """A limit or the board's size comes first. Then comes whatever saves most with the least work."""
    if found.plan and found.plan.has_goal:
        return _towards_the_goal(found, found.plan)
    for outcome in found.outcomes:
        if outcome.trial.standing == "foremost" and outcome.saving >= LEAST_SAVING:
            return _single(found, outcome)
    usable = (each for each in found.on(*CUTS, *PLACES, "arena_size") if each.trial.standing != "probe")
    easy = max(usable, key=lambda each: _gain(found, each), default=None)
    easy_gain = _gain(found, easy) if easy else 0
    if found.fallbacks and _weight(found.fallbacks[0]) >= max(_LARGE_SHARE, 2 * easy_gain):
        return _on_the_cpu(found.fallbacks[0])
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


def _weight(fallback: Fallback) -> float:
    """Its share of the time, which could be all of it if it is untimed."""
    return 1 if fallback.seconds is None else fallback.share


def _on_the_cpu(fallback: Fallback) -> FirstStep:
    verb = "takes" if len(fallback.layers) == 1 else "take"
    cost = "cannot be timed" if fallback.seconds is None else f"{verb} {fallback.share:.0%} of the time"
    return FirstStep(f"Look at the CPU, where {fallback_title(fallback)} {cost}. {fallback.remedy}")


def _price_of(trial: Trial) -> str:
    return RETRAINING if trial.needs_retraining else trial.price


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
    return FirstStep(f"{trial.change}. {saving} {_price_of(trial)}".strip(), trial.options)


def _towards_the_goal(found: Findings, plan: Plan) -> FirstStep:
    goal = "meets the limit" if found.limit else "fits the board"
    if not plan.steps:
        return FirstStep(f"Nothing that was tried {goal}, or comes nearer. {_obstacle(found, found.as_it_is)}")
    last = plan.steps[-1]
    figures = f"{rounded_time(last.latency)} in {size_text(last.figures['sram_bytes'])} of SRAM"
    if last.saving < -_LARGE_SHARE:
        figures += f" ({-last.saving:.0%} more time than now)"
    subject = "That gives" if len(plan.steps) == 1 else f"These {counted(len(plan.steps), 'change')} give"
    verdict = f"which {goal}" if plan.is_enough else f"which is the nearest that was found. {_obstacle(found, last)}"
    if plan.is_enough and plan.limit and plan.limit.figures["verdict"] == TOO_CLOSE:
        verdict += f", though its range reaches {rounded_time(last.figures['latency_high'])}"
    trials = [step.trial for step in plan.steps]
    sentences = [
        *(f"{trial.change}." for trial in trials),
        f"{subject} {figures}, {verdict.rstrip('.')}.",
        *map(_price_of, trials),
        _OPTIONS_ARE_PART * (bool(plan.options) and not all(trial.options for trial in trials)),
    ]
    return FirstStep(" ".join(filter(None, sentences)), plan.options)


def _obstacle(found: Findings, nearest: Outcome) -> str:
    if nearest.figures["untimed_operators"] and found.limit and "latency" in found.limit.figures["most"]:
        untimed = ", ".join(fallback.operator for fallback in found.fallbacks if fallback.seconds is None)
        return f"npusim cannot time {untimed or 'some operators'}, so time that on your board, or replace it."
    if found.why_not_edited:
        return f"The model itself was not changed: {found.why_not_edited}."
    return "It will take a smaller model or other hardware."
