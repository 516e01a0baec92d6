"""Outputs of a stream that the host cannot simply read when the stream ends."""

from collections.abc import Sequence
from typing import NamedTuple

from npudriver.program import CpuNode, NpuNode, Program
from npusim.ops.footprint import steps_of
from npusim.ops.types import Control, Operation, Span


class Moment(NamedTuple):
    """The end of one operation or transfer."""

    stream: NpuNode
    offset: int


def left_in_bricks(program: Program) -> set[int]:
    """Tensors that pass only from stream to stream, and that Vela keeps in the NPU's own layout on the way."""
    return {tensor for stream in program.npu_nodes for tensor in left_in_bricks_by(program, stream)}


def left_in_bricks_by(program: Program, stream: NpuNode) -> set[int]:
    """Those among the outputs of one stream. Only the main graph is followed."""
    graph = program.graphs[0]
    if stream not in graph.nodes:
        return set()
    for_the_cpu = {*graph.outputs, *(n for node in graph.nodes if isinstance(node, CpuNode) for n in node.inputs)}
    found = set()
    for at in stream.outputs:
        place = Span(at.region, at.offset, program.tensors[at.tensor].nbytes)
        works = (work for work in reversed(steps_of(program, stream)) if not isinstance(work, Control))
        last = next((work for work in works if any(map(place.overlaps, work.writes))), None)
        if isinstance(last, Operation) and last.ofm.bricked and at.tensor not in for_the_cpu:
            found.add(at.tensor)
    return found


def finished_later(program: Program) -> dict[int, Moment]:
    """For each tensor that a later stream finishes, such as a concatenation, when its last part is written."""
    nodes, found = program.graphs[0].nodes, {}
    for position, node in enumerate(nodes):
        for at in node.outputs if isinstance(node, NpuNode) else ():
            if at.tensor in program.plan and (last := _last_write(program, at.tensor, nodes[position + 1 :])):
                found[at.tensor] = last
    return found


def _last_write(program: Program, tensor: int, nodes: Sequence[NpuNode | CpuNode]) -> Moment | None:
    """Before the tensor's first use. None if it has no use, since its place is then free for others."""
    memory, start = program.plan[tensor]
    end = start + program.tensors[tensor].nbytes

    def touches(stream: NpuNode, span: Span) -> bool:
        region = stream.regions.get(span.region)
        if region is None or region.memory != memory:
            return False
        return region.offset + span.start < end and start < region.offset + span.end

    last = None
    for node in nodes:
        if isinstance(node, CpuNode):
            if tensor in node.inputs:
                return last
            continue
        is_input = any(at.tensor == tensor for at in node.inputs)
        for work in steps_of(program, node):
            if isinstance(work, Control):
                continue
            if is_input and any(touches(node, span) for span in work.reads):
                return last
            if any(touches(node, span) for span in work.writes):
                last = Moment(node, work.offset)
    return last if tensor in program.graphs[0].outputs else None
