"""Ties each CPU operator to the source model's, and names the operators of a model whose names were stripped.

The readers cannot do this, because a sweep's store knows a compiled file by all that they make of it.
"""

from collections import defaultdict
from dataclasses import replace

from npudriver.program import CpuNode, Graph, Label, NpuNode, Program
from npusim.compiler.source_graphs import name_in_subgraph

_UNNAMED = "<unnamed>"  # what Vela calls a tensor that has no name. It adds an ending for one that it derives.


def with_operator_names(program: Program) -> Program:
    sources = _source_operators(program)

    def renamed(node: NpuNode | CpuNode, graph_number: int, position: int) -> NpuNode | CpuNode:
        if isinstance(node, NpuNode):
            return _with_named_labels(node)
        source = sources.get(node)
        if source:
            name = node.name if _has_name(program, node) else source.name
            return replace(node, name=name, source_index=source.source_index)
        name = f"{node.operator.lower()}_{position}"  # as the reader calls one whose result has an empty name
        if node.name != name and not node.name.startswith(_UNNAMED):
            return node
        return replace(node, name=name_in_subgraph(name, graph_number, position) if graph_number else name)

    def with_names(graph: Graph, number: int) -> Graph:
        return replace(graph, nodes=tuple(renamed(node, number, position) for position, node in enumerate(graph.nodes)))

    return replace(program, graphs=tuple(with_names(graph, number) for number, graph in enumerate(program.graphs)))


def tensor_name(program: Program, index: int) -> str:
    """One that has none goes by the CPU operator that makes it, or else by its number."""
    if (name := program.tensors[index].name) and not name.startswith(_UNNAMED):
        return name
    nodes = (node for graph in program.graphs for node in graph.nodes if isinstance(node, CpuNode))
    return next((node.name for node in nodes if index in node.outputs), f"tensor {index}")


def _has_name(program: Program, node: CpuNode) -> bool:
    """An operator goes by the name of its first result."""
    return any(program.tensors[index].name not in ("", _UNNAMED) for index in node.outputs[:1])


def _with_named_labels(stream: NpuNode) -> NpuNode:
    """Only Vela's database, read without the source model, leaves labels unnamed."""
    named = {
        offset: replace(label, name=f"{label.operator.lower()}_{label.source_index}")
        for offset, label in stream.labels.items()
        if label.name == _UNNAMED and label.source_index is not None
    }
    return replace(stream, labels={**stream.labels, **named}) if named else stream


def _source_operators(program: Program) -> dict[CpuNode, Label]:
    """For the CPU's operators in the main graph: by their results, or else by their order among those of a type."""
    on_cpu = [node for node in program.graphs[0].nodes if isinstance(node, CpuNode)]
    if not (on_cpu and program.source):
        return {}
    from npusim.compiler.source_tensors import SourceModel  # the schema is slow to import

    source = SourceModel(program)
    labels = {node: Label(node.name, node.operator, index) for index, node in enumerate(source.nodes)}
    found = {}
    for node in on_cpu:
        makers = (source.makers[source.kept[index]] for index in node.outputs if index in source.kept)
        if maker := next((maker for maker in makers if maker.operator == node.operator), None):
            found[node] = labels[maker]

    on_npu = (label for stream in program.npu_nodes for label in stream.labels.values())
    taken = {label.source_index for label in (*found.values(), *on_npu)}
    left: dict[str, list[CpuNode]] = defaultdict(list)
    for node in on_cpu:
        if node not in found:
            left[node.operator].append(node)
    for operator, nodes in left.items():
        free = [label for label in labels.values() if label.operator == operator and label.source_index not in taken]
        if len(free) == len(nodes):  # else Vela removed or added some, and the order does not tell which
            found |= zip(nodes, free, strict=True)
    return found
