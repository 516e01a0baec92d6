"""The layer at which most of the arena is in use, and the tensors that are alive there."""

from collections import Counter
from typing import NamedTuple

from npudriver.program import Label, NpuNode, Program, tensors_of
from npusim.compiler.operator_names import tensor_name
from npusim.compiler.source_graphs import source_graphs_of
from npusim.debug.arena import highest_layer, touches_of, uses_in
from npusim.deployment.placing import needs_of
from npusim.ops.lifetimes import alive_tensors
from npusim.results.live_bytes import arena_bytes_by_writer, own_tensors, surroundings_of
from npusim.results.operation_outputs import labels_of

_WELL_FILLED = 0.95  # of the arena, at its peak


class Alive(NamedTuple):
    name: str  # a layer's result has the layer's name
    nbytes: int  # which is less than its shape says if Vela keeps only some rows
    shape: tuple[int, ...]  # empty if it is not known
    part: str = ""  # what a transfer brought for that layer, such as its weights


class Peak(NamedTuple):
    layer: str
    nbytes: int
    alive: list[Alive]  # the largest first
    arena_bytes: int
    highest_layer: str | None  # the first to reach the arena's end, which gaps in Vela's plan can make another

    @property
    def leaves_gaps(self) -> bool:
        return self.highest_layer is not None and self.nbytes < _WELL_FILLED * self.arena_bytes


def peak_of(program: Program) -> Peak | None:
    """As `inspect` counts it."""
    labels = labels_of(program)
    tensors = {node: alive for graph in program.graphs for node, alive in alive_tensors(program, graph)}
    nodes = {use: node for node in tensors for use in uses_in(program, node, labels) if use.live_bytes}
    if not nodes:
        return None
    use = max(nodes, key=lambda use: use.live_bytes)
    node = nodes[use]
    found, own = [], set()
    if isinstance(node, NpuNode):
        found, own = _in_stream(program, node, labels[node], use.offset), own_tensors(program, node)
    found += [_whole(program, index) for index in tensors[node] if index not in own]
    alive = sorted(found, key=lambda each: -each.nbytes)
    return Peak(use.layer, use.live_bytes, alive, needs_of(program)["arena"], highest_layer(program, labels))


def _whole(program: Program, index: int) -> Alive:
    return Alive(tensor_name(program, index), program.tensors[index].nbytes, program.tensors[index].shape)


def _in_stream(program: Program, stream: NpuNode, labels: dict[int, Label], offset: int | None) -> list[Alive]:
    touches, around = touches_of(program, stream), surroundings_of(program)[stream]
    offsets, roles = list(touches), [memory.role for memory in program.memories]
    sizes: Counter[Label | None] = Counter()
    for writer, nbytes in arena_bytes_by_writer(
        list(touches.values()), around, roles, offsets.index(offset or 0)
    ).items():
        sizes[None if writer is None else labels[offsets[writer]]] += nbytes
    shapes = _result_shapes(program)
    return [
        _inputs(program, stream, nbytes)
        if label is None
        else Alive(label.name, nbytes, () if label.part else shapes.get(label.source_index, ()), label.part)
        for label, nbytes in sizes.items()
    ]


def _inputs(program: Program, stream: NpuNode, nbytes: int) -> Alive:
    """What the stream was given, and has not yet finished with."""
    tensors = tensors_of(stream.inputs)
    if len(tensors) == 1:
        return _whole(program, tensors[0])._replace(nbytes=nbytes)
    return Alive(f"the inputs of {stream.name}", nbytes, ())


def _result_shapes(program: Program) -> dict[int | None, tuple[int, ...]]:
    """By the number of each of the source model's operators."""
    return {
        number: graph.tensors[operator.outputs[0]].shape
        for graph in source_graphs_of(program)[:1]
        for number, operator in enumerate(graph.operators)
        if operator.outputs and operator.outputs[0] in graph.tensors
    }
