import pytest
from hypothesis import HealthCheck, given, settings, strategies
from rich.cells import cell_len

from npusim.support.text import shorten


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a;b", "a;b"),
        ("model/conv_3/Relu;model/bn_3/FusedBatchNormV3", "model/conv_3/Relu"),
        ("model/block_12/expand/Conv2D", "..._12/expand/Conv2D"),
        ("red\x1b[31m\n", "red\\x1b[31m\\n"),
    ],
)
def test_what_stays_of_a_name(name, shown):
    assert shorten(name, 20) == shown


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(strategies.text(max_size=80), strategies.integers(1, 40))
def test_any_name_fits_and_is_printable(name, width):
    shown = shorten(name, width)
    assert cell_len(shown) <= width
    assert shown.isprintable()
