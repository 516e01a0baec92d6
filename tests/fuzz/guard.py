"""Runs one use of damaged input, and judges how it ended."""

import os
import re
import signal
import traceback
import warnings
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple
from unittest import mock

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
# What Python says of its own objects tells a user nothing about a file.
PYTHONS_WORDS = re.compile(
    r"object (has no|is not|cannot be)|NoneType|unhashable|invalid literal|values to unpack|index out of range"
    r"|indices must be|argument must be|not supported between|set_int_max_str_digits|recursion depth|object at 0x"
)
FEWEST_WORDS = 4


class Ending(StrEnum):
    RESULT = "result"
    REFUSAL = "refusal"
    FAULT = "fault"


class Outcome(NamedTuple):
    ending: Ending
    place: str = ""  # in the code, which tells one kind of fault from another
    detail: str = ""


class Hang(BaseException):
    pass


def _hang(*_):
    raise Hang


@contextmanager
def guarding():
    """`ending_of` must be called within this."""
    before = signal.signal(signal.SIGPROF, _hang)
    try:
        with mock.patch.multiple(limits, **SMALL_LIMITS):
            yield
    finally:
        signal.signal(signal.SIGPROF, before)


def ending_of(use, seconds):
    """A fault is a warning, any exception but an npusim.Error that names a cause, or `seconds` of processor time."""
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            with warnings.catch_warnings(action="error"):
                use()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except npusim.Error as error:
        return Outcome(Ending.REFUSAL) if _names_a_cause(str(error)) else _fault(error)
    except (Exception, Hang) as error:
        return _fault(error)
    return Outcome(Ending.RESULT)


def _names_a_cause(message):
    return len(message.split()) >= FEWEST_WORDS and not PYTHONS_WORDS.search(message)


def _fault(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if re.search(r"/(npusim|npudriver)/", frame.filename)] or frames
    place = " < ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in ours[:-4:-1])
    return Outcome(Ending.FAULT, f"{type(error).__name__} in {place}", f"{error!r:.300}")
