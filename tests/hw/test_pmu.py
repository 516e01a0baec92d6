import pytest

from tests.hw.bench import FAMILIES, SLOW, U55, U65, U85, add_copy, add_pool, constants, port_count
from tests.streams import Stream


@pytest.mark.parametrize(("npu", "sram", "ext"), [(U55, "AXI0", "AXI1"), (U65, "AXI0", "AXI1"), (U85, "SRAM", "EXT")])
def test_traffic_is_counted_on_its_own_port(npu, sram, ext, timed):
    stream = add_copy(Stream(npu), 4096)
    result, beat = timed(stream), constants(npu).bus_bytes
    counters = result.counters
    assert counters[f"{sram}_RD_DATA_BEAT_RECEIVED"] == counters[f"{sram}_WR_DATA_BEAT_WRITTEN"] == 4096 // beat
    assert counters[f"{ext}_RD_DATA_BEAT_RECEIVED"] == -(-len(stream.to_bytes()) // beat)
    assert port_count(result, "ext", "WR_DATA_BEAT_WRITTEN") == 0
    assert counters["NPU_ACTIVE"] == result.cycles
    assert counters["MAC_ACTIVE"] == counters["AO_ACTIVE"] == counters["WD_ACTIVE"] == 0


@pytest.mark.parametrize("npu", FAMILIES)
def test_late_input_counts_as_a_stall_and_not_as_activity(npu, timed):
    stream = add_pool(Stream(npu), (2, 4, 16))
    near, far = (timed(stream, sram_read_latency=latency).counters for latency in (SLOW, SLOW + 100))
    changed = {name: far[name] - near[name] for name in far if far[name] != near[name]}
    assert changed == {"CYCLE": 100, "NPU_ACTIVE": 100, "MAC_STALLED_BY_IB": 100}
