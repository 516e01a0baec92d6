"""Runs a target's cases, some seeds at a time. A case depends on nothing but its target and its seed."""

import faulthandler
import logging
import random
import resource
import time
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from conformance.fuzz.targets import REAL_FILES, TARGETS
from tests.fuzz.guard import Ending, Outcome, ending_of, guarding

HANG_SECONDS = 2  # of processor time
COMPILING_SECONDS = 60  # for a second try, since the first case to need a kernel compiles it
MOST_GROWTH_KIB = 256 << 10  # by which one case may raise the process's peak of memory


class Batch(NamedTuple):
    target: str
    first: int  # seed
    count: int


class Tally(NamedTuple):
    batch: Batch
    accepted: int
    refused: int
    faults: list[str]  # the first of each kind
    seconds: float  # of processor time

    @property
    def failed(self):
        return self.batch.count - self.accepted - self.refused


def start_worker():
    faulthandler.enable()
    logging.disable(logging.WARNING)  # doubts about an input are part of a result


@cache
def _maker(target, scratch):
    return (TARGETS | REAL_FILES)[target].prepare(Path(mkdtemp(dir=scratch)))


def _peak_kib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _outcome(make, seed):
    peak = _peak_kib()
    outcome = ending_of(make(random.Random(seed)), HANG_SECONDS)
    if outcome.place.startswith("Hang"):
        ending_of(make(random.Random(seed)), COMPILING_SECONDS)
        return ending_of(make(random.Random(seed)), HANG_SECONDS)
    if (growth := _peak_kib() - peak) > MOST_GROWTH_KIB:
        return Outcome(Ending.FAULT, "memory", f"it took {growth >> 10:,} MiB more than any case before")
    return outcome


def run_batch(batch, scratch):
    make, endings, faults = _maker(batch.target, scratch), Counter(), {}
    start = time.process_time()
    with guarding():
        for seed in range(batch.first, batch.first + batch.count):
            outcome = _outcome(make, seed)
            endings[outcome.ending] += 1
            if outcome.ending == Ending.FAULT:
                faults.setdefault(outcome.place, f"{outcome.place}: seed {seed}: {outcome.detail}")
    seconds = time.process_time() - start
    return Tally(batch, endings[Ending.RESULT], endings[Ending.REFUSAL], list(faults.values()), seconds)
