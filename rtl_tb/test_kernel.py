"""The kernel unit, which needs the bus and the command decoder around it."""

import pytest


@pytest.mark.parametrize("tests", ["corner", "random_layers", "input_grows|dependent_layers", "refuses"])
def test_kernel(bench, tests):
    bench("npu_top", "kernel", tests=tests)
