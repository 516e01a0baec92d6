"""The part of the tests that `make quick` runs. A new test joins it unless it is marked `slow`."""

from collections import defaultdict

CASES_APART = 25  # of a test with parameters


def sample(items):
    """Every test that is not slow, with its first case and a few more from all through a long list."""
    cases_by_test = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            test = item.nodeid.partition("[")[0]
            cases_by_test[test].append(item)
    return [item for cases in cases_by_test.values() for item in cases[::CASES_APART]]
