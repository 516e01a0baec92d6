"""What holds for any stream in any memory system."""

import random
import zlib

import numpy as np
import pytest

import npusim
from npudriver.npus import NPUS
from npusim.boards.system import PORTS
from tests.compute.test_hand_encoded import doubling_loop
from tests.hw.bench import U85, aligned, port_count
from tests.models import BY_ID
from tests.streams import Stream

SAMPLE = """
    cascade conv_stride4_int16 conv_two_of_four depthwise_multiplier2 dense_uint8 add_broadcast_both softmax_uint8
    transpose_nchw conv_then_transpose resize_bilinear_2x_int16 batch_matmul_deep gather_rows scatter_nd conv_70x3
    arg_max_height
"""
BUILDS = [
    pytest.param(case, family, id=f"{case.id}-{family}")
    for case in map(BY_ID.__getitem__, SAMPLE.split())
    for family in case.families
]


def random_memory(rng):
    settings = {}
    for port in PORTS:
        choices = {
            "read_latency": [0, 7, 64, 500],
            "write_latency": [0, 30, 250],
            "max_reads": [0, 1, 3, 24],
            "max_writes": [0, 1, 12],
            "pulse_on": [50, 320, 4000],
            "pulse_off": [0, 1, 80, 1000],
            "bandwidth_cap": [0, 1, 10, 50, 1000],
            "max_burst": [64, 128, 256],
        }
        settings |= {f"{port}.{name}": rng.choice(values) for name, values in choices.items()}
    return settings


def traffic_counters(result):
    return {name: count for name, count in result.counters.items() if "_BEAT_" in name or "_TRANS_" in name}


def assert_within_bounds(result, sparsity=1):
    npu = NPUS[result.npu]
    assert result.macs / (npu.macs * sparsity) <= result.counters["MAC_ACTIVE"] <= result.cycles
    assert max(result.counters["AO_ACTIVE"], result.counters["WD_ACTIVE"]) <= result.cycles
    for kind in PORTS:
        port, ports = result.system.port(kind), npu.ports(kind)
        beats = [port_count(result, kind, event) for event in ("RD_DATA_BEAT_RECEIVED", "WR_DATA_BEAT_WRITTEN")]
        assert max(beats) <= ports * result.cycles
        if port.bandwidth_cap:
            overshoot = port.max_burst // npu.family.bus_bytes - 1
            assert sum(beats) <= ports * (port.bandwidth_cap + overshoot) * (result.cycles // port.period + 1)
        if port.max_reads:
            waited = port_count(result, kind, "RD_TRANS_ACCEPTED") * port.read_latency
            assert waited <= ports * port.max_reads * result.cycles


def assert_accounted_for(result):
    assert sum(result.causes.values()) == sum(layer.cycles for layer in result.layers) == result.cycles
    assert all(cycles > 0 for op in result.ops for cycles in op.causes.values())
    assert all(0 <= op.start <= op.end <= result.cycles for op in result.ops)


@pytest.mark.parametrize(("case", "family"), BUILDS)
def test_any_model_in_any_memory(case, family, tmp_path):
    rng, path = random.Random(zlib.crc32(f"{case.id} {family}".encode())), tmp_path / "model.tflite"
    path.write_bytes(case.build())
    npu = rng.choice([name for name, each in NPUS.items() if each.family.name == family])
    program = npusim.Simulator(path, npu, vela_options=case.vela_options).program
    for _ in range(3):
        memory = random_memory(rng)
        simulator = npusim.Simulator(program, overrides=memory)
        result = simulator.estimate()
        assert_within_bounds(result, sparsity=2 if family == "u85" and "two_of_four" in case.id else 1)
        assert_accounted_for(result)

        fresh = npusim.Simulator(program, overrides=memory)
        for again in (simulator.estimate(), fresh.run(case.inputs())):
            assert (again.cycles, again.counters, again.causes) == (result.cycles, result.counters, result.causes)

        latencies = {key: value + rng.randrange(1, 300) for key, value in memory.items() if "latency" in key}
        distant = npusim.Simulator(program, overrides=memory | latencies).estimate()
        assert traffic_counters(distant) == traffic_counters(result)


def test_each_round_of_a_loop_takes_the_same_time(timed):
    results = [timed(doubling_loop(U85, rounds)[0]) for rounds in (2, 3, 7)]
    two, three, seven = (result.cycles for result in results)
    assert seven - three == 4 * (three - two) > 0
    assert [len(result.ops) for result in results] == [6, 9, 21]
    assert_accounted_for(results[-1])


def test_accumulators_that_are_kept_are_written_once(timed):
    stream, shape = Stream(U85), (4, 4, 16)
    ifm, ofm = stream.tensor(np.ones(shape, np.int8)), aligned(stream, shape)
    for registers in ({"no_output": 1}, {"input": "keep", "no_output": 1}, {"input": "keep"}):
        stream.pool("sum", ifm, ofm, ACC_FORMAT=registers)
    result = timed(stream)
    assert result.traffic["sram"] == (3 * ifm.nbytes, ofm.nbytes)
    assert_within_bounds(result)
    assert_accounted_for(result)
