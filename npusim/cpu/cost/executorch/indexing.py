"""Kernels that move elements from or to the places that a tensor of indices names."""

import math
from collections.abc import Sequence

import numpy as np

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.executorch.loops import Copies, aten, by_coordinates, memcpy_trips, picked, split_at
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import Law, Trips, Work

_MASKED = "masked"  # a variant with no line in the tables, since its time depends on the mask's values


def _given(indices: Sequence[Operand | None]) -> dict[int, Operand]:
    """By the axis that each one indexes."""
    return {axis: index for axis, index in enumerate(indices) if index is not None}


def _rows(data: Operand, axis: int, elements: int) -> Trips:
    inner = split_at(data, axis).inner
    return memcpy_trips(Copies(elements // max(inner, 1), inner * data.item_bytes))


def _one_by_one(data: Operand, given: dict[int, Operand], elements: int) -> Work:
    """Each element's coordinate is looked up in every tensor of indices."""
    index_rank = max(len(index.shape) for index in given.values())
    trips = {
        **by_coordinates(elements, len(data.shape)),
        "lookup": elements * len(given),
        "lookup_axis": elements * len(given) * index_rank,
    }
    is_masked = any(index.item_bytes == 1 for index in given.values())
    return Work(_MASKED if is_masked else "elements", trips)


def embedding(operator: Operator, _: InstructionSet) -> Work:
    table, result = operator.input, operator.output
    return Work("", _rows(table, 0, result.size), touched=picked(table, result))


def index(operator: Operator, _: InstructionSet) -> Work:
    """With one list of positions along one axis, it copies whole rows."""
    data, indices, *_rest = operator.options
    given, result = _given(indices), operator.output
    work = _one_by_one(data, given, result.size)
    (axis, positions), *others = given.items()
    if work.variant != _MASKED and not others and len(positions.shape) == 1:
        work = Work("rows", {**_rows(data, axis, result.size), "position": positions.size})
    return work._replace(touched=picked(data, result))


def index_put(operator: Operator, _: InstructionSet) -> Work:
    """It copies the whole input first, as a scatter does."""
    data, indices, *_rest = operator.options
    given = _given(indices)
    positions = math.prod(np.broadcast_shapes(*(index.shape for index in given.values())))
    others = math.prod(size for axis, size in enumerate(data.shape) if axis not in given)
    work = _one_by_one(data, given, positions * others)
    return work._replace(trips={**work.trips, "byte": data.nbytes})


def index_put_in_place(operator: Operator, _: InstructionSet) -> Work:
    """ExecuTorch has this only for one list of positions along one axis."""
    data, indices, values, *_rest = operator.options
    [(axis, positions)] = _given(indices).items()
    return Work("", {**_rows(data, axis, values.size), "position": positions.size}, touched=(values, values))


def gather(operator: Operator, _: InstructionSet) -> Work:
    data, _axis, indices, *_rest = operator.options
    result = operator.output
    return Work("", by_coordinates(result.size, len(result.shape)), touched=(indices, *picked(data, result)))


def scatter(operator: Operator, _: InstructionSet) -> Work:
    data, _axis, indices, *_rest = operator.options
    return Work("", {**by_coordinates(indices.size, len(indices.shape)), "byte": data.nbytes})


LAWS: dict[str, Law] = {
    **aten(embedding, "embedding"),
    **aten(index, "index.Tensor_out"),
    **aten(index_put, "index_put"),
    "aten::index_put_": index_put_in_place,
    **aten(gather, "gather"),
    **aten(scatter, "scatter.src_out scatter.value_out scatter_add"),
}
