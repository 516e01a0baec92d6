"""Programs whose dimension orders ExecuTorch's exporter gets wrong, and their sound twins."""

import pytest

import npusim
from tests.driver.executorch.examples import FILTERED, IMAGE, after_the_npu
from tests.driver.executorch.programs import CHANNELS_LAST, blocks


def planned_view(method, order):
    method.inputs, method.outputs = [method.tensor(IMAGE, order=order, at=0)], [method.tensor((3, 35), at=0)]


def view_by_instruction(method, order):
    method.inputs, method.outputs = [method.tensor(IMAGE, order=order)], [method.unplanned((3, 35))]
    method.call("executorch_prim::et_view.default", *method.inputs, [3, 35], *method.outputs)


def permutation(method, order):
    method.inputs = [method.tensor(IMAGE, order=order)]
    method.outputs = [method.out("aten::permute_copy.out", *method.inputs, [0, 2, 3, 1], method.tensor((1, 5, 7, 3)))]


def delegate(method, order):
    """Its stream has the channels last, so here the usual order is the wrong one."""
    tensors = [method.tensor(shape, "int8", order) for shape in (IMAGE, IMAGE, FILTERED, IMAGE)]
    method.inputs, method.outputs = tensors[:2], tensors[2:]
    method.delegate(blocks(), *tensors)


def cube(method, order):
    method.inputs = method.outputs = [method.tensor((1, 4, 4, 4), order=order)]


@pytest.mark.parametrize("order", [None, CHANNELS_LAST])
@pytest.mark.parametrize(
    ("build", "wrong_order", "words"),
    [
        (planned_view, CHANNELS_LAST, "'output0' views a channels-last tensor"),
        (view_by_instruction, CHANNELS_LAST, "'output0' views a channels-last tensor"),
        (permutation, CHANNELS_LAST, "refuses 'permute_copy_0'"),
        (delegate, None, "'input0' lies in memory as [3, 5, 7] and delegate1 takes it as [5, 7, 3]"),
        (cube, CHANNELS_LAST, "an array for 'input0' has PyTorch's order"),
    ],
)
def test_a_doubtful_order_is_noted(build, wrong_order, words, order, caplog):
    simulator = npusim.Simulator(after_the_npu(lambda method: build(method, order)), method="cpu")
    assert any(words in note for note in simulator.estimate().assumptions) == (order == wrong_order)
    assert (words in caplog.text) == (order == wrong_order and build is not cube)
