"""Operators whose addresses come from a tensor."""

from ai_edge_litert import schema_py_generated as schema

from tests.models.case import on, uniform


def gather(graph, x, index_shape, axis=0, constant=False):
    """Every axis before `axis` is a batch axis, as Vela requires."""
    in_range = uniform("int32", 0, x.shape[axis] - 1)
    if constant:
        indices = graph.parameter(in_range(graph.rng, index_shape))
    else:
        indices = graph.feed(index_shape, "int32", sampler=in_range)
    options = schema.GatherOptionsT(axis=axis, batchDims=axis)
    return graph.apply("GATHER", [x, indices], options, shape=(*index_shape, *x.shape[axis + 1 :]))


def scatter(graph, updates, rows):
    # Vela takes only constant indices without repeats.
    indices = graph.parameter(graph.rng.permutation(rows)[: updates.shape[0], None])
    shape = (rows, *updates.shape[1:])
    return graph.apply("SCATTER_ND", [indices, updates, graph.parameter(shape)], shape=shape, like=updates)


RECIPES = {
    "gather_rows": on((20, 19), "int8", gather, (9,)),
    "gather_batched": on((3, 10, 8), "int8", gather, (3, 6), axis=1),
    "gather_constant_indices_int16": on((12, 3, 5), "int16", gather, (2, 4), constant=True),
    "scatter_nd": on((7, 19), "int8", scatter, 12),
    "scatter_nd_int32": on((5, 6), "int32", scatter, 8),
}
