"""Models that crash or hang an interpreter, which must leave this process and other models alone."""

import multiprocessing

import numpy as np
import pytest

import npusim
from npudriver import limits
from npudriver.formats.tflite import TfliteModel
from npudriver.npus import DEFAULT_NPU
from npusim.cpu.interpreter import TFLITE_MICRO, Interpreter
from npusim.demo.graph import Graph
from tests.models import whole
from tests.oracle import assert_equal, reference, reference_sequence

FLOATS = [np.full(whole.SHAPE, 0.5, np.float32)]
BYTES = [np.full(whole.SHAPE, 50, np.int8)]


def damaged():
    """TFLite Micro's kernel follows the missing operand's null pointer."""
    graph = Graph()
    x, y = graph.input(whole.SHAPE, "float32"), graph.tensor(whole.SHAPE, "float32", name="negated")
    graph.operator("NEG", [None, x], [y])
    return graph.to_bytes([y])


def test_a_crash_is_an_error_that_names_the_operator(capfd):
    simulator = npusim.Simulator(TfliteModel(damaged()).program(DEFAULT_NPU))
    with pytest.raises(npusim.Error, match=r"'negated' \(NEG\).*TFLite Micro crashed"):
        simulator.infer(FLOATS)
    assert capfd.readouterr() == ("", "")


def test_after_a_crash_other_models_go_on_or_say_that_their_state_is_lost():
    plain, stateful = Interpreter(whole.float_sandwich()), Interpreter(whole.accumulator())
    plain.run(FLOATS), stateful.run(BYTES)
    with pytest.raises(npusim.Error, match="crashed"):
        Interpreter(damaged(), [TFLITE_MICRO]).run(FLOATS)
    assert_equal(plain.run(FLOATS), reference(whole.float_sandwich(), FLOATS))
    with pytest.raises(npusim.Error, match="state was lost"):
        stateful.run(BYTES)


def test_a_hang_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "CPU_SECONDS", 0.2)
    with pytest.raises(npusim.Error, match="did not finish within the limit"):
        Interpreter(whole.loop(), [TFLITE_MICRO]).run([np.float32([np.inf]), *BYTES])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_a_worker_of_its_own():
    plain, stateful = Interpreter(whole.float_sandwich()), Interpreter(whole.accumulator())
    expected = plain.run(FLOATS)
    stateful.run(BYTES)
    child = multiprocessing.get_context("fork").Process(target=lambda: assert_equal(plain.run(FLOATS), expected))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert_equal(stateful.run(BYTES), reference_sequence(whole.accumulator(), [BYTES] * 2)[1])
