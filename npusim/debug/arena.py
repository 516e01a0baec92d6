"""How much of the arena is in use at each layer, from the streams' accesses and the graph's tensors."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from npudriver.program import CpuNode, Label, NpuNode, Program
from npusim.ops.footprint import steps_of
from npusim.ops.types import Control
from npusim.results.live_bytes import Touches, accesses, live_bytes, surroundings_of


class Use(NamedTuple):
    live_bytes: int
    layer: str
    subgraph: str
    offset: int | None  # of the operation in its stream; None on the CPU


def uses(program: Program, labels: Mapping[NpuNode, Mapping[int, Label]]) -> list[Use]:
    """Each layer at its fullest, the largest first."""
    fullest: dict[tuple[str, str], Use] = {}
    for use in (use for node in surroundings_of(program) for use in uses_in(program, node, labels)):
        key = (use.subgraph, use.layer)
        if key not in fullest or use.live_bytes > fullest[key].live_bytes:
            fullest[key] = use
    return sorted(fullest.values(), key=lambda use: -use.live_bytes)


def highest_layer(program: Program, labels: Mapping[NpuNode, Mapping[int, Label]]) -> str | None:
    """The first layer to reach the highest address. Gaps in Vela's plan can make it another than the fullest."""
    ends = (
        (node.regions[span.region].offset + span.end, labels[node][work.offset].name)
        for node in program.npu_nodes
        for work in steps_of(program, node)
        if not isinstance(work, Control)
        for span in (*work.reads, *work.writes)
        if _in_arena(program, node, span.region)
    )
    return max(ends, key=lambda end: end[0], default=(0, None))[1]


def _in_arena(program: Program, node: NpuNode, region: int) -> bool:
    return region in node.regions and program.memories[node.regions[region].memory].role == "arena"


def uses_in(program: Program, node: NpuNode | CpuNode, labels: Mapping[NpuNode, Mapping[int, Label]]) -> Iterator[Use]:
    """One for each of a stream's operations and transfers."""
    around = surroundings_of(program)[node]
    if isinstance(node, CpuNode):
        yield Use(around.other_bytes, node.name, node.name, None)
        return
    touches, roles = touches_of(program, node), [memory.role for memory in program.memories]
    for offset, live in zip(touches, live_bytes(list(touches.values()), around, roles, "arena"), strict=True):
        yield Use(live, labels[node][offset].name, node.name, offset)


def touches_of(program: Program, stream: NpuNode) -> dict[int, Touches]:
    """By the offset of each operation and transfer."""
    work = (each for each in steps_of(program, stream) if not isinstance(each, Control))
    return {each.offset: Touches(accesses(each.reads, stream), accesses(each.writes, stream)) for each in work}
