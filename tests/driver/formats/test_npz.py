import io
import pickle

import numpy as np
import pytest

import npusim
from tests.driver.samples import LEGACY, RAW, SEPARATE_IO, assert_matches, compiled, saved, small_model
from tests.models import BY_ID
from tests.oracle import reference_sequence


@pytest.mark.parametrize(
    ("npu", "options", "dtype"),
    [
        ("ethos-u55-128", (), "int8"),
        ("ethos-u55-128", (), "uint8"),
        ("ethos-u55-128", LEGACY, "uint8"),
        ("ethos-u65-512", LEGACY, "int8"),
        ("ethos-u65-256", SEPARATE_IO, "int16"),
        ("ethos-u85-256", (), "uint8"),
    ],
)
def test_raw_output_matches_the_reference(tmp_path, monkeypatch, npu, options, dtype):
    model = small_model(dtype, in_order=options == LEGACY)  # the Python core does not record the order
    path = saved(tmp_path, compiled(model, *RAW, *options, npu=npu).output)
    with monkeypatch.context() as patch:
        patch.delattr(pickle, "load")
        simulator = npusim.Simulator(path)
    source = npusim.Simulator(saved(tmp_path, model))
    assert [tensor.quantization for tensor in simulator.inputs] == [tensor.quantization for tensor in source.inputs]
    assert_matches(simulator, model, "litert" if dtype == "uint8" else "tflm")


@pytest.mark.parametrize("options", [(), LEGACY])
def test_a_model_with_no_constants(tmp_path, options):
    model = BY_ID["max_pool_relu6_uint8"].build()
    assert_matches(npusim.Simulator(saved(tmp_path, compiled(model, *RAW, *options).output)), model, "litert")


def test_variables_last_from_call_to_call(tmp_path):
    case = BY_ID["lstm"]
    simulator = npusim.Simulator(saved(tmp_path, compiled(case.build(), *RAW).output))
    calls = [case.inputs(seed) for seed in range(3)]
    for inputs, (expected,) in zip(calls, reference_sequence(case.build(), calls), strict=True):
        np.testing.assert_array_equal(simulator.infer(inputs)[0][0], expected)


def test_the_keys_of_vela_3_are_enough(tmp_path):
    model = small_model(in_order=True)
    archive, buffer = np.load(io.BytesIO(compiled(model, *RAW, *LEGACY).output)), io.BytesIO()
    newer = ("variable_", "scratch_size", "scratch_fast_size", "input_quant", "output_quant")
    np.savez(buffer, **{key: archive[key] for key in archive if not key.startswith(newer)})
    assert_matches(npusim.Simulator(saved(tmp_path, buffer.getvalue())), model)
