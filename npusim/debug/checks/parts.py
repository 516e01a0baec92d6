"""A tensor in the arena may be written in parts by several streams, of which only one need name it."""

from collections.abc import Iterator, Sequence

from npudriver.program import CpuNode, NpuNode, Program, tensors_of
from npusim.debug.checks.byte_set import NOTHING, ByteSet, Grid
from npusim.debug.checks.footprints import Access, Footprints
from npusim.debug.checks.paths import paths
from npusim.ops.types import Control

Nodes = Sequence[NpuNode | CpuNode]


def left_by_other_streams(program: Program, stream: NpuNode, tensor: int, missing: ByteSet) -> ByteSet:
    """Those of the bytes missing from a stream's output that the other streams of its graph leave unwritten too."""
    nodes = next(graph.nodes for graph in program.graphs if stream in graph.nodes)
    position = nodes.index(stream)
    missing -= _unclaimed(program, nodes[: position + 1], tensor, missing)
    return _unwritten_at_first_use(program, nodes[position + 1 :], tensor, missing)


def _unclaimed(program: Program, nodes: Nodes, tensor: int, wanted: ByteSet) -> ByteSet:
    """What was written before the last node for no other purpose: nothing read it, and it is no other tensor."""
    memory, found = program.plan[tensor].memory, NOTHING
    for node in nodes:
        for access in _accesses(program, node, memory):
            is_a_part = access.writes and node is not nodes[-1]
            found = found | (access.addresses & wanted) if is_a_part else found - access.addresses
        others = (other for other in tensors_of(node.outputs) if other != tensor and other in program.plan)
        found -= ByteSet.of(Grid(program.plan[other].offset, program.tensors[other].nbytes) for other in others)
    return found


def _unwritten_at_first_use(program: Program, nodes: Nodes, tensor: int, missing: ByteSet) -> ByteSet:
    for node in nodes:
        if not missing or (isinstance(node, CpuNode) and tensor in node.inputs):
            break
        for access in _accesses(program, node, program.plan[tensor].memory):
            if access.writes:
                missing -= access.addresses
            elif missing & access.addresses:
                return missing
    return missing


def _accesses(program: Program, node: NpuNode | CpuNode, memory: int) -> Iterator[Access]:
    """Those of a stream to one memory, in order, on the first way through it."""
    if isinstance(node, NpuNode):
        footprints = Footprints(program, node)
        for work in next(paths(node.payload.stream, program.npu)).steps:
            if not isinstance(work, Control):
                yield from (access for access in footprints.of(work) if access.memory == memory)
