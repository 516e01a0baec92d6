"""The modules of a method's kernels and delegates, by an ETRecord, once that is seen to be the method's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from npudriver.errors import Error
from npudriver.executorch import JUMP, MOVE
from npudriver.formats.pte_method import BACKENDS
from npudriver.program import CpuNode, Graph, NpuNode, Program, Quantization
from npusim.compiler.executorch.edge_layers import edge_layers, placed_layers
from npusim.compiler.executorch.etrecord import EdgeNode, RecordedMethod, read_etrecord
from npusim.compiler.executorch.fingerprints import fingerprints
from npusim.compiler.executorch.layer_names import FromRecord


class _Mismatch(Exception):
    """The record is of another export."""


def names_from_record(program: Program, path: Path | BinaryIO) -> FromRecord:
    methods, found = read_etrecord(path), FromRecord({}, {})
    graphs = [graph for graph in (*program.graphs, *program.cpu_methods) if graph.name in methods]
    try:
        if program.graphs[0] not in graphs:
            raise _Mismatch(f"it has no method '{program.graphs[0].name}'")
        for graph in graphs:
            found.kernels.update(_kernels(graph, methods[graph.name]))
            found.delegates.update(_delegates(program, graph, methods[graph.name]))
    except _Mismatch as reason:
        raise Error(f"{path} is the ETRecord of another program: {reason}") from None
    return found


def _kernels(graph: Graph, method: RecordedMethod) -> dict[CpuNode, str]:
    calls = {node: node.call for node in graph.nodes if isinstance(node, CpuNode) and node.call}
    if any(call.position in method.delegates for call in calls.values()):
        raise _Mismatch("it has a delegate where the program has a kernel")
    recorded = {node.quantization for node in method.nodes}
    modules, agreeing = {}, []
    for node, call in calls.items():
        kernel, sources = node.short_operator, method.instructions.get(call.position, ())
        if kernel.endswith("quantize_per_tensor"):
            match call.arguments[1:3]:
                case float(scale), int(zero_point) if Quantization(scale, zero_point) not in recorded:
                    raise _Mismatch(f"nothing in it has the scale and the zero point of '{node.name}'")
        elif sources and kernel not in (JUMP, MOVE):
            modules[node] = _module_of(sources)
            if not node.operator.startswith("executorch_prim"):  # which stand in for other operators
                agreeing.append(any(source.operator.rstrip("_") == kernel.rstrip("_") for source in sources))
    if sum(agreeing) * 2 < len(agreeing):  # a late pass may replace a few
        raise _Mismatch("its kernels are others")
    return modules


def _module_of(sources: Sequence[EdgeNode]) -> str:
    modules = {source.module for source in sources if not source.converts}
    return modules.pop() if len(modules) == 1 else ""


def _delegates(program: Program, graph: Graph, method: RecordedMethod) -> dict[NpuNode, dict[int, EdgeNode]]:
    nodes = [node for node in graph.nodes if isinstance(node, NpuNode)]
    positions = sorted(position for position, backend in method.delegates.items() if backend in BACKENDS)
    if len(positions) != len(nodes):
        raise _Mismatch(f"its '{graph.name}' calls {len(positions)} delegates, and the program's calls {len(nodes)}")
    found = {}
    for node, position in zip(nodes, positions, strict=True):
        layers = edge_layers(method.instructions.get(position, ()), method)
        placed = placed_layers(layers, fingerprints(program, node))
        if placed is None:
            raise _Mismatch(f"its convolutions are not those of {node.name}")
        found[node] = placed
    return found
