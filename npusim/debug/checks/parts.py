"""A tensor in the arena may be written in parts by several streams, of which only one need name it."""

from collections.abc import Iterator, Sequence

from npudriver.program import CpuStep, NpuStep, Program, tensors_of
from npusim.debug.checks.byte_set import NOTHING, ByteSet, Grid
from npusim.debug.checks.footprints import Access, Footprints
from npusim.debug.checks.paths import paths
from npusim.ops.types import Control

Steps = Sequence[NpuStep | CpuStep]


def left_by_other_streams(program: Program, stream: NpuStep, tensor: int, missing: ByteSet) -> ByteSet:
    """Those of the bytes missing from a stream's output that the other streams of its graph leave unwritten too."""
    steps = next(graph.steps for graph in program.graphs if stream in graph.steps)
    position = steps.index(stream)
    missing -= _unclaimed(program, steps[: position + 1], tensor, missing)
    return _unwritten_at_first_use(program, steps[position + 1 :], tensor, missing)


def _unclaimed(program: Program, steps: Steps, tensor: int, wanted: ByteSet) -> ByteSet:
    """What was written before the last step for no other purpose: nothing read it, and it is no other tensor."""
    memory, found = program.plan[tensor].memory, NOTHING
    for step in steps:
        for access in _accesses(program, step, memory):
            is_a_part = access.writes and step is not steps[-1]
            found = found | (access.addresses & wanted) if is_a_part else found - access.addresses
        others = (other for other in tensors_of(step.outputs) if other != tensor and other in program.plan)
        found -= ByteSet.of(Grid(program.plan[other].offset, program.tensors[other].nbytes) for other in others)
    return found


def _unwritten_at_first_use(program: Program, steps: Steps, tensor: int, missing: ByteSet) -> ByteSet:
    for step in steps:
        if not missing or (isinstance(step, CpuStep) and tensor in step.inputs):
            break
        for access in _accesses(program, step, program.plan[tensor].memory):
            if access.writes:
                missing -= access.addresses
            elif missing & access.addresses:
                return missing
    return missing


def _accesses(program: Program, step: NpuStep | CpuStep, memory: int) -> Iterator[Access]:
    """Those of a stream to one memory, in order, on the first way through it."""
    if isinstance(step, NpuStep):
        footprints = Footprints(program, step)
        for work in next(paths(step.payload.stream, program.npu)).steps:
            if not isinstance(work, Control):
                yield from (access for access in footprints.of(work) if access.memory == memory)
