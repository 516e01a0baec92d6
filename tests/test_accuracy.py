"""A quick part of the published measurements, held to the targets of benchmarks/accuracy.py."""

import re
from pathlib import Path
from statistics import mean

import numpy as np
import pytest

from benchmarks import measurements
from benchmarks.measurements import Case, Outcome, read_cases, simulate, target_of
from benchmarks.refit import predict, refit

QUICK = {
    "networks": r"kws_|rnn_|yolo_u55-256@|mnv2_u65-256@",
    "ideal_memory": r"kws_|rnn_",
    "memory_sweep": r"kws_|rnn_",
    "fpga_networks": r"kws_|rnn_",
    "operators": r"op_h3_conv",
    "fpga_operators": r"op_",
}


@pytest.fixture(scope="module")
def outcomes(data):
    return [simulate(case) for case in read_cases(data / "timing") if re.match(QUICK[case.group], case.id)]


@pytest.mark.parametrize(("group", "family"), [*((group, "") for group in QUICK), ("networks", "u55")])
def test_cycles(group, family, outcomes):
    errors = {each.case.id: each.error for each in outcomes if each.case.group == group and family in each.case.npu}
    target = target_of(group, family)
    assert mean(errors.values()) <= target.mean
    assert not {name: error for name, error in errors.items() if target.worst and error > target.worst}


def test_counters(outcomes):
    assert mean(measurements.beats_agree(outcomes)) >= measurements.BEAT_SHARE
    for name in measurements.ACTIVE_COUNTERS:
        assert mean(measurements.counter_errors(outcomes, name)) <= measurements.ACTIVE_ERROR


def test_ranking(outcomes):
    assert mean(measurements.rankings_agree(outcomes)) >= measurements.RANKING_SHARE


def measured(cycles, network="kws", coarse=False):
    return Case(f"{network}_u55-32@fvp", "networks", Path(), "ethos-u55-32", cycles, coarse=coarse)


@pytest.mark.parametrize(("cycles", "error"), [(3600, 0.1), (4000, 0), (4500, 0), (5000, 0), (5500, 0.1)])
def test_a_coarse_case_is_measured_from_its_nearer_end(cycles, error):
    assert measured(5000, coarse=True).error(cycles) == pytest.approx(error)


def test_only_pairs_of_one_network_that_are_clearly_apart_are_ranked():
    runs = [(measured(5000), 7), (measured(6400, coarse=True), 8), (measured(9000), 8), (measured(100, "rnn"), 9)]
    assert measurements.rankings_agree([Outcome(case, cycles, {}) for case, cycles in runs]) == [True, False]


def test_the_refit_recovers_hidden_constants():
    surface = np.array([[[50, 100, 200], [100, 100, 100]], [[100, 100, 100], [400, 100, 90]]])
    assert predict(surface, np.array([1, -0.5])) == pytest.approx([200, 200])
    assert refit(surface, lambda cycles: np.abs(cycles / 200 - 1).mean()).tolist() == [1, -0.5]
