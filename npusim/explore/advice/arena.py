"""The curve of time against the SRAM that Vela may plan with."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from npusim.explore.advice.bench import Bench
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import Measured, NotTried, Outcome, Trial
from npusim.support.text import size_text

_MOST_STEPS = 4  # between the smallest arena and the largest
_LEAST_STEP = 1.15  # the ratio of one budget to the one before
_KIB = 1024
MOST_TRIALS = _MOST_STEPS + 2  # between the ends, with a budget each for the limit and the board


def end_trials(subject: Subject) -> Iterator[Trial | NotTried]:
    """The two ends of the curve."""
    if subject.why_not_compiled:
        yield NotTried("Other sizes of the arena", subject.why_not_compiled)
        return
    yield from smallest_trials(subject)
    yield from roomier_trials(subject)


def arena_curve(bench: Bench, limits: Mapping[str, float]) -> list[Outcome]:
    """For a bench that has tried the ends. The smallest comes first. The run as it is has its place among them."""
    base = bench.base
    if base.why_not_compiled:
        return []
    points = [bench.as_it_is, *(outcome for outcome in bench.outcomes if outcome.trial.topic == "arena_size")]
    sizes = [point.planned_bytes for point in points]
    budgets = {*_steps(min(sizes), max(sizes)), *needed_budgets(base.measured, limits)}
    points += bench.try_all(budget_trial(base, size) for size in sorted(budgets) if min(sizes) < size < max(sizes))
    return _without_repeats(points)


def _steps(least: int, most: int) -> list[int]:
    """In equal ratios, and whole KiB."""
    least = max(least, most // 16, 1)  # the smallest cache is none at all
    count = min(_MOST_STEPS, int(math.log(max(most / least, 1), _LEAST_STEP)))
    return [round(size / _KIB) * _KIB for size in np.geomspace(least, most, count + 2)[1:-1]] if count else []


def needed_budgets(run: Measured, limits: Mapping[str, float]) -> list[int]:
    """Those that would just meet the limit on SRAM, and just fit the board."""
    excesses = (run.figures["sram_bytes"] - limits.get("sram_bytes", math.inf), run.shortfall)
    sizes = (run.planned_bytes - int(excess) for excess in excesses if 0 < excess < run.planned_bytes)
    return [size // _KIB * _KIB or size for size in sizes]


def _without_repeats(points: Sequence[Outcome]) -> list[Outcome]:
    """Several budgets may lead Vela to one size. The fastest stays, and so does the first point, which is the run's."""
    run, *others = points
    fastest: dict[int, Outcome] = {}
    for point in sorted(points, key=lambda point: point.latency):
        fastest.setdefault(point.planned_bytes, point)
    kept = [run, *(point for point in others if fastest[point.planned_bytes] is point)]
    return sorted(kept, key=lambda point: point.planned_bytes)


def smallest_trials(subject: Subject) -> Iterator[Trial]:
    if subject.planned_role == "fast":  # Vela fills a cache whatever it optimises for
        yield budget_trial(subject, 0)._replace(change="Do without the cache")
    elif _chosen(subject).optimise != "Size":
        yield _planned(subject, "Optimise for size", {"--optimise": "Size"})


def roomier_trials(subject: Subject) -> Iterator[Trial]:
    """Gives Vela more SRAM to plan with."""
    compiler = subject.program.compiler
    if _chosen(subject).optimise == "Size":
        yield _planned(subject, "Optimise for speed instead of size", {"--optimise": "Performance"})
    elif size := compiler and compiler.sram_limit:
        change = f"Double the SRAM that Vela plans with ({size_text(size)} to {size_text(2 * size)})"
        yield _planned(subject, change, {"--arena-cache-size": str(2 * size)})


def budget_trial(subject: Subject, size: int) -> Trial:
    strategy = {"--optimise": "Performance"} if _chosen(subject).optimise == "Size" else {}  # which ignores a budget
    change = f"Limit the {subject.planned_word} to {size_text(size)}"
    return _planned(subject, change, {**strategy, "--arena-cache-size": str(size)})


def _planned(subject: Subject, change: str, values: Mapping[str, str]) -> Trial:
    """Vela takes the last of two options, and --vela comes after the command's own."""
    said = vars(_read(subject.config.vela_options))
    options: list[str] = []
    for flag, value in values.items():
        is_said = said[flag.removeprefix("--").replace("-", "_")] is not None
        options += [f"--vela={flag}={value}"] if is_said else [flag, _in_kib(value)]
    words = [word for pair in values.items() for word in pair]
    return Trial(change, "arena_size", "compilation", tuple(options), {"vela_options": words})


def _in_kib(value: str) -> str:
    return f"{int(value) // _KIB}KiB" if value.isdecimal() and int(value) % _KIB == 0 else value


def _chosen(subject: Subject) -> Namespace:
    """By the user, or else by the board's vendor."""
    board = subject.simulator.system.board
    return _read([*(board.vela.options if board and board.vela else ()), *subject.config.vela_options])


def _read(vela_options: Sequence[str]) -> Namespace:
    reader = ArgumentParser(add_help=False)
    reader.add_argument("--optimise")
    reader.add_argument("--arena-cache-size")
    return reader.parse_known_args(vela_options)[0]
