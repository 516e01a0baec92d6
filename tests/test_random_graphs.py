"""A seeded sample of `make conformance-graphs`."""

import pytest

from conformance.graphs.trial import TARGETS, Trial, Verdict, run_trial
from tests.missing import needs_vela

pytestmark = pytest.mark.slow

# Graphs that show what no smaller model of ours does.
RARE = {
    6: (),  # a tensor passes from one stream to the next in bricks, which is no fault
    215: ("scale_precision",),  # likewise, in parts
    448: ("lost_output",),
    1336: ("wrong_scale",),
    1602: ("lost_output",),
    1735: ("outside_its_memory",),
    2002: ("wrong_depth",),
    2137: ("misplaced_data",),
    2210: ("unwritten_data",),
    2325: ("dropped_operator",),  # a clamp that becomes a transfer
    2644: ("dropped_operator",),  # in the middle of a layer
    3011: ("split_accumulators",),
}


def outcome_of(seed, folder):
    needs_vela(Trial.numbered(seed).version)
    return run_trial(seed, folder)


@pytest.mark.parametrize("seed", range(2 * len(TARGETS)))
def test_a_random_graph_equals_tflite_micro_or_shows_a_fault_of_velas(seed, tmp_path):
    outcome = outcome_of(seed, tmp_path)
    assert outcome.verdict in (Verdict.EQUAL, Verdict.EXPLAINED), outcome.detail


@pytest.mark.parametrize("seed", RARE)
def test_a_rare_graph_gets_its_cause(seed, tmp_path):
    outcome = outcome_of(seed, tmp_path)
    assert (outcome.faults, outcome.detail) == (RARE[seed], "")
