"""The vector kernels, for each kind of CPU, against the NumPy executor. NPUSIM_FUZZ multiplies the number of trials."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npusim
from npudriver.errors import Fault
from npusim.compute.executor import Executor
from npusim.compute.memory import Memory
from npusim.compute.plan.running import Plan
from npusim.compute.weight_order import order_of
from npusim.compute.weights import WeightDecoder
from npusim.ops.types import Kernel, Scale, Shape, Weights, Window
from npusim.support.native.processor import Processor, host
from tests.compute.random_steps import ARENA, CONSTANTS, RandomSteps
from tests.hw.bench import U55, convolution, encoded_weights
from tests.npu.bench import Board, array

TRIALS = 500 * int(os.environ.get("NPUSIM_FUZZ", 1))
PROCESSORS = {"portable": Processor(), "host": host()}
PROCESSORS |= {feature: Processor("", (f"+{feature}",)) for feature in ("sse2", "avx2") if host().has(feature)}


def memory_with(regions):
    return Memory({number: region.copy() for number, region in regions.items()})


def outcome(run):
    try:
        run()
    except Fault as fault:
        return str(fault)
    return "done"


def test_kernels_leave_every_byte_as_the_executor_does():
    steps = left_to_executor = 0
    for seed in range(TRIALS):
        case = RandomSteps(seed)
        regions, decoder = case.regions(), WeightDecoder(case.npu)
        expected = memory_with(regions)
        executor = Executor(case.npu, expected, decoder)
        ending = outcome(lambda: [executor.execute(step) for step in case.steps])  # noqa: B023
        for name, processor in PROCESSORS.items():
            found = memory_with(regions)
            plan = Plan(case.steps, case.npu, found, decoder, processor)
            assert outcome(plan.run) == ending, f"seed {seed}, {name}"
            for number in regions:
                assert_array_equal(found.regions[number], expected.regions[number], f"seed {seed}, {name}")
        steps += len(case.steps)
        left_to_executor += len(plan.left_to_executor)
    assert 0.1 < left_to_executor / steps < 0.5  # or else the executor would mostly be compared with itself


def test_an_observer_is_given_what_the_executor_returns():
    for seed in range(TRIALS // 5):
        case = RandomSteps(seed)
        regions, decoder, seen = case.regions(), WeightDecoder(case.npu), []
        executor = Executor(case.npu, memory_with(regions), decoder)
        Plan(case.steps, case.npu, memory_with(regions), decoder).run(lambda *each, seen=seen: seen.append(each))
        for step, (work, ofm) in zip(case.steps, seen, strict=True):
            assert work is step
            assert_array_equal(ofm, executor.execute(step), f"seed {seed}", strict=True)


def test_a_plan_follows_scales_that_change_between_runs():
    cases = (RandomSteps(seed) for seed in range(200))
    changed = 0
    for case in (case for case in cases if getattr(case.steps[0], "channel_scales", None)):
        regions, decoder, [op, *_] = case.regions(), WeightDecoder(case.npu), case.steps
        found, expected = memory_with(regions), memory_with(regions)
        plan, executor = Plan([op], case.npu, found, decoder), Executor(case.npu, expected, decoder)
        results = []
        for _ in range(2):
            plan.run(lambda _, ofm, results=results: results.append(ofm))
            assert_array_equal(results[-1], executor.execute(op))
            for memory in (found, expected):
                memory.regions[CONSTANTS][op.channel_scales.streams[0].start + 1] ^= 0x20  # the first channel's bias
        changed += not np.array_equal(*results)
    assert changed > 10


def test_a_plan_follows_weights_that_change_between_runs():
    stream = convolution(U55, (1, 1, 64), 64, values=range(-100, 100))
    board, [op, _] = Board(stream), stream.steps()
    memory = Memory({0: board.constants, 1: board.arena})
    plan, results = Plan([op], board.npu, memory, WeightDecoder(board.npu)), []
    board.arena[op.ifm.tiles[0].base :][:64] = 1
    for value in (1, -1, 0):
        weights = encoded_weights(64 * 64, (value,))
        board.constants[16:] = 0xFF
        board.constants[16 : 16 + len(weights)] = array(weights)
        plan.run(lambda _, ofm: results.append(set(ofm.ravel().tolist())))
    assert (results, plan.left_to_executor) == ([{64}, {-64}, {0}], set())


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_an_ordinary_network_needs_no_executor(npu, demo_model, monkeypatch):
    monkeypatch.setattr(Executor, "execute", lambda _, step: pytest.fail(f"{step.title} has no kernels"))
    simulator = npusim.Simulator(demo_model, npu)
    assert len(set(simulator.infer(simulator.random_inputs())[0].ravel())) > 1


@pytest.mark.skipif(sys.platform != "linux", reason="it protects a page with the C library's mprotect")
def test_the_last_channels_are_read_and_written_without_touching_what_follows():
    """A region ends where a page begins that would kill the process."""
    script = """
import ctypes, mmap, numpy as np
from tests.compute.test_plan import *
from tests.streams import Stream
pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + mmap.PAGESIZE), mmap.PAGESIZE, 0)
stream = Stream(U55)
x = stream.empty((1, 1, 3), "int8")
stream.elementwise("abs", x, None, x)
arena = pages[mmap.PAGESIZE - x.address - 3 : mmap.PAGESIZE]
for processor in PROCESSORS.values():
    arena[-3:] = 254
    Plan(stream.steps(), stream.npu, Memory({1: arena}), None, processor).run()
    assert arena[-3:].tolist() == [2, 2, 2]
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )


def result_of(op, case):
    memory, results = Memory(case.regions()), []
    memory.regions[ARENA][:] = 0x80
    Plan([op], case.npu, memory, WeightDecoder(case.npu)).run(lambda _, ofm: results.append(ofm))
    return results[0].ravel().tolist()


def plain(case, kind, mode, shape, ifm_shape, ifm_type, **settings):
    """With no zero points, on an arena of bytes that are all 0x80."""
    ifm, ofm = (
        replace(case.feature_map(*each), zero_point=0) for each in ((ifm_shape, [ifm_type]), (shape, ["int32"]))
    )
    op, upright = case.operation(kind, mode, shape, ifm), {"axes": (0, 1, 2), "reversed_axis": None}
    return replace(op, **{"ofm": ofm, "scale": Scale(), "clamp": None, "table": None} | upright | settings)


@pytest.mark.parametrize("inputs", [256, 300, 1000])
def test_sums_beyond_32_bits_are_whole(inputs):
    case, one = RandomSteps(0), Shape(1, 1, 1)
    op = plain(case, "conv", "", one, Shape(1, 1, inputs), "int16", accumulator_bits=40, scale=Scale(1, 7, "floor"))
    order = order_of(op, case.npu)
    weights = case.constant(encoded_weights(order.count(order.lanes[0]), (255,)))
    assert result_of(replace(op, weights=Weights((weights,))), case) == [inputs * 255 * -0x7F80 // 128]


def test_a_window_of_padding_alone_gives_the_least_that_the_accumulators_hold():
    case, kernel = RandomSteps(0), Kernel(x=Window(pad_before=1))
    settings = {"kernel": kernel, "accumulator_bits": 40, "scale": Scale(1, 16, "floor")}
    op = plain(case, "pool", "max", Shape(1, 2, 1), Shape(1, 1, 1), "int8", **settings)
    assert result_of(op, case) == [-(1 << 23), -1]


def test_an_operand_is_rounded_exactly_where_64_bits_would_overflow():
    case, one = RandomSteps(0), Shape(1, 1, 1)
    op = plain(case, "elementwise", "abs", one, one, "uint16", ifm_scale=Scale(1 << 48, 48))
    assert result_of(op, case) == [0x8080]
