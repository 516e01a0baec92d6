"""Seeded campaigns of damaged input. By default each is short, and the same on every run.

For a longer one:

    NPUSIM_FUZZ=100 pytest tests/fuzz

NPUSIM_FUZZ multiplies the number of trials, and NPUSIM_FUZZ_FROM is the first seed, so it also repeats a failure.
"""

import os
import random
from collections import Counter

import pytest

from tests.fuzz.guard import Ending, ending_of, guarding

HANG_SECONDS = 60  # of processor time, with room to compile a kernel


@pytest.fixture
def fuzz(record_property):
    """`fuzz(trials, make)` calls `make(rng)` for each seed, and then each function that it returns.

    Each must end in a result or an npusim.Error, with no warning. Both must occur, or the damage is of no use.
    """

    def campaign(trials, make):
        first, endings, faults = int(os.environ.get("NPUSIM_FUZZ_FROM", 0)), Counter(), {}
        for seed in range(first, first + trials * int(os.environ.get("NPUSIM_FUZZ", 1))):
            for use in make(random.Random(seed)):
                outcome = ending_of(use, HANG_SECONDS)
                endings[outcome.ending] += 1
                if outcome.ending == Ending.FAULT:
                    faults.setdefault(outcome.place, f"seed {seed}: {outcome.detail} at {outcome.place}")
        record_property("outcomes", {str(ending): count for ending, count in endings.items()})
        if faults:
            pytest.fail("\n".join(faults.values()), pytrace=False)
        assert endings.keys() == {Ending.RESULT, Ending.REFUSAL}

    with guarding():
        yield campaign
