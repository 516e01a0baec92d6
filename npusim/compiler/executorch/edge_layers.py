"""Tells which of a stream's operations belong to the convolutions, pools and sums that an ETRecord lists for it.

Nothing links the two, so they are matched by kind, zero points and size. Whatever stays in doubt is left out.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from npusim.compiler.executorch.etrecord import EdgeNode, RecordedMethod
from npusim.compiler.executorch.fingerprints import Fingerprint
from npusim.ops.types import Operation

_WEIGHTED = "weighted"
_KINDS = {
    "convolution": _WEIGHTED,
    "linear": _WEIGHTED,
    "max_pool2d": "max_pool",
    "max_pool2d_with_indices": "max_pool",
    "add": "add",
    "sub": "sub",
    "mul": "mul",
}
_FUSED = ("relu", "hardtanh", "clamp")  # which the quantiser leaves between a layer and its result's scale


class _Key(NamedTuple):
    kind: str
    weights: int = 0  # that go into one result
    input_zero_point: int | None = None
    output_zero_point: int | None = None


class EdgeLayer(NamedTuple):
    node: EdgeNode
    key: _Key
    ancestors: frozenset[str]  # the results that it depends on


def edge_layers(nodes: Sequence[EdgeNode], method: RecordedMethod) -> list[EdgeLayer]:
    """Of a delegate's nodes, those that surely become operations of a known kind, in the graph's order."""
    makers = {node.result: node for node in method.nodes}
    readers = {name: node for node in method.nodes for name in node.inputs}
    own, layers = set(nodes), []
    ancestors: dict[str, frozenset[str]] = {}
    for node in method.nodes:
        before = frozenset[str]().union(*(ancestors.get(name, ()) for name in node.inputs))
        is_layer = node in own and node.operator in _KINDS and node.elements > 0
        ancestors[node.result] = before | {node.result} if is_layer else before
        if is_layer:
            layers.append(EdgeLayer(node, _key_of_node(node, makers, readers, method), before))
    return layers


def _key_of_node(
    node: EdgeNode, makers: Mapping[str, EdgeNode], readers: Mapping[str, EdgeNode], method: RecordedMethod
) -> _Key:
    after = readers.get(node.result)
    if after and after.operator in _FUSED:
        after = readers.get(after.result)
    if _KINDS[node.operator] != _WEIGHTED or len(node.inputs) < 2:
        return _Key(_KINDS[node.operator], output_zero_point=_zero_point(after))
    weights = math.prod(method.shapes.get(node.inputs[1], ())[1:])
    return _Key(_WEIGHTED, weights, _zero_point(makers.get(node.inputs[0])), _zero_point(after))


def _zero_point(node: EdgeNode | None) -> int | None:
    return node.quantization.zero_point if node and node.quantization else None


def _key_of_operation(op: Operation) -> _Key:
    if op.weights is None:
        return _Key(op.title, output_zero_point=op.ofm.zero_point)
    weights = op.kernel.taps * (op.ifm.shape.depth if op.kind == "conv" else 1)
    return _Key(_WEIGHTED, weights, op.ifm.zero_point, op.ofm.zero_point)


def placed_layers(layers: Sequence[EdgeLayer], works: Sequence[Fingerprint]) -> dict[int, EdgeNode] | None:
    """By the offsets of their operations. It is None if the stream is plainly of other layers."""
    keys = {each.work.offset: _key_of_operation(each.work) for each in works if isinstance(each.work, Operation)}
    ours = {key.input_zero_point for key in keys.values() if key.kind == _WEIGHTED}
    theirs = {layer.key.input_zero_point for layer in layers if layer.key.kind == _WEIGHTED} - {None}
    if len(theirs & ours) * 2 < len(theirs):
        return None
    placed: dict[int, EdgeNode] = {}
    for fields in (len(_Key._fields), len(_Key._fields) - 1):  # a fused table hides the result's zero point
        done, groups = set(placed.values()), defaultdict(list)
        for layer in layers:
            if layer.node not in done:
                groups[layer.key[:fields]].append(layer)
        left = [each for each in works if each.work.offset in keys and each.work.offset not in placed]
        for key, group in groups.items():
            placed |= _in_order(group, [each for each in left if keys[each.work.offset][:fields] == key])
    return placed


def _in_order(layers: Sequence[EdgeLayer], works: Sequence[Fingerprint]) -> dict[int, EdgeNode]:
    """Layers start in the graph's order if each needs the one before. Their sizes must come out exactly."""
    if any(first.node.result not in second.ancestors for first, second in pairwise(layers)):
        return {}
    slices: dict[Hashable, list[Fingerprint]] = defaultdict(list)  # the stripes of each, which a cascade interleaves
    for each in works:
        slices[each.identity].append(each)
    waiting = list(slices.values())
    placed: dict[int, EdgeNode] = {}
    for layer in layers:
        left = layer.node.elements
        while left > 0 and waiting:
            stripes = waiting.pop(0)
            left -= sum(each.elements for each in stripes)
            placed |= {each.work.offset: layer.node for each in stripes}
        if left:
            return {}
    return {} if waiting else placed
