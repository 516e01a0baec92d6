import numpy as np
import pytest

from tests.hw.bench import FAMILIES, SLOW, U65, U85, aligned, constants, duration, port_count
from tests.streams import Stream

PITCH = 256


def strided_copy(npu, length, rows, planes):
    """From rows that each start a burst, into a dense array."""
    stream, dimensions = Stream(npu), {"dimensions": "3d" if planes > 1 else "2d" if rows > 1 else "1d"}
    registers = {"DMA0_SRC_REGION": dimensions, "DMA0_LEN": length, "DMA0_SIZE0": rows, "DMA0_SIZE1": planes}
    if npu == U65:
        registers |= {"DMA0_SKIP0": PITCH - length if rows > 1 else 0, "DMA0_SKIP1": 2 * PITCH - length}
    else:
        registers |= {"DMA0_SRC_STRIDE0": PITCH, "DMA0_SRC_STRIDE1": (rows + 1) * PITCH}
        registers |= {"DMA0_DST_STRIDE0": length, "DMA0_DST_STRIDE1": rows * length}
    stream.dma(aligned(stream, (planes, rows + 1, PITCH)), aligned(stream, (planes, rows, length)), **registers)
    return stream


SHAPES = pytest.mark.parametrize(("length", "rows", "planes"), [(160, 1, 1), (16, 7, 1), (96, 20, 1), (32, 1, 3)])


@pytest.mark.parametrize("npu", [U65, U85])
@SHAPES
def test_each_row_is_its_own_bursts_and_gaps_are_not_read(npu, length, rows, planes, timed):
    result = timed(strided_copy(npu, length, rows, planes), sram_max_burst=64)
    assert port_count(result, "sram", "RD_TRANS_ACCEPTED") == planes * rows * -(-length // 64)
    for event in ("RD_DATA_BEAT_RECEIVED", "WR_DATA_BEAT_WRITTEN"):
        assert port_count(result, "sram", event) == planes * rows * length // 16


def test_each_row_of_each_plane_is_its_own_burst(timed):
    assert port_count(timed(strided_copy(U85, 32, 5, 3)), "sram", "RD_TRANS_ACCEPTED") == 5 * 3


@SHAPES
def test_with_one_read_outstanding_each_burst_pays_the_latency(length, rows, planes, timed):
    stream, settings = strided_copy(U65, length, rows, planes), {"sram_max_burst": 64, "sram_max_reads": 1}
    near, far = (duration(timed(stream, sram_read_latency=at, **settings).ops[0]) for at in (SLOW, SLOW + 10))
    assert far - near == 10 * planes * rows * -(-length // 64)


@pytest.mark.parametrize("npu", FAMILIES)
def test_a_table_is_read_from_memory_and_written_to_no_port(npu, timed):
    results = []
    for size in (256, 512):
        stream = Stream(npu)
        stream.load_table(np.zeros(size, np.int8))
        results.append(timed(stream))
    small, large = (port_count(result, "ext", "RD_DATA_BEAT_RECEIVED") for result in results)
    assert large - small == 256 // constants(npu).bus_bytes
    assert not any(moved.written_bytes for moved in results[1].traffic.values())
