"""Sorts the tests' outcomes, and holds each surprise against the list of those that have been traced."""

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

Outcome = Mapping[str, Any]

PASSED, FAILED = "passed", "failed"
FAILED_AS_MARKED, PASSED_THOUGH_MARKED = "failed, as marked", "passed, though marked as failing"
NO_FVP, SKIPPED = "ended as expected without an FVP", "skipped"
_VERDICTS = (PASSED, FAILED_AS_MARKED, PASSED_THOUGH_MARKED, FAILED, NO_FVP, SKIPPED)


def verdict_of(outcome: Outcome) -> str:
    if outcome["skipped"]:
        return SKIPPED
    if bool(outcome["error"]) != bool(outcome["marked"]):
        return FAILED if outcome["error"] else PASSED_THOUGH_MARKED
    if not outcome["reached_fvp"]:
        return NO_FVP
    return FAILED_AS_MARKED if outcome["error"] else PASSED


def traced() -> dict[tuple[str, str], str]:
    """Whose fault it is, by the test and its verdict."""
    entries = tomllib.loads(Path(__file__).with_name("traced.toml").read_text(encoding="utf-8"))["traced"]
    return {(test, entry["verdict"]): entry["owner"] for entry in entries for test in entry["tests"]}


def owner_of(outcome: Outcome, known: Mapping[tuple[str, str], str]) -> str | None:
    """None if it has not been traced."""
    test, verdict = outcome["test"], verdict_of(outcome)
    return known.get((test, verdict)) or known.get((test.partition("[")[0], verdict))


def print_counts(outcomes: Sequence[Outcome]) -> bool:
    """Returns whether some tests reached the stand-in, and nothing is unexplained."""
    counts = Counter((verdict_of(outcome), outcome["npu"]) for outcome in outcomes)
    npus = sorted({outcome["npu"] for outcome in outcomes})
    reached = [outcome for outcome in outcomes if outcome["reached_fvp"]]
    files = {outcome["test"].partition("::")[0] for outcome in reached}
    click.echo(f"{len(reached):,} of {len(outcomes):,} tests reached the stand-in, from {len(files)} files")
    click.echo(f"{'':36}{''.join(f'{npu:>7}' for npu in npus)}")
    for verdict in _VERDICTS:
        click.echo(f"{verdict:36}{''.join(f'{counts[verdict, npu]:7,}' for npu in npus)}")
    known = traced()
    surprises = [outcome for outcome in outcomes if verdict_of(outcome) in (FAILED, PASSED_THOUGH_MARKED)]
    owners = [owner_of(outcome, known) for outcome in surprises]
    for owner, count in Counter(filter(None, owners)).items():
        click.echo(f"Traced to {owner}: {count}")
    for outcome, owner in zip(surprises, owners, strict=True):
        if not owner:
            reason = " ".join((outcome["error"] or outcome["marked"]).split())[:200]
            click.echo(f"Unexplained: {outcome['test']} {verdict_of(outcome)}: {reason}")
    return bool(reached) and all(owners)
