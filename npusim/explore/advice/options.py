"""`npusim.advise`: the changes that an option makes, and that leave the model's outputs as they are."""

import logging
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from npusim.explore.advice.arena import roomier_trials
from npusim.explore.advice.bench import Bench
from npusim.explore.advice.hardware import hardware_trials
from npusim.explore.advice.places import place_trials
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import Kind, NotTried, Trial
from npusim.simulator import Simulator
from npusim.support.text import printable

_log = logging.getLogger(__name__)


class Advice(NamedTuple):
    """One change that `advise` simulated, and what it gave."""

    change: str
    """The change, in words."""
    kind: Kind
    """'system', 'compilation', or 'hypothetical' for hardware that does not exist."""
    options: tuple[str, ...]
    """The words to add to the run's command to make the change."""
    cycles: int
    """The run's cycles with the change."""
    saving: float
    """The fraction of the run's latency that it saves. It is negative if the change is for the worse."""
    note: str = ""
    """What else changes with it, such as the SRAM that is needed."""


def advise(simulator: Simulator, inputs: Sequence[Any] | None = None) -> list[Advice]:
    """Simulates changes to the system, the compilation and the NPU, and returns an `Advice` for each.

    The largest saving comes first. `inputs` are as for `Simulator.estimate`. `review` also changes the model.
    """
    base = Subject(simulator, inputs)
    if not base.result.cycles:
        return []
    offered = (*hardware_trials(base), *place_trials(base), *(() if base.why_not_compiled else roomier_trials(base)))
    trials = [trial for trial in offered if isinstance(trial, Trial)]
    found = []
    for trial, outcome in zip(trials, Bench(base).outcomes_of(trials), strict=True):
        if isinstance(outcome, NotTried):
            _log.warning("The advice leaves out %s: %s", shlex.join(trial.options), printable(outcome.why))
        elif outcome.shortfall <= base.measured.shortfall:
            cycles = outcome.figures["cycles"]
            found.append(Advice(trial.change, trial.kind, trial.options, cycles, outcome.saving, outcome.note))
    return sorted(found, key=lambda advice: -advice.saving)
