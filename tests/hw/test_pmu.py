import json
import pickle

import pytest

import npusim
from tests.hw.bench import (
    FAMILIES,
    SLOW,
    U55,
    U65,
    U85,
    add_copy,
    add_elementwise,
    add_pool,
    aligned,
    constants,
    encoded_weights,
    port_count,
)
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
    clocks = {name: changed.pop(name) for name in far if name.endswith("ENABLED_CYCLES")}
    sums = "AO_STALLED_BY_AB" if npu == U85 else "AO_STALLED_BY_ACC"
    waits = ["MAC_STALLED_BY_IB", sums, *([] if npu == U85 else ["AO_STALLED_BY_ACC_IB"])]
    assert changed == dict.fromkeys(["CYCLE", "NPU_ACTIVE", *waits], 100)
    assert clocks == {name: 200 if name == "SRAM_ENABLED_CYCLES" else 100 for name in clocks}  # it has two SRAM ports


def test_the_output_unit_counts_each_wait_apart(timed):
    def grown(stream, setting):
        near, far = (timed(stream, **{setting: latency}).counters for latency in (SLOW, SLOW + 100))
        return {name.removeprefix("AO_STALLED_BY_") for name in far if "AO_" in name and far[name] != near[name]}

    assert grown(add_elementwise(Stream(U55), "add", (2, 4, 16)), "sram_read_latency") == {"IB", "ACC_IB"}
    assert grown(add_pool(Stream(U55), (32, 32, 16)), "sram_write_latency") >= {"OB", "OFMP_OB"}
    stream = Stream(U55)
    ifm, ofm = aligned(stream, (1, 1, 32)), aligned(stream, (1, 1, 256))
    stream.conv(ifm, encoded_weights(32 * 256), ofm, records=bytes(10 * 256))
    assert grown(stream, "ext_read_latency") >= {"OFMP", "OFMP_OB"}


def test_activity_is_split_by_the_width_of_the_values(timed):
    def pools(*dtypes):
        stream = Stream(U55)
        for dtype in dtypes:
            stream.pool("max", aligned(stream, (4, 4, 16), dtype), aligned(stream, (4, 4, 16), dtype))
        return timed(stream).counters

    narrow, wide, both = pools("int8"), pools("int16", "int16"), pools("int16", "int8", "int16")
    for unit in ("MAC_ACTIVE", "AO_ACTIVE"):
        assert (both[f"{unit}_8BIT"], both[f"{unit}_16BIT"]) == (narrow[unit], wide[unit])
        assert 0 < narrow[unit] < wide[unit]


def test_a_sole_port_has_all_the_traffic_of_its_kind(timed):
    counters = timed(add_copy(Stream(U85), 4096)).counters
    assert counters["EXT0_RD_DATA_BEAT_RECEIVED"] == counters["EXT_RD_DATA_BEAT_RECEIVED"] > 0
    assert counters["SRAM_WR_TRANS_COMPLETED_M"] == counters["SRAM_WR_TRANS_ACCEPTED"] > 0


def test_an_event_that_is_not_known_is_no_count_of_zero(timed, tmp_path):
    result = timed(Stream(U55))
    result.write_trace(tmp_path / "trace.json")
    for each in (result, pickle.loads(pickle.dumps(result)), npusim.Result.read_trace(tmp_path / "trace.json")):
        assert "WD_STALLED" not in each.counters
        assert each.counters["ECC_DMA"] == 0
        assert each.unknown_counters["WD_STALLED"].startswith("the weight decoder")
        assert len(each.counters) + len(each.unknown_counters) == 74


def test_an_event_that_a_stored_trace_lacks_is_no_count_of_zero(timed, tmp_path):
    path = tmp_path / "trace.json"
    timed(Stream(U55)).write_trace(path)
    trace = json.loads(path.read_text())
    del trace["otherData"]["npusim"]["counters"]["AO_ACTIVE_8BIT"]
    path.write_text(json.dumps(trace))
    stored = npusim.Result.read_trace(path)
    assert "AO_ACTIVE_8BIT" not in stored.counters
    assert stored.unknown_counters["AO_ACTIVE_8BIT"] == "the trace does not have it"


def test_counters_are_a_plain_dictionary(timed):
    """Libraries such as PyYAML refuse a subclass."""
    assert type(timed(Stream(U55)).counters) is dict
