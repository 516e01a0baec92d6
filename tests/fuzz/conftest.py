"""Seeded campaigns of damaged input. By default each is short, and the same on every run.

For a longer one:

    NPUSIM_FUZZ=100 pytest tests/fuzz

NPUSIM_FUZZ multiplies the number of trials, and NPUSIM_FUZZ_FROM is the first seed, so it also repeats a failure.
"""

import os
import random
import signal
import traceback
import warnings
from collections import Counter

import pytest

import npusim
from npudriver import limits

# Work within the real limits may take minutes. Within these it is brief, so a trial that lasts has escaped them all.
SMALL_LIMITS = {
    "REGION_BYTES": 1 << 24,
    "TENSOR_ELEMENTS": 1 << 20,
    "OPERATIONS": 1000,
    "BLOCKS": 20_000,
    "CHECKED_RUNS": 1_000_000,
    "LOOP_ITERATIONS": 20,
}
HANG_SECONDS = 60  # of processor time, with room to compile a kernel


class Hang(BaseException):
    pass


def _hang(*_):
    raise Hang


@pytest.fixture
def fuzz(monkeypatch, record_property):
    """`fuzz(trials, make)` calls `make(rng)` for each seed, and then each function that it returns.

    Each must end in a result or an npusim.Error, with no warning. Both must occur, or the damage is of no use.
    """
    for name, value in SMALL_LIMITS.items():
        monkeypatch.setattr(limits, name, value)

    def campaign(trials, make):
        first, outcomes, faults = int(os.environ.get("NPUSIM_FUZZ_FROM", 0)), Counter(), {}
        for seed in range(first, first + trials * int(os.environ.get("NPUSIM_FUZZ", 1))):
            for use in make(random.Random(seed)):
                signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
                try:
                    with warnings.catch_warnings(action="error"):
                        use()
                    outcomes["result"] += 1
                except npusim.Error:
                    outcomes["refusal"] += 1
                except (Exception, Hang) as error:
                    frames = [each for each in traceback.extract_tb(error.__traceback__) if "/npu" in each.filename]
                    place = " < ".join(f"{os.path.basename(each.filename)}:{each.lineno}" for each in frames[:-4:-1])
                    faults.setdefault((type(error), place), f"seed {seed}: {error!r:.200} at {place}")
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
        record_property("outcomes", dict(outcomes))
        if faults:
            pytest.fail("\n".join(faults.values()), pytrace=False)
        assert outcomes.keys() == {"result", "refusal"}

    before = signal.signal(signal.SIGPROF, _hang)
    yield campaign
    signal.signal(signal.SIGPROF, before)
