"""Kernels that combine the elements along some axes: reductions, softmax, sorting and normalisation."""

import math

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import aten, carries, split_at
from npusim.cpu.cost.operator import Operator
from npusim.cpu.cost.work import Law, Trips, Work

_HEAP_RATIO = 64  # topk keeps a heap if a row is at least this many times as long as the result
_WITH_A_LOOP_FOR_ROWS = ("aten::mean.out", "aten::sum.IntList_out")


def _per_output(operator: Operator) -> Trips:
    """Each output finds where its elements start, an axis at a time."""
    data, outputs = operator.input, operator.output.size
    return {"element": data.size, "output": outputs, "output_axis": outputs * len(data.shape)}


def along_axis(operator: Operator, _: InstructionSet) -> Work:
    return Work(operator.input.type, _per_output(operator))


def along_axes(operator: Operator, _: InstructionSet) -> Work:
    """Several axes take a loop that counts a coordinate up."""
    data, listed, *_rest = operator.options
    axes = sorted(axis % max(len(data.shape), 1) for axis in listed or ())
    trips = _per_output(operator)
    if len(axes) > 1:
        reduced_shape = [data.shape[axis] for axis in axes]
        return Work(f"several axes {data.type}", {**trips, "carry": operator.output.size * carries(reduced_shape)})
    is_rows = axes == [len(data.shape) - 1] and not data.is_reordered and data.type == operator.output.type
    if is_rows and operator.name in _WITH_A_LOOP_FOR_ROWS:
        return Work(f"rows {data.type}", trips)
    return Work(data.type, trips)


def along_rows(operator: Operator, _: InstructionSet) -> Work:
    data, axis, *_rest = operator.options
    split = split_at(data, axis)
    trips = {"element": data.size, "row": split.outer * split.inner, "step": split.outer * split.length}
    return Work(data.type, trips)


def top_k(operator: Operator, _: InstructionSet) -> Work:
    """The trips are those to be expected of values in a random order."""
    data, wanted, axis, _largest, is_sorted, *_rest = operator.options
    split = split_at(data, axis)
    rows, levels = split.outer * split.inner, math.log2(wanted + 1)
    trips = {"element": data.size, "row": rows, "output": rows * wanted}
    if wanted * _HEAP_RATIO <= split.length:
        insertions = rows * wanted * math.log(split.length / wanted)
        return Work(f"heap {data.type}", {**trips, "insertion": insertions, "level": insertions * levels})
    return Work(f"partition {data.type}", {**trips, "level": rows * wanted * levels if is_sorted else 0})


def layer_norm(operator: Operator, _: InstructionSet) -> Work:
    data, row_shape, *_rest = operator.options
    return Work(data.type, {"element": data.size, "row": data.size // math.prod(row_shape)})


def batch_norm(operator: Operator, _: InstructionSet) -> Work:
    data = operator.input
    channels = split_at(data, 1)
    return Work(data.type, {"element": data.size, "channel": channels.outer * channels.length})


def group_norm(operator: Operator, _: InstructionSet) -> Work:
    data, _weight, _bias, batches, channels, _pixels, groups, *_rest = operator.options
    return Work(data.type, {"element": data.size, "channel": batches * channels, "group": batches * groups})


LAWS: dict[str, Law] = {
    **aten(along_axis, "any argmax argmin max.dim_max min.dim_min prod.int_out"),
    **aten(along_axis, "any.all_out max.unary_out mean.dtype_out min.unary_out prod"),
    **aten(along_axes, "amax amin any.dims_out mean sum.IntList_out var var.correction_out"),
    **aten(along_rows, "_log_softmax _softmax cumsum"),
    **aten(top_k, "topk.values"),
    **aten(layer_norm, "native_layer_norm"),
    **aten(batch_norm, "_native_batch_norm_legit.no_stats_out _native_batch_norm_legit_no_training"),
    **aten(group_norm, "native_group_norm"),
}
