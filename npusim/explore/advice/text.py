"""The advice in 80 columns."""

import shlex
from collections.abc import Iterator, Sequence

from npusim.explore.advice.fallbacks import Fallback
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.first_step import first_step
from npusim.explore.advice.peak import Peak
from npusim.explore.advice.trials import CUTS, PLACES, SHAPES, Outcome
from npusim.explore.advice.wording import (
    RETRAINING,
    bargain_text,
    change_text,
    fallback_title,
    not_tried_texts,
    plan_title,
    remarks_on,
)
from npusim.support.text import counted, printable, rounded_time, shorten, size_text
from npusim.views.latency_text import latency_text, parts_text
from npusim.views.layer_times import UNTIMED
from npusim.views.summary import WIDTH, fact, facts, memory_texts, system_text, wrapped

_FIGURES = 20  # the columns before an item's words
_MOST_NAMES, _NAME_WIDTH = 2, 44
_MOST_ALIVE = 6
_KEY = "Each change below was simulated alone, and has its effect on the time beside it."


def advice_text(found: Findings) -> str:
    sections = {
        "Operators on the CPU": _fallbacks(found),
        "Leaving work to your own code": _outcomes(found.on(*CUTS)),
        "Shapes": _shapes(found),
        "Memory": _memory(found),
        "Time by type of operator": _totals(found),
        "Hardware": _outcomes(found.on("hardware")),
        "Not tried": (line for text in not_tried_texts(found) for line in _bullet(text)),
    }
    lines = _head(found)
    if plan := list(_plan(found)):
        lines += ["", plan_title(found), *plan]
    if found.outcomes:
        lines += ["", *wrapped(_KEY)]
    for title, section in sections.items():
        if body := list(section):
            lines += ["", title, *body]
    return "\n".join(lines)


def _head(found: Findings) -> list[str]:
    result, first = found.result, first_step(found)
    return [
        *facts("Latency", [latency_text(result), parts_text(result)]),
        *fact("Board" if result.system.board else "System", system_text(result)),
        *fact("Memory", ", ".join(memory_texts(result))),
        *facts("Too large", result.overflows),
        *fact("Limit", found.limit.message if found.limit else ""),
        *fact("First", first.text),
        *_options(first.options, indent=10),
    ]


def _item(left: str, right: str, text: str) -> list[str]:
    """Two figures, and words that hang beside them."""
    first, *rest = _words(text)
    return [f"{left:>9} {right:>8}".ljust(_FIGURES) + first.lstrip(), *rest]


def _cost(share: float | None, seconds: float | None, text: str) -> list[str]:
    return _item("", UNTIMED, text) if seconds is None else _item(f"{share:.1%}", rounded_time(seconds), text)


def _words(text: str) -> list[str]:
    return wrapped(printable(text), _FIGURES)


def _options(options: Sequence[str], indent: int = _FIGURES) -> list[str]:
    """They stay on one line, so that they can be copied."""
    return [" " * indent + printable(shlex.join(options))] if options else []


def _bullet(text: str) -> list[str]:
    first, *rest = wrapped(printable(text), 4)
    return [f"  - {first.lstrip()}", *rest]


def _names(names: Sequence[str]) -> list[str]:
    listed = ", ".join(shorten(name, _NAME_WIDTH) for name in names[:_MOST_NAMES])
    others = len(names) - _MOST_NAMES
    return _words(f"In {listed}{f' and {others:,} more' * (others > 0)}.") if names else []


def _outcomes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        trial = outcome.trial
        change = trial.change + ", which no Ethos-U has" * (trial.kind == "hypothetical")
        yield from _item(change_text(outcome.saving), rounded_time(outcome.latency), f"{change}. {remarks_on(outcome)}")
        yield from _names(trial.layers)
        yield from _options(trial.options)


def _plan(found: Findings) -> Iterator[str]:
    if found.plan and found.plan.steps:
        yield from wrapped("Each line has the figures of all the changes up to it.", 2)
        yield from _outcomes(found.plan.steps)
        if found.plan.limit:
            yield from wrapped(printable(f"In the end, {found.plan.limit.message}."), 2)


def _fallbacks(found: Findings) -> Iterator[str]:
    for fallback in found.fallbacks:
        yield from _fallback(fallback)
    if all(layer.timed for layer in found.result.layers):
        yield "  There are none."


def _fallback(fallback: Fallback) -> Iterator[str]:
    yield from _cost(fallback.share, fallback.seconds, fallback_title(fallback))
    yield from _names([each.layer.name for each in fallback.layers])
    yield from _words(fallback.reason)
    yield from _words(f"Remedy: {fallback.remedy}")


def _shapes(found: Findings) -> Iterator[str]:
    if outcomes := found.on(*SHAPES):
        yield from wrapped(RETRAINING, 2)
        yield from _outcomes(outcomes)


def _memory(found: Findings) -> Iterator[str]:
    yield from _outcomes(found.on(*PLACES))
    if len(found.curve) > 1:
        yield f"  Time against the size of the {found.planned}:"
        for point in found.curve:
            words = "as it is" if point is found.as_it_is else shlex.join(point.trial.options)
            figures = f"{change_text(point.saving):>9} {rounded_time(point.latency):>8}"
            yield f"{figures}  {size_text(point.planned_bytes):>10}  {words}{' (too large)' * bool(point.shortfall)}"
    elif found.curve:
        yield f"  No smaller {found.planned} was found."
    if found.bargain:
        yield from wrapped(bargain_text(found, found.bargain), 2)
    if found.peak:
        yield from _peak(found.peak)


def _peak(peak: Peak) -> Iterator[str]:
    layer = shorten(peak.layer, _NAME_WIDTH)
    yield from wrapped(f"The arena is fullest at {layer}, with {size_text(peak.nbytes)} in use:", 2)
    for alive in peak.alive[:_MOST_ALIVE]:
        shape = f" {list(alive.shape)}" if alive.shape else printable(f" ({alive.part})") * bool(alive.part)
        yield f"{size_text(alive.nbytes):>{_FIGURES - 2}}  {shorten(alive.name, WIDTH - _FIGURES - len(shape))}{shape}"
    if others := peak.alive[_MOST_ALIVE:]:
        yield f"{size_text(sum(each.nbytes for each in others)):>{_FIGURES - 2}}  {counted(len(others), 'other')}"
    if peak.leaves_gaps:
        highest = shorten(peak.highest_layer or "", _NAME_WIDTH)
        gaps = f"With Vela's gaps the arena takes {size_text(peak.arena_bytes)}, and {highest} lies highest in it."
        yield from wrapped(gaps, 2)


def _totals(found: Findings) -> Iterator[str]:
    for total in found.totals:
        yield from _cost(
            total.share, total.seconds, f"{total.layers:,} {total.operator}{'' if total.on_npu else ', on the CPU'}"
        )
    if host := found.result.host_seconds:
        yield from _cost(host / found.result.latency, host, "the driver, on the host")
