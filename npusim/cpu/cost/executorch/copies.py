"""Kernels that move elements to places that follow from the shapes alone."""

import math

from npudriver.executorch import COPY_INDEX
from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import (
    Copies,
    aten,
    by_coordinates,
    carries,
    memcpy_trips,
    picked,
    split_at,
    width_of,
)
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import VECTOR_BYTES, Law, Trips, Work, in_runs

_WHOLE = """
    alias_copy clone detach_copy lift_fresh_copy squeeze_copy.dim_out squeeze_copy.dims_out unsqueeze_copy view_copy
"""
_EDGE_PADS = "reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d"
_AXES_IN_A_VECTOR = 4


def _at_once(source: Operand, target: Operand) -> Work:
    written = source._replace(is_constant=target.is_constant)
    return Work("", memcpy_trips(Copies(1, source.nbytes)), touched=(source, written))


def _in_rows(data: Operand, rows: int) -> Trips:
    """A plain loop over each row, which the compiler may have made a vector loop."""
    return in_runs(data.size, data.size // max(rows, 1), VECTOR_BYTES // data.item_bytes)


def whole(operator: Operator, _: InstructionSet) -> Work:
    return _at_once(operator.input, operator.output)


def assignment(operator: Operator, _: InstructionSet) -> Work:
    target, source, *_rest = operator.options
    if (source.size, source.type) == (target.size, target.type):
        return _at_once(source, target)
    return Work(f"broadcast {target.type}", {"element": target.size, "carry": carries(target.shape)})


def append_row(operator: Operator, _: InstructionSet) -> Work:
    rows, row, *_rest = operator.options
    return _at_once(row, rows)


def clone_in_order(operator: Operator, _: InstructionSet) -> Work:
    data, result = operator.input, operator.output
    if data.is_reordered == result.is_reordered:
        return _at_once(data, result)
    return Work(f"reordered {width_of(data)}", {"element": data.size, "carry": carries(data.shape)})


def permutation(operator: Operator, _: InstructionSet) -> Work:
    """Where the compiler has made a vector loop of the offset's sum, the axes that are left over go one by one."""
    result = operator.output
    rank = len(result.shape)
    trips = {
        **by_coordinates(result.size, rank),
        "leftover_axis": result.size * (rank % _AXES_IN_A_VECTOR),
        "carry": carries(result.shape),
    }
    return Work(width_of(result), trips)


def transposition(operator: Operator, _: InstructionSet) -> Work:
    result = operator.output
    long_axes = [size for size in result.shape if size > 1]
    return Work(width_of(result), {"element": result.size, "carry": carries(long_axes)})


def slicing(operator: Operator, _: InstructionSet) -> Work:
    """One copy for each position along the axis, even where they lie side by side."""
    data, axis, *_rest = operator.options
    result, source = operator.output, split_at(data, axis)
    copies = Copies(result.size // max(source.inner, 1), source.inner * data.item_bytes)
    return Work("", {**memcpy_trips(copies), "run": source.outer}, touched=picked(data, result))


def concatenation(operator: Operator, _: InstructionSet) -> Work:
    parts, axis, *_rest = operator.options
    rows = split_at(operator.output, axis).outer
    copies = (Copies(rows, part.nbytes // rows) for part in parts if part.size)
    return Work("", {**memcpy_trips(*copies), "part": len(parts)})


def stacking(operator: Operator, _: InstructionSet) -> Work:
    parts, axis, *_rest = operator.options
    result = operator.output
    return Work(width_of(result), {**_in_rows(result, split_at(result, axis).outer * len(parts)), "part": len(parts)})


def splitting(operator: Operator, _: InstructionSet) -> Work:
    """The axis is the last argument before the parts, which come twice: as an argument, and as what is returned."""
    data, *_sizes, axis, parts, _returned = operator.options
    return Work(width_of(data), {**_in_rows(data, split_at(data, axis).outer * len(parts)), "part": len(parts)})


def repetition(operator: Operator, _: InstructionSet) -> Work:
    """Each row is copied to each of its places. Along new leading axes, whole blocks are copied."""
    data, result = operator.input, operator.output
    rank = max(len(data.shape), 1)
    new_axes, block_shape = result.shape[:-rank], result.shape[-rank:]
    rows = math.prod(block_shape) // max(data.depth, 1)
    copies = [Copies(rows, data.depth * data.item_bytes)]
    for axis, size in enumerate(new_axes):
        copies.append(Copies(max(size - 1, 0), math.prod(result.shape[axis + 1 :]) * data.item_bytes))
    return Work("", {**memcpy_trips(*copies), "row": rows, "row_axis": rows * rank, "source_row": data.pixels})


def constant_padding(operator: Operator, _: InstructionSet) -> Work:
    """It descends to the last axis that is padded, and copies whatever lies within that at once."""
    data, result = operator.input, operator.output
    padded = [axis for axis, size in enumerate(data.shape) if size != result.shape[axis]]
    last = max(padded, default=0)
    rows = split_at(data, last).outer
    padding_runs = sum(math.prod(data.shape[:axis]) * (result.shape[axis] - data.shape[axis]) for axis in padded)
    trips = {
        **memcpy_trips(Copies(rows, data.nbytes // max(rows, 1))),
        "descent": carries(data.shape[:last]),
        "padding_run": max(padding_runs, 0),
        "padding": max(result.size - data.size, 0),
    }
    return Work(width_of(data), trips)


def row_by_row(operator: Operator, _: InstructionSet) -> Work:
    result = operator.output
    return Work(width_of(result), {"element": result.size, "run": result.pixels})


def shuffling(operator: Operator, _: InstructionSet) -> Work:
    data, factor, *_rest = operator.options
    return Work("", {"element": data.size, "byte": data.nbytes, "run": data.size / factor})


def overwriting(operator: Operator, _: InstructionSet) -> Work:
    """It copies the whole input, and then writes a part over the copy."""
    data, part, axis, *_rest = operator.options
    rows = part.size // max(split_at(data, axis).inner, 1)
    return Work(width_of(data), {**_in_rows(part, rows), "byte": data.nbytes})


LAWS: dict[str, Law] = {
    **aten(whole, _WHOLE),
    **aten(assignment, "copy"),
    "aten::copy_": assignment,
    f"{COPY_INDEX}.tensor": append_row,
    "dim_order_ops::_clone_dim_order.out": clone_in_order,
    **aten(permutation, "flip permute_copy roll"),
    **aten(transposition, "t_copy transpose_copy.int_out"),
    **aten(slicing, "index_select narrow_copy select_copy.int_out slice_copy.Tensor_out"),
    **aten(concatenation, "cat"),
    **aten(stacking, "stack"),
    **aten(splitting, "split_copy.Tensor_out split_with_sizes_copy unbind_copy.int_out"),
    **aten(repetition, "expand_copy repeat"),
    **aten(constant_padding, "constant_pad_nd"),
    **aten(row_by_row, _EDGE_PADS),
    **aten(shuffling, "pixel_shuffle pixel_unshuffle"),
    **aten(overwriting, "select_scatter slice_scatter"),
}
