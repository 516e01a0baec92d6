"""The kernels of the base install against values worked out on paper, and the way to ExecuTorch's runtime."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import npusim
from npudriver.executorch import Ref
from npudriver.formats.pte import read_pte
from npudriver.npus import DEFAULT_NPU
from npusim.cpu import worker
from npusim.cpu.executorch import kernels
from npusim.cpu.executorch.single_call import SingleCall
from tests.driver.executorch.examples import DEQUANTIZE, QUANTIZE, after_the_npu
from tests.driver.executorch.programs import CHANNELS_LAST, Method, program
from tests.oracle import assert_equal

M = np.int32([[1, 2, 3], [4, 5, 6]])
INT8 = (-128, 127, 1)
SCALES, ZEROS = np.float64([0.5, 2]), np.int64([1, -1])

# By the kernel: its arguments, and its result.
CASES = {
    QUANTIZE: ([np.float32([0.25, 0.75, -1.25, 99, -99]), 0.5, 3, *INT8], np.int8([3, 5, 1, 127, -128])),
    f"{QUANTIZE} to int16": ([np.float32([1e3, -1e9]), 0.25, 0, -32767, 32767, 2], np.int16([4000, -32767])),
    DEQUANTIZE: ([np.int8([-128, 127]), 0.5, 3, *INT8, None], np.float32([-65.5, 62])),
    "cortex_m::quantize_per_tensor.out": ([np.float32([1, -2]), 0.5, 3, *INT8], np.int8([5, -1])),
    "cortex_m::dequantize_per_tensor.out": ([np.int8([5, -1]), 0.5, 3, *INT8], np.float32([1, -2])),
    "quantized_decomposed::quantize_per_channel.out": (
        [np.float32(M), SCALES, ZEROS, 0, *INT8],
        np.int8([[3, 5, 7], [1, 1, 2]]),
    ),
    "quantized_decomposed::dequantize_per_channel.out": (
        [np.int8(M.T), SCALES, ZEROS, 1, *INT8, None],
        np.float32([[0, 10], [0.5, 12], [1, 14]]),
    ),
    "dim_order_ops::_to_dim_order_copy.out": ([np.float32([1.9, -1.9, 0]), False, [0]], np.int64([1, -1, 0])),
    "aten::_to_copy.out": ([np.float32([0.5, 0]), False, None], np.array([True, False])),
    "aten::copy.out": ([M, np.float32([7, 8, 9]), False], np.int32([[7, 8, 9], [7, 8, 9]])),
    "aten::view_copy.out": ([M, [-1, 2]], np.int32([[1, 2], [3, 4], [5, 6]])),
    "aten::squeeze_copy.dims_out": ([M[:1], [0, 1]], np.int32([1, 2, 3])),
    "aten::unsqueeze_copy.out": ([M[0], -1], np.int32([[1], [2], [3]])),
    "aten::permute_copy.out": ([M[None], [2, 0, -2]], np.int32([[[1, 4]], [[2, 5]], [[3, 6]]])),
    "aten::transpose_copy.int_out": ([M, 0, -1], np.int32([[1, 4], [2, 5], [3, 6]])),
    "aten::expand_copy.out": ([M[:, :1], [1, -1, 2], False], np.int32([[[1, 1], [4, 4]]])),
    "aten::slice_copy.Tensor_out": ([M, 1, None, 2**63 - 1, 2], np.int32([[1, 3], [4, 6]])),
    "aten::narrow_copy.out": ([M, 1, -2, 2], np.int32([[2, 3], [5, 6]])),
    "aten::select_copy.int_out": ([M, 1, -1], np.int32([3, 6])),
    "aten::split_copy.Tensor_out": ([M[0], 2, 0], [np.int32([1, 2]), np.int32([3])]),
    "aten::split_with_sizes_copy.out": ([M, [1, 2], -1], [np.int32([[1], [4]]), np.int32([[2, 3], [5, 6]])]),
    "aten::unbind_copy.int_out": ([M, 1], [np.int32([1, 4]), np.int32([2, 5]), np.int32([3, 6])]),
    "aten::cat.out": ([[M, np.int32([]), M[:, :1]], 1], np.int32([[1, 2, 3, 1], [4, 5, 6, 4]])),
}


def one_call(kernel, arguments, results):
    method = Method()

    def as_argument(given):
        if isinstance(given, list):
            return list(map(as_argument, given))
        return method.constant(given) if isinstance(given, np.ndarray) else given

    listed = results if isinstance(results, list) else [results]
    method.outputs = [method.tensor(result.shape, result.dtype.name) for result in listed]
    method.out(kernel, *as_argument(arguments), method.outputs if isinstance(results, list) else method.outputs[0])
    return npusim.Simulator(program(method), cpu_only=True)


@pytest.mark.parametrize("case", CASES)
def test_a_kernel_of_the_base_install(case):
    arguments, results = CASES[case]
    outputs = one_call(case.split()[0], arguments, results).infer()
    assert_equal(outputs, results if isinstance(results, list) else [results])


def test_arguments_that_do_not_fit_name_the_kernel():
    with pytest.raises(npusim.Error, match=r"aten::permute_copy.*do not fit"):
        one_call("aten::permute_copy.out", [M, [0, 5]], M).infer()


def with_fmod(method):
    method.inputs = [method.tensor((1, 2, 1, 3), order=CHANNELS_LAST)]
    method.outputs = [method.out("aten::fmod.Scalar_out", *method.inputs, -0.5, method.tensor((1, 2, 1, 3)))]


def test_without_the_runtime_there_is_timing_and_values_name_the_kernel_and_the_remedy(monkeypatch):
    monkeypatch.setattr(kernels, "runtime_is_installed", lambda: False)
    simulator = npusim.Simulator(after_the_npu(with_fmod), method="cpu")
    assert [layer.operator for layer in simulator.estimate().layers] == ["aten::fmod"]
    with pytest.raises(npusim.Error, match=r"aten::fmod \(1\).*pip install 'npusim\[executorch\]'"):
        simulator.infer(simulator.random_inputs())


def test_a_folder_that_is_called_executorch_is_not_the_runtime(tmp_path, monkeypatch):
    (tmp_path / "executorch").mkdir()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    try:
        assert not kernels.runtime_is_installed()
    finally:
        sys.modules.pop("executorch", None)


def test_the_program_for_the_runtime_holds_the_call_and_its_operands():
    method = Method()
    with_fmod(method)
    whole = read_pte(program(method), None, if_undelegated=DEFAULT_NPU)
    (node,) = whole.graphs[0].nodes
    operand = np.float32(M).reshape(1, 2, 1, 3)
    values = dict.fromkeys(node.call.tensors(), operand)
    single = read_pte(
        SingleCall(values, whole.tensors, whole.storage).program(node, node.call), None, list, DEFAULT_NPU
    )
    (again,) = single.graphs[0].nodes
    (source,), (result,) = again.inputs, single.graphs[0].outputs
    assert (again.operator, again.call.overload) == ("aten::fmod", "Scalar_out")
    assert again.call.arguments == (Ref(source), -0.5, Ref(result), Ref(result))
    assert (single.storage[source].order, single.storage[source].initial) == (CHANNELS_LAST, operand.tobytes())


def test_a_refusal_by_the_runtime_gives_its_first_complaint_alone(monkeypatch):
    def ask(*_):
        raise npusim.Error("says: [op_fmod.cpp:40] Check failed (it fits) [method.cpp:1480] KernelCall failed [meth")

    monkeypatch.setattr(kernels, "runtime_is_installed", lambda: True)
    monkeypatch.setattr(worker.shared, "worker", lambda: SimpleNamespace(ask=ask))
    simulator = npusim.Simulator(after_the_npu(with_fmod), method="cpu")
    with pytest.raises(npusim.Error, match=r"aten::fmod.*leaves only timing.*may too: Check failed \(it fits\)$"):
        simulator.infer(simulator.random_inputs())
