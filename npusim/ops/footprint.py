"""What a program's streams reveal about its memory, where its container is silent."""

from dataclasses import replace

from npudriver.errors import Fault
from npudriver.program import NpuNode, Program
from npusim.ops.naming import named_fault
from npusim.ops.parser import listing
from npusim.ops.types import Control, Step


def steps_of(program: Program, node: NpuNode) -> tuple[Step, ...]:
    try:
        return listing(node.payload.stream, program.npu)
    except Fault as fault:
        raise named_fault(fault, node, program.npu) from None


def region_ends(program: Program, node: NpuNode) -> dict[int, int]:
    """For each region that the stream touches, the end of the last byte that it touches."""
    ends: dict[int, int] = {}
    for work in steps_of(program, node):
        if not isinstance(work, Control):
            for span in (*work.reads, *work.writes):
                ends[span.region] = max(ends.get(span.region, 0), span.end)
    return ends


def with_sizes(program: Program) -> Program:
    """Sizes each memory that has no size to fit its streams and tensors, and empties those that nothing uses."""
    needed: dict[int, int] = {}
    for node in program.npu_nodes:
        placed = [(at.region, at.offset + program.tensors[at.tensor].nbytes) for at in (*node.inputs, *node.outputs)]
        for number, end in (*region_ends(program, node).items(), *placed):
            if region := node.regions.get(number):
                needed[region.memory] = max(needed.get(region.memory, 0), region.offset + end)
    for index, place in program.plan.items():
        needed[place.memory] = max(needed.get(place.memory, 0), place.offset + program.tensors[index].nbytes)
    memories = tuple(
        replace(memory, size=0, data=b"")
        if index not in needed and not memory.data
        else replace(memory, size=needed.get(index, 0) if memory.size is None else memory.size)
        for index, memory in enumerate(program.memories)
    )
    return replace(program, memories=memories)
