"""The kernels that need nothing beyond the base install, by their names and overloads."""

import operator
from collections.abc import Callable
from typing import Any

from npusim.cpu.executorch import copies, quantising

Kernel = Callable[..., Any]


def _without_result(function: Kernel) -> Kernel:
    """A kernel on numbers has the place for its result as its last argument."""
    return lambda *arguments: function(*arguments[:-1])


# They go through memory from its first element to its last, whatever the order of either tensor's dimensions.
FLAT: dict[str, Kernel] = {
    "quantized_decomposed::quantize_per_tensor.out": quantising.quantize,
    "quantized_decomposed::quantize_per_tensor.Tensor_out": quantising.quantize,
    "quantized_decomposed::dequantize_per_tensor.out": quantising.dequantize,
    "quantized_decomposed::dequantize_per_tensor.Tensor_out": quantising.dequantize,
    "cortex_m::quantize_per_tensor.out": quantising.quantize,
    "cortex_m::dequantize_per_tensor.out": quantising.dequantize,
}

# What control flow counts and compares with.
_ON_NUMBERS: dict[str, Kernel] = {
    "aten::_local_scalar_dense": lambda values: values.item(),
    "aten::sym_numel": lambda values: values.size,
    "aten::sym_size.int": lambda values, axis: values.shape[axis],
    "executorch_prim::sym_not.Scalar": operator.not_,
    "executorch_prim::sym_max.Scalar": max,
    "executorch_prim::sym_min.Scalar": min,
    **{
        f"executorch_prim::{name}.Scalar": getattr(operator, name)
        for name in ("add", "sub", "mul", "neg", "eq", "lt", "le", "gt", "ge")
    },
}

_ON_TENSORS: dict[str, Kernel] = {
    "quantized_decomposed::quantize_per_channel.out": quantising.quantize_channels,
    "quantized_decomposed::dequantize_per_channel.out": quantising.dequantize_channels,
    "dim_order_ops::_to_dim_order_copy.out": copies.convert,
    "dim_order_ops::_clone_dim_order.out": copies.convert,
    "aten::_to_copy.out": copies.convert,
    "aten::alias_copy.out": copies.convert,
    "aten::clone.out": copies.convert,
    "aten::detach_copy.out": copies.convert,
    "aten::lift_fresh_copy.out": copies.convert,
    "aten::copy.out": copies.copy,
    "aten::copy_": copies.copy,
    "aten::view_copy.out": copies.view,
    "aten::squeeze_copy.dim_out": copies.squeeze,
    "aten::squeeze_copy.dims_out": copies.squeeze,
    "aten::unsqueeze_copy.out": copies.unsqueeze,
    "aten::permute_copy.out": copies.permute,
    "aten::transpose_copy.int_out": copies.transpose,
    "aten::t_copy.out": copies.transpose_matrix,
    "aten::expand_copy.out": copies.expand,
    "aten::slice_copy.Tensor_out": copies.slice_of,
    "aten::narrow_copy.out": copies.narrow,
    "aten::select_copy.int_out": copies.select,
    "aten::split_copy.Tensor_out": copies.split,
    "aten::split_with_sizes_copy.out": copies.split_by_sizes,
    "aten::unbind_copy.int_out": copies.unbind,
    "aten::cat.out": copies.join,
    "executorch_prim::et_copy_index.tensor": copies.append_row,
}

KERNELS = FLAT | _ON_TENSORS | {name: _without_result(function) for name, function in _ON_NUMBERS.items()}
