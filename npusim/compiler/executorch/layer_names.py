"""Gives each layer a name of its own, which starts with the path of its module where that is known."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from npudriver.program import CpuNode, Graph, Label, NpuNode
from npusim.compiler.executorch.etrecord import EdgeNode

# Among a module's layers such a one is the module's point, and the others only prepare or rescale its tensors.
_PRINCIPAL = ("conv", "linear", "pool")


class Origins(NamedTuple):
    """Where a delegate's work came from."""

    labels: Mapping[int, Label]
    modules: Mapping[str, str]  # by the names in the labels
    tosa: bytes = b""


class FromRecord(NamedTuple):
    kernels: dict[CpuNode, str]  # the module of each
    delegates: dict[NpuNode, Mapping[int, EdgeNode]]  # what became each operation, by its offset


class _Layer(NamedTuple):
    node: NpuNode | CpuNode
    name: str  # as it was
    operator: str
    module: str


def with_record(origins: Origins | None, placed: Mapping[int, EdgeNode]) -> Origins:
    """The record adds modules to the layers that the TOSA gave, or else gives the layers too."""
    if origins is None:
        labels = {offset: Label(node.result, node.operator) for offset, node in placed.items()}
        return Origins(labels, {node.result: node.module for node in placed.values()})
    modules = {origins.labels[offset].name: node.module for offset, node in placed.items() if offset in origins.labels}
    return origins._replace(modules=modules | dict(origins.modules))


def with_layer_names(graph: Graph, origins: Mapping[NpuNode, Origins], kernels: Mapping[CpuNode, str]) -> Graph:
    layers = [layer for node in graph.nodes for layer in _layers_of(node, origins, kernels)]
    has_several = sum(isinstance(node, NpuNode) for node in graph.nodes) > 1
    names = {(layer.node, layer.name): name for layer, name in zip(layers, _names(layers, has_several), strict=True)}

    def renamed(node: NpuNode | CpuNode) -> NpuNode | CpuNode:
        if isinstance(node, CpuNode):
            return replace(node, name=names[node, node.name])
        if node not in origins:
            return node
        labels = {
            at: replace(label, name=names[node, label.name]) for at, label in sorted(origins[node].labels.items())
        }
        return replace(node, labels=labels, tosa=origins[node].tosa)

    return replace(graph, nodes=tuple(map(renamed, graph.nodes)))


def _layers_of(
    node: NpuNode | CpuNode, origins: Mapping[NpuNode, Origins], kernels: Mapping[CpuNode, str]
) -> list[_Layer]:
    if isinstance(node, CpuNode):
        return [_Layer(node, node.name, node.short_operator, kernels.get(node, ""))]
    if node not in origins:
        return []
    operators = {label.name: label.operator.lower() for _, label in sorted(origins[node].labels.items())}
    return [_Layer(node, name, operator, origins[node].modules.get(name, "")) for name, operator in operators.items()]


def _names(layers: Sequence[_Layer], has_several_delegates: bool) -> list[str]:
    """Such as block.conv, block.conv/transpose and block.conv/transpose_1."""
    by_module = defaultdict(list)
    for layer in layers:
        by_module[layer.module].append(layer)
    principals = {module: _principal(own) for module, own in by_module.items()}

    def plain(layer: _Layer) -> str:
        if layer.module:
            return layer.module if layer is principals[layer.module] else f"{layer.module}/{layer.operator}"
        is_repeated = has_several_delegates and isinstance(layer.node, NpuNode)  # each counts its tensors from 0
        return f"{layer.node.name}/{layer.name}" if is_repeated else layer.name

    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for wanted in map(plain, layers):
        name = wanted
        while name in taken:
            repeats[wanted] += 1
            name = f"{wanted}_{repeats[wanted]}"
        taken[name] = None
    return list(taken)


def _principal(layers: Sequence[_Layer]) -> _Layer | None:
    candidates = [layer for layer in layers if any(word in layer.operator for word in _PRINCIPAL)] or layers
    return candidates[0] if len(candidates) == 1 else None
