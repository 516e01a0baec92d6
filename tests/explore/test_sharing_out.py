"""A data set on several threads, against the same samples one at a time."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npusim
from npusim.explore import sharing_out


@pytest.fixture
def threads(monkeypatch):
    """The threads that have run a sample. There are up to three, and one for each two samples."""
    monkeypatch.setattr(sharing_out, "cores", lambda: 3)
    monkeypatch.setattr(sharing_out, "_SAMPLES_A_THREAD", 2)
    monkeypatch.setattr(sharing_out, "_LEAST_MACS", 0)
    seen, infer = set(), npusim.Simulator.infer

    def noted(*arguments, **keywords):
        seen.add(threading.get_ident())
        return infer(*arguments, **keywords)

    monkeypatch.setattr(npusim.Simulator, "infer", noted)
    return seen


def samples(simulator, count):
    return [simulator.random_inputs(seed) for seed in range(count)]


def one_at_a_time(simulator, count):
    return np.concatenate([simulator.run(simulator.random_inputs(seed)).outputs[0] for seed in range(count)])


@pytest.mark.parametrize("count", [1, 2, 5, 6, 20])
def test_outputs_are_in_the_order_of_the_samples(threads, demo_model, count):
    simulator = npusim.Simulator(demo_model)
    expected, arena = one_at_a_time(simulator, count), simulator.region(1).copy()
    result = npusim.run_data_set(simulator, samples(simulator, count))
    assert_array_equal(result.outputs[0], expected)
    assert_array_equal(simulator.region(1), arena)  # the last sample's
    assert (len(threads) > 1) == (count > 5)


def test_samples_may_come_in_one_array_that_is_filled_again(threads, demo_model):
    simulator = npusim.Simulator(demo_model)
    [frame] = simulator.random_inputs()

    class Frames:
        def __len__(self):
            return 9

        def __iter__(self):
            for seed in range(9):
                frame[...] = simulator.random_inputs(seed)[0]
                yield [frame]

    assert_array_equal(npusim.run_data_set(simulator, Frames()).outputs[0], one_at_a_time(simulator, 9))


def test_a_bad_sample_is_named_and_leaves_no_thread(threads, demo_model):
    simulator, before = npusim.Simulator(demo_model), threading.active_count()
    with pytest.raises(npusim.Error, match="must have the shape"):
        npusim.run_data_set(simulator, [*samples(simulator, 8), *[[np.zeros(3, np.int8)]] * 2])
    assert threading.active_count() == before


def test_callbacks_stay_on_the_callers_thread(threads, demo_model):
    simulator = npusim.Simulator(demo_model)
    npusim.run_data_set(simulator, samples(simulator, 9), on_layer=lambda _: None)
    assert threads == {threading.get_ident()}


def test_a_generator_is_not_read_ahead(threads, demo_model):
    simulator, finished = npusim.Simulator(demo_model), []

    def watching():
        for inputs in samples(simulator, 9):
            yield inputs
            finished.append(simulator.region(1).tobytes())

    npusim.run_data_set(simulator, watching())
    assert len(set(finished)) == 9


@pytest.mark.parametrize("options", [{}, {"cpu_only": True}])
def test_only_a_model_that_is_all_on_the_npu_is_shared_out(threads, demo_model, options):
    assert sharing_out.threads_for(npusim.Simulator(demo_model, **options), 1, 100) == (1 if options else 3)
