"""A seeded sample of `make conformance-fuzz`, and proof that its checks can fail."""

import warnings

import pytest

import npusim
from conformance.fuzz.targets import TARGETS
from npusim.npu.monitor import Monitor
from npusim.npu.peripheral import Peripheral
from tests.fuzz.guard import Ending, ending_of, guarding

SAMPLE = 80  # cases of each target
COUNT = Monitor.count


@pytest.mark.parametrize("target", TARGETS)
def test_a_sample(fuzz, target, tmp_path):
    make = TARGETS[target].prepare(tmp_path)
    fuzz(SAMPLE, lambda rng: [make(rng)])


def refuse(message):
    raise npusim.Error(message)


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    "use",
    [lambda: [][0], lambda: warnings.warn("leaked", stacklevel=1), lambda: refuse("bad"), spin],
    ids=["exception", "warning", "no cause", "hang"],
)
def test_the_guard_sees_each_kind_of_fault(use):
    with guarding():
        outcome = ending_of(use, seconds=0.05)
    assert outcome.ending == Ending.FAULT


@pytest.mark.parametrize(
    ("owner", "name", "planted", "complaint"),
    [
        (Monitor, "cycles_to_interrupt", lambda self, run, most: most, "depends on the steps"),
        (Monitor, "count", lambda self, run, cycles: COUNT(self, run, cycles + 1), "the cycle counter is wrong"),
        (Peripheral, "interrupt", property(lambda self: self._irq_raised), "the line and STATUS disagree"),
    ],
)
def test_a_fault_that_is_planted_in_the_peripheral_is_found(
    fuzz, tmp_path, monkeypatch, owner, name, planted, complaint
):
    make = TARGETS["registers"].prepare(tmp_path)
    monkeypatch.setattr(owner, name, planted)
    with pytest.raises(pytest.fail.Exception, match=complaint):
        fuzz(SAMPLE, lambda rng: [make(rng)])
