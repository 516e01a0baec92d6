"""The ports, driven by a DMA transfer within SRAM."""

import pytest

from tests.hw.bench import FAMILIES, SLOW, U55, U65, add_copy, constants, duration, port_count
from tests.streams import Stream

ONE_PORT = pytest.mark.parametrize("npu", [U55, U65])
BURST = 64


@pytest.fixture
def copy_cycles(timed):
    def cycles(npu, bursts, **settings):
        settings = {"sram_max_burst": BURST, "npu_dma_read_buffer": 512} | settings
        return duration(timed(add_copy(Stream(npu), bursts * BURST), **settings).ops[0])

    return cycles


@pytest.mark.parametrize("npu", FAMILIES)
@pytest.mark.parametrize(("setting", "paid"), [("read_latency", 1), ("write_latency", 1), ("path_latency", 2)])
def test_one_burst_pays_each_latency_once(npu, setting, paid, copy_cycles):
    near, far = (copy_cycles(npu, 1, **{f"sram_{setting}": latency}) for latency in (100, 237))
    assert far - near == paid * 137


@ONE_PORT
@pytest.mark.parametrize("direction", ["read", "write"])
@pytest.mark.parametrize("limit", [1, 2, 8])
def test_each_round_of_outstanding_bursts_pays_the_latency(npu, direction, limit, copy_cycles):
    near, far = (
        copy_cycles(npu, 64, **{f"sram_max_{direction}s": limit, f"sram_{direction}_latency": latency})
        for latency in (SLOW, SLOW + 100)
    )
    assert far - near == 100 * 64 // limit


@ONE_PORT
@pytest.mark.parametrize("bursts_held", [2, 4])
def test_the_read_buffer_limits_bursts_in_flight(npu, bursts_held, copy_cycles):
    beats = bursts_held * BURST // constants(npu).bus_bytes
    near, far = (copy_cycles(npu, 64, npu_dma_read_buffer=beats, sram_read_latency=at) for at in (SLOW, SLOW + 100))
    assert far - near == 100 * 64 // bursts_held


@ONE_PORT
def test_a_free_port_moves_one_beat_a_cycle(npu, copy_cycles):
    assert copy_cycles(npu, 512) - copy_cycles(npu, 256) == 256 * BURST // constants(npu).bus_bytes


@pytest.mark.parametrize(("npu", "longest"), [(U55, 64), (U65, 64), (U65, 128), (FAMILIES[2], 64), (FAMILIES[2], 256)])
@pytest.mark.parametrize(("offset", "size"), [(0, 16), (48, 32), (0, 256), (16, 256), (240, 1040), (32, 5008)])
def test_bursts_end_at_multiples_of_their_longest_length(npu, longest, offset, size, timed):
    result = timed(add_copy(Stream(npu), size, offset), sram_max_burst=longest)
    bursts = len({address // longest for address in range(offset, offset + size)})
    beats = size // constants(npu).bus_bytes
    events = ("RD_TRANS_ACCEPTED", "WR_TRANS_ACCEPTED", "RD_DATA_BEAT_RECEIVED", "WR_DATA_BEAT_WRITTEN")
    assert [port_count(result, "sram", event) for event in events] == [bursts, bursts, beats, beats]


@ONE_PORT
def test_a_pulse_of_one_cycle_passes_one_address(npu, copy_cycles):
    short, long = (copy_cycles(npu, bursts, sram_pulse_on=1, sram_pulse_off=99) for bursts in (64, 128))
    assert long - short == 64 * 100


@ONE_PORT
@pytest.mark.parametrize(("beats_over", "bursts_a_period"), [(-1, 4), (0, 4), (1, 5)])
def test_the_cap_is_shared_by_reads_and_writes_and_admits_whole_bursts(npu, beats_over, bursts_a_period, copy_cycles):
    cap = 4 * BURST // constants(npu).bus_bytes + beats_over
    settings = {"sram_pulse_on": 900, "sram_pulse_off": 100, "sram_bandwidth_cap": cap}
    short, long = (copy_cycles(npu, bursts, **settings) for bursts in (80, 160))
    assert long - short == 1000 * 2 * 80 // bursts_a_period
