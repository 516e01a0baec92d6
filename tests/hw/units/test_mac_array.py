import pytest

from npudriver.npus import NPUS
from tests.hw.bench import FAMILIES, U55, U85, convolution

ONE_CORE = [name for name, npu in NPUS.items() if npu.cores == 1 and npu.macs <= 256]
LARGE_BLOCK = {"OFM_BLK_HEIGHT_M1": 7, "OFM_BLK_WIDTH_M1": 7}


@pytest.mark.parametrize("npu", ONE_CORE)
@pytest.mark.parametrize("kernel", [(1, 1), (3, 3)])
def test_a_convolution_without_padding_keeps_every_multiplier_busy(npu, kernel, timed):
    result = timed(convolution(npu, (8, 8, 32), 64, kernel))
    macs = 8 * 8 * 32 * 64 * kernel[0] * kernel[1]
    assert (result.macs, result.counters["MAC_ACTIVE"]) == (macs, macs // NPUS[npu].macs)


@pytest.mark.parametrize("npu", ["ethos-u55-256", U85])
def test_a_part_of_a_microblock_costs_the_whole(npu, timed):
    odd, even = (timed(convolution(npu, (side, side, 16), 64)).counters["MAC_ACTIVE"] for side in (3, 4))
    assert odd == even


@pytest.mark.parametrize("npu", FAMILIES)
def test_when_the_array_is_the_limit_more_rows_cost_their_multiplications(npu, timed):
    short, tall = (timed(convolution(npu, (rows, 8, 16), 64, (3, 3), **LARGE_BLOCK)) for rows in (16, 48))
    extra = 32 * 8 * 16 * 64 * 9 / NPUS[npu].macs
    assert tall.cycles - short.cycles == pytest.approx(extra, rel=0.02)
    assert tall.layers[0].bound == "mac"


def test_an_array_of_twice_the_rate_is_active_for_half_the_time(timed):
    real, doubled = (timed(convolution(U55, (8, 8, 16), 64), npu_mac_rate=rate) for rate in (1, 2))
    assert real.counters["MAC_ACTIVE"] == 2 * doubled.counters["MAC_ACTIVE"]
