import itertools

import numpy as np
import pytest

from npusim.debug.checks.byte_set import ByteSet, Grid


def random_grid(rng):
    axes = tuple((int(rng.integers(0, 6)), int(rng.integers(-40, 40))) for _ in range(rng.integers(4)))
    return Grid(int(rng.integers(100)), int(rng.integers(12)), axes)


def enumerated(grids):
    return {
        grid.start + sum(steps) + byte
        for grid in grids
        for steps in itertools.product(*([n * stride for n in range(count)] for count, stride in grid.axes))
        for byte in range(grid.length)
    }


def members(runs):
    assert (runs.starts < runs.ends).all()
    assert (runs.starts[1:] > runs.ends[:-1]).all()
    return {byte for start, end in zip(runs.starts, runs.ends, strict=True) for byte in range(start, end)}


@pytest.mark.parametrize("seed", range(4))
def test_runs_behave_as_python_sets(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        grids = [[random_grid(rng) for _ in range(3)] for _ in range(2)]
        first, second = (ByteSet.of(grid.simplified() for grid in each) for each in grids)
        one, two = map(enumerated, grids)
        assert members(first) == one
        assert members(first | second) == one | two
        assert members(first & second) == one & two
        assert members(first - second) == one - two
