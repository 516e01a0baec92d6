"""ExecuTorch's jumps, state, views and methods, against TFLite Micro and closed forms."""

import numpy as np
import pytest

import npusim
from npudriver import limits
from tests.driver.executorch import examples
from tests.driver.executorch.examples import accumulated, accumulator, after_the_npu, real_images, two_methods
from tests.driver.executorch.programs import Method, program, raw_output
from tests.oracle import assert_equal

FLAGS = [True, False, True, True]
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def calls(simulator):
    return [simulator.infer([image, np.array(flag)]) for image, flag in zip(real_images(4), FLAGS, strict=True)]


def on_cpu(build, *inputs):
    return npusim.Simulator(after_the_npu(build), method="cpu").infer(inputs)


def test_state_lasts_from_call_to_call_until_it_is_reset():
    simulator, expected = npusim.Simulator(program(accumulator())), accumulated(real_images(4), FLAGS)
    np.testing.assert_equal(calls(simulator), expected)
    assert not np.array_equal(calls(simulator), expected)
    simulator.reset()
    simulator.estimate([real_images(1)[0], np.array(True)])
    np.testing.assert_equal(calls(simulator), expected)


def test_state_with_no_initial_value_starts_as_zeros_and_that_is_said():
    def build(method):
        state, method.inputs = method.tensor((3,)), [method.tensor((3,))]
        method.outputs = [method.out("aten::clone.out", state, None, method.tensor((3,)))]
        method.call("aten::copy_", state, method.inputs[0], False, state)

    simulator = npusim.Simulator(after_the_npu(build), method="cpu")
    first, second = (simulator.run([row]) for row in MATRIX)
    assert (first.outputs[0].tolist(), second.outputs[0].tolist()) == ([0, 0, 0], [0, 1, 2])
    assert any("starts as zeros" in note for note in first.assumptions)


@pytest.mark.parametrize(("flag", "copies"), [(True, 1), (False, 0), (None, 1)])
def test_only_the_branch_that_is_taken_is_timed(flag, copies):
    inputs = None if flag is None else [real_images(1)[0], np.array(flag)]
    result = npusim.Simulator(program(accumulator())).estimate(inputs)
    assert [layer.operator for layer in result.layers].count("aten::copy_") == copies
    assert any("first branch" in note for note in result.assumptions) == (flag is None)


@pytest.mark.parametrize("flag", [True, False])
def test_a_cond_returns_the_tensor_of_its_branch(flag):
    def build(method):
        condition, first, second = method.tensor((1,), "bool"), method.tensor((3,)), method.tensor((3,))
        method.inputs, method.outputs = [condition, first, second], [method.unplanned((3,))]
        method.jump(unless=condition, to=3)
        method.move(first, *method.outputs)
        method.jump(unless=False, to=4)
        method.move(second, *method.outputs)

    assert_equal(on_cpu(build, [flag], *MATRIX), [MATRIX[0 if flag else 1]])


def rows_through_the_npu(method):
    """As `map` is exported: a loop that counts, picks a row, and appends what its body makes of that."""
    rows = method.tensor((3, *examples.IMAGE), "int8")
    results = method.tensor((3, *examples.IMAGE), "int8", dynamic=True)
    row = method.tensor(examples.IMAGE, "int8", examples.CHANNELS_LAST)
    count, turn, is_done = method.value(0), method.value(0), method.value(False)
    method.call("aten::sym_size.int", rows, 0, count)
    method.out("aten::select_copy.int_out", rows, 0, turn, row)
    method.call("executorch_prim::et_copy_index.tensor", results, examples.delegated(method, row, row)[1], turn)
    method.call("executorch_prim::add.Scalar", turn, 1, turn)
    method.call("executorch_prim::eq.Scalar", turn, count, is_done)
    method.jump(unless=is_done, to=1)
    method.call("executorch_prim::sub.Scalar", turn, count, turn)
    method.inputs, method.outputs = [rows], [results]


def test_a_loop_starts_its_delegate_on_every_turn():
    rows = examples.levels(np.stack(real_images(3)))
    simulator = npusim.Simulator(after_the_npu(rows_through_the_npu), method="cpu")
    once = npusim.Simulator(program(accumulator())).estimate().cycles
    for result in (simulator.run([rows]), simulator.run([rows])):
        assert_equal(result.outputs, [np.stack([examples.on_reference(row, row)[1] for row in rows])])
        assert result.cycles == 3 * once
    assert simulator.estimate().cycles == once


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_ITERATIONS", 50)
    with pytest.raises(npusim.Error, match="the count of loops at 'jump_0'"):
        on_cpu(lambda method: method.jump(unless=False, to=0))


@pytest.mark.parametrize("is_planned", [True, False])
def test_a_view_shares_the_bytes_of_its_base(is_planned):
    def build(method):
        base = method.tensor((2, 3), at=0) if is_planned else method.unplanned((2, 3))
        view = method.tensor((3, 2), at=0) if is_planned else method.unplanned((3, 2))
        if not is_planned:
            method.call("executorch_prim::et_view.default", base, [3, -1], view)
        method.call("aten::copy_", base, method.constant(-MATRIX), False, base)
        method.inputs, method.outputs = [base], [view]

    assert_equal(on_cpu(build, MATRIX), [-MATRIX.reshape(3, 2)])


def test_forward_runs_unless_another_method_is_named():
    assert any(
        "--method picks another: 'flip'" in note for note in npusim.Simulator(two_methods()).estimate().assumptions
    )
    np.testing.assert_equal(calls(npusim.Simulator(two_methods())), accumulated(real_images(4), FLAGS))
    assert_equal(npusim.Simulator(two_methods(), method="flip").infer([MATRIX]), [MATRIX.T])
    with pytest.raises(npusim.Error, match=r"'flop'.*flip"):
        npusim.Simulator(two_methods(), method="flop")


def test_only_an_executorch_program_has_methods(demo_model):
    with pytest.raises(npusim.Error, match="--method cannot apply"):
        npusim.Simulator(demo_model, method="forward")


def test_an_argument_that_was_fixed_at_export_may_be_given_but_not_changed():
    simulator = npusim.Simulator(two_methods(), method="flip")
    assert_equal(simulator.infer([MATRIX, float("inf")]), [MATRIX.T])
    with pytest.raises(npusim.Error, match="argument 1 was fixed as inf"):
        simulator.infer([MATRIX, 2.0])


def test_a_program_with_no_delegate_runs_on_the_cpu_alone():
    assert_equal(npusim.Simulator(program(examples.flipper()), cpu_only=True).infer([MATRIX]), [MATRIX.T])


def test_a_bundle_keeps_every_method_and_is_written_back_unchanged(tmp_path):
    first = npusim.write_bundle(two_methods(), tmp_path / "first")
    second = npusim.write_bundle(tmp_path / "first", tmp_path / "second")
    np.testing.assert_equal(calls(npusim.Simulator(tmp_path / "first")), accumulated(real_images(4), FLAGS))
    assert_equal(npusim.Simulator(tmp_path / "first", method="flip").infer([MATRIX, float("inf")]), [MATRIX.T])
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_an_input_with_a_dynamic_shape_may_be_smaller_than_its_bound():
    def build(method):
        method.inputs = [method.tensor((2, 3), dynamic=True)]
        method.outputs = [method.out("aten::t_copy.out", *method.inputs, method.tensor((3, 2), dynamic=True))]

    simulator = npusim.Simulator(after_the_npu(build), method="cpu")
    for matrix in (MATRIX[:1], MATRIX):
        assert_equal(simulator.infer([matrix]), [matrix.T])
    with pytest.raises(npusim.Error, match=r"must have the shape \(2, 3\), not \(3, 2\)"):
        simulator.infer([MATRIX.T])


def test_the_arena_holds_the_planned_tensors_beside_a_delegates_scratch():
    method = Method()
    method.inputs = [method.tensor(examples.IMAGE, "int8", examples.CHANNELS_LAST)]
    method.outputs = examples.delegated(method, *method.inputs * 2)
    method.outputs.append(method.out("aten::_to_copy.out", *method.inputs, method.tensor(examples.IMAGE, at=10_000)))
    needed = int(raw_output()["scratch_size"]) + 10_000 + 105 * 4
    result = npusim.Simulator(program(method), board="infineon-psoc-edge").estimate()
    assert npusim.inspect(program(method)).arena_bytes == needed
    for uses in (result.memories, result.placement):
        assert sum(each.size for each in uses if each.role == "arena") == needed
