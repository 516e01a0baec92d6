import numpy as np
import pytest

import npusim
from tests.driver.flatbuffer import flatbuffer
from tests.driver.samples import saved

SUB, POW = 30, 29  # an operator's attribute has the same number
INT32, FLOAT32 = 5, 7
SHAPE = (3, 5)


def tosa(operators, inputs, outputs, dtype=INT32):
    """Each operator is its number, the names of its inputs and the name of its output."""
    names = dict.fromkeys([*inputs, *(output for *_, output in operators)])
    block = {
        0: "main",
        1: [
            {0: np.uint32(op), 1: np.uint8(op), 2: {}, 3: operands, 4: [output]} for op, *operands, output in operators
        ],
        2: [{0: name, 1: np.int32(SHAPE), 2: np.uint32(dtype)} for name in names],
        3: inputs,
        4: outputs,
    }
    version = {0: np.int32(1), 1: np.int32(0), 2: np.int32(0), 3: np.uint8(0)}
    return flatbuffer({0: version, 1: [{0: "main", 1: [block]}]}, b"TOSA")


MODEL = tosa([(SUB, "b", "a", "gap"), (SUB, "gap", "c", "rest")], ["a", "unused", "b", "c"], ["rest", "gap"])


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"])
def test_a_tosa_model_keeps_its_names_shapes_and_order(tmp_path, npu):
    simulator = npusim.Simulator(saved(tmp_path, MODEL), npu)
    a, _, b, c = inputs = list(np.random.default_rng(0).integers(-(10**6), 10**6, (4, *SHAPE), np.int32))
    result = simulator.run(inputs)
    np.testing.assert_array_equal(result.outputs, np.stack([b - a - c, b - a]), strict=True)
    assert [tensor.name for tensor in simulator.inputs] == ["a", "unused", "b", "c"]
    assert {op.name for op in result.ops} == {"gap", "rest"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (MODEL[: len(MODEL) // 2], "truncated"),
        (tosa([(SUB, "a", "a", "b")], ["a"], ["b"], FLOAT32), "float model"),
        (tosa([(POW, "a", "a", "b")], ["a"], ["b"]), "Vela .* could not compile it.*(?i:pow)"),
    ],
    ids=["truncated", "float", "rejected"],
)
def test_a_model_that_cannot_run_is_named(tmp_path, data, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator(saved(tmp_path, data))
