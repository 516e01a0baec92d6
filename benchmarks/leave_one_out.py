"""Refits the fitted constants without one network, and simulates that network with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from measurements import Case, Outcome, simulate
from refit import refit
from rich.console import Console
from rich.progress import track

from npudriver.errors import Error
from npudriver.npus import NPUS
from npusim.boards.constants import FAMILIES
from npusim.boards.parameters import CONSTANTS, FITTED

GROUPS = ("networks", "ideal_memory")
SAMPLE = r"_(u55-256|u65-512|u85-256)@"  # an NPU of each family, since every constant costs two runs of every case
STEP = 2
SEEDS = 8  # a constant that only the network left out depends on stays at random, so one fit is just one draw


class Knob(NamedTuple):
    """A fitted constant, with the families that share it. Where it has a value for each size, all move together."""

    name: str
    families: tuple[str, ...]

    def change(self, case: Case, position: float) -> dict[str, float]:
        if case.family not in self.families:
            return {}
        key = f"npu.{self.name}"
        constant = CONSTANTS[self.name]
        present = constant.on(NPUS[case.npu])
        value = present * STEP**position if present else max(position, 0) * STEP
        value = round(value) if constant.unit.is_whole else value
        try:
            return {key: constant.unit.checked(key, value)} if value != present else {}
        except Error:  # the step leaves the constant's range
            return {}


def fitted_knobs() -> list[Knob]:
    knobs = []
    for name, constant in CONSTANTS.items():
        if constant.shared and constant.shared.source == FITTED:
            knobs.append(Knob(name, tuple(family for family in FAMILIES if family not in constant.own)))
        knobs += [Knob(name, (family,)) for family, value in constant.own.items() if value.source == FITTED]
    return knobs


def left_out(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    """Each case again for each seed, with constants that were fitted to the other networks."""
    knobs, cases = fitted_knobs(), [outcome.case for outcome in outcomes]
    progress = track(knobs, "Stepping each constant", console=Console(stderr=True), transient=True)
    surface = np.array([[_response(knob, outcome) for outcome in outcomes] for knob in progress])
    fits = {network: _fits_without(network, cases, surface) for network in {case.network for case in cases}}
    return [[_simulate_at(case, knobs, positions) for positions in fits[case.network]] for case in cases]


def _simulate_at(case: Case, knobs: Sequence[Knob], positions: Sequence[float]) -> Outcome:
    changes = (knob.change(case, at) for knob, at in zip(knobs, positions, strict=True))
    return simulate(case, {key: value for change in changes for key, value in change.items()})


def _response(knob: Knob, outcome: Outcome) -> list[int]:
    changes = (knob.change(outcome.case, position) for position in (-1, 0, 1))
    return [simulate(outcome.case, change).cycles if change else outcome.cycles for change in changes]


def _fits_without(network: str | None, cases: Sequence[Case], surface: np.ndarray) -> list[list[float]]:
    kept = np.array([case.network != network for case in cases])
    least, most = np.array([(case.least, case.cycles) for case in cases])[kept].T

    def loss(cycles: np.ndarray) -> float:
        return np.abs(cycles / cycles.clip(least, most) - 1).mean()

    return [refit(surface[:, kept], loss, seed).tolist() for seed in range(SEEDS)]
