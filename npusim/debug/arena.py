"""How much of the arena is in use at each layer, from the streams' accesses and the graph's tensors."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from npudriver.program import CpuStep, Graph, Label, NpuStep, Placement, Program
from npusim.ops.footprint import steps_of
from npusim.ops.types import Control, Span

_MEMORY_SPACING = 1 << 42  # lays all memories out on one line of addresses


class Use(NamedTuple):
    live_bytes: int
    layer: str
    subgraph: str
    offset: int | None  # of the operation in its stream; None on the CPU


def uses(program: Program, labels: Mapping[NpuStep, Mapping[int, Label]]) -> list[Use]:
    """Each layer at its fullest, the largest first."""
    fullest: dict[tuple[str, str], Use] = {}
    for graph in program.graphs:
        for step, alive in _alive_tensors(program, graph):
            if isinstance(step, CpuStep):
                found = [Use(sum(alive.values()), step.name, step.name, None)]
            else:
                own = {at.tensor for at in (*step.inputs, *step.outputs) if _in_arena(program, step, at.region)}
                waiting = sum(nbytes for tensor, nbytes in alive.items() if tensor not in own)
                found = [
                    Use(waiting + live, labels[step][offset].name, step.name, offset)
                    for offset, live in _live_in_stream(program, step)
                ]
            for use in found:
                key = (use.subgraph, use.layer)
                if key not in fullest or use.live_bytes > fullest[key].live_bytes:
                    fullest[key] = use
    return sorted(fullest.values(), key=lambda use: -use.live_bytes)


def highest_layer(program: Program, labels: Mapping[NpuStep, Mapping[int, Label]]) -> str | None:
    """The first layer to reach the highest address. Gaps in Vela's plan can make it another than the fullest."""
    ends = (
        (step.regions[span.region].offset + span.end, labels[step][work.offset].name)
        for step in program.npu_steps
        for work in steps_of(program, step)
        if not isinstance(work, Control)
        for span in (*work.reads, *work.writes)
        if _in_arena(program, step, span.region)
    )
    return max(ends, key=lambda end: end[0], default=(0, None))[1]


def _in_arena(program: Program, step: NpuStep, region: int) -> bool:
    return region in step.regions and program.memories[step.regions[region].memory].role == "arena"


def _alive_tensors(program: Program, graph: Graph) -> Iterator[tuple[NpuStep | CpuStep, dict[int, int]]]:
    """Each step, with the size of each tensor that exists while it runs."""
    first, last = dict.fromkeys(graph.inputs, 0), {}
    for position, step in enumerate(graph.steps):
        for operand in (*step.inputs, *step.outputs):
            tensor = operand.tensor if isinstance(operand, Placement) else operand
            first.setdefault(tensor, position)
            last[tensor] = position
    last |= dict.fromkeys(graph.outputs, len(graph.steps))
    sizes = {index: program.tensors[index].nbytes for index in last if not program.tensors[index].data}
    for position, step in enumerate(graph.steps):
        yield step, {index: size for index, size in sizes.items() if first.get(index, 0) <= position <= last[index]}


def _live_in_stream(program: Program, step: NpuStep) -> Iterator[tuple[int, int]]:
    """For each operation's offset, the bytes that it touches or that hold a value for a later one."""
    work = [each for each in steps_of(program, step) if not isinstance(each, Control)]
    inputs, outputs = (
        [Span(at.region, at.offset, program.tensors[at.tensor].nbytes) for at in placed]
        for placed in (step.inputs, step.outputs)
    )
    moments = [([], inputs), *((each.reads, each.writes) for each in work), (outputs, [])]
    touches = [
        (time, writes, base + span.start, base + span.end)
        for time, both in enumerate(moments)
        for writes, spans in enumerate(both)
        for span in spans
        if _in_arena(program, step, span.region)
        for base in [step.regions[span.region].memory * _MEMORY_SPACING + step.regions[span.region].offset]
    ]
    edges = np.array(sorted({edge for touch in touches for edge in touch[2:]}), np.int64)
    sizes = np.diff(edges)
    # For each piece between two edges: when it was last touched, and whether that was a write.
    touched, unread = np.full(len(sizes), -1), np.zeros(len(sizes), bool)
    change = np.zeros(len(moments) + 1, np.int64)
    for time, writes, start, end in touches:
        part = slice(*np.searchsorted(edges, (start, end)))
        # A write leaves an unread value alive, since slices of one tensor interleave.
        # A stream that does not place its inputs has them from the start.
        kept = unread[part] if writes else (touched[part] >= 0) | (not inputs)
        since = np.where(kept | (touched[part] == time), touched[part] + 1, time)
        np.add.at(change, since, sizes[part])
        change[time + 1] -= sizes[part].sum()
        touched[part], unread[part] = time, writes
    return zip((each.offset for each in work), np.cumsum(change)[1:].tolist(), strict=False)
