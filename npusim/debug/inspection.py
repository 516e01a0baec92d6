"""A program's tree of subgraphs and its memory map. Nothing is run."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from npudriver import files
from npudriver.errors import Error
from npudriver.methods.memory import planned_bytes
from npudriver.program import CpuNode, NpuNode, Placement, Program
from npusim.boards.placement import ROLE_WORDS, overflows
from npusim.config import Config
from npusim.debug.arena import highest_layer, uses
from npusim.deployment.building import build_for_target
from npusim.deployment.placing import placement_of
from npusim.deployment.target import Target
from npusim.keywords import takes_options
from npusim.ops.footprint import region_ends, steps_of, with_sizes
from npusim.ops.types import Operation
from npusim.results.operation_outputs import labels_of
from npusim.support.text import notice_among, printable, size_text

VERSION = 1
_FULLEST = 5  # layers listed

Entry = dict[str, Any]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` returns. `str()` of it gives the tree of subgraphs and the memory map."""

    npu: str
    graphs: list[Entry]
    memories: list[Entry]
    arena_bytes: int
    """The size of the arena that the file needs."""
    fullest_layers: list[Entry]
    """The layers during which most of the arena is in use, fullest first. Each has the keys 'layer' and 'live_bytes'.
    """
    highest_layer: str | None  # reaches furthest into the arena
    available_bytes: int | None
    assumptions: list[str]
    placement: list[Entry]  # on a board
    overflows: list[str]

    @property
    def fits(self) -> bool | None:
        """Whether the file fits the `arena` and the `board` that were given, or None if neither was."""
        if self.available_bytes is None:
            return not self.overflows if self.placement else None
        return self.arena_bytes <= self.available_bytes and not self.overflows

    def to_dict(self) -> Entry:
        """Returns everything as `npusim inspect --json` prints it."""
        return {"version": VERSION, **asdict(self), "fits": self.fits}

    def __str__(self) -> str:
        tree = (line for graph in self.graphs for line in _graph_lines(graph))
        notice, assumptions = notice_among(self.assumptions)
        first = [f"Note      {notice}"] if notice else []
        assumed = (f"Assumed   {assumption}" for assumption in assumptions)
        return "\n".join(map(printable, (*first, *tree, *self._memory_lines(), *assumed)))

    def _memory_lines(self) -> Iterator[str]:
        yield from ("", "Memory")
        numbers = [", ".join(map(str, memory["regions"])) for memory in self.memories]
        places = [f"region {regions}" if regions else "no region" for regions in numbers]
        for memory, place in zip(self.memories, places, strict=True):
            yield f"  {place:<{max(map(len, places))}}  {memory['role']:<10} {_bytes_text(memory['bytes'])}"
        highest = f"; {self.highest_layer} reaches furthest" if self.highest_layer else ""
        yield f"Arena     {_bytes_text(self.arena_bytes)}{highest}"
        for position, use in enumerate(self.fullest_layers):
            place = "on the CPU" if use["offset"] is None else f"{use['subgraph']} at {use['offset']:#x}"
            heading = "" if position else "Peak"
            yield f"{heading:<10}{_bytes_text(use['live_bytes'])} in use at {use['layer']} ({place})"
        if self.available_bytes is not None:
            margin = _bytes_text(abs(self.available_bytes - self.arena_bytes))
            verdict = (
                f"yes, with {margin} to spare" if self.arena_bytes <= self.available_bytes else f"no, {margin} short"
            )
            yield f"Fits      in {self.available_bytes:,} bytes: {verdict}"
        for position, each in enumerate(self.placement):
            heading = "" if position else "Board"
            yield f"{heading:<10}{ROLE_WORDS[each['role']]} in {each['memory']}: {_bytes_text(each['size'])}"
        yield from (f"Too large {overflow}" for overflow in self.overflows)


def _bytes_text(nbytes: int) -> str:
    return f"{nbytes:,} bytes" + (f" ({size_text(nbytes)})" if nbytes >= 1 << 10 else "")


def _graph_lines(graph: Entry) -> Iterator[str]:
    yield f"Graph {graph['name']}"
    yield from _tensor_lines(graph, "  ")
    for part in graph["subgraphs"]:
        if part["device"] == "CPU":
            calls = f", calls {', '.join(part['calls'])}" if part["calls"] else ""
            yield f"  {part['name']}: CPU, {part['operator']}{calls}"
        else:
            words = (f"{key} {word:#010x}" for key, word in part["fingerprint"].items() if word is not None)
            yield f"  {part['name']}: NPU, {part['npu']}"
            yield f"    fingerprint {', '.join(words) or 'none in the file'}"
            yield f"    stream {part['stream']}: {part['stream_bytes']:,} bytes, operations: {part['operations']:,}"
        yield from _tensor_lines(part, "    ")


def _tensor_lines(owner: Entry, indent: str) -> Iterator[str]:
    for side in ("input", "output"):
        for tensor in owner[f"{side}s"]:
            facts = [f"{tensor['type']} {list(tensor['shape'])}"]
            if scaling := tensor["quantization"]:
                facts.append(f"scale {scaling['scale']:.8g}, zero point {scaling['zero_point']}")
            if "region" in tensor:
                facts.append(f"region {tensor['region']} at {tensor['offset']:#x}")
            yield f"{indent}{side:<6} {tensor['name']}: {', '.join(facts)}"


def names_a_memory(arena: str) -> bool:
    """Otherwise it is meant as a size."""
    return arena.strip()[:1].isalpha()


@takes_options(without=["arena"])
def inspect(path: files.PathLike | Program, config: Config, *, arena: int | str | None = None) -> Inspection:
    """Describes a model's subgraphs and memory without running it, and returns an `Inspection`.

    `arena` is the number of bytes that there are for the arena, or the board's memory in which it lies. The other
    arguments are `Simulator`'s.
    """
    if isinstance(arena, str) and names_a_memory(arena):
        config, arena = replace(config, arena=arena), None
    if arena is not None and (not isinstance(arena, int) or arena < 0):
        raise Error(f"the arena's size is a number of bytes, not {arena!r}")
    target = Target(config)
    program = with_sizes(build_for_target(path, target))
    board = target.for_npu(program.npu).system.board
    placement = placement_of(program, board)
    graphs = [
        {
            "name": graph.name,
            "inputs": _tensors(program, graph.inputs),
            "outputs": _tensors(program, graph.outputs),
            "subgraphs": [_subgraph(program, node) for node in graph.nodes],
        }
        for graph in program.graphs
    ]
    memories, labels = _memories(program), labels_of(program)
    fullest = [use for use in uses(program, labels)[:_FULLEST] if use.live_bytes]
    planned = sum(memory["bytes"] for memory in memories if memory["role"] == "arena")
    needed = max([planned, *(use.live_bytes for use in fullest)])
    assumptions = list(program.assumptions)
    if needed > planned:
        assumptions.append("the tensors that lie outside the NPU's regions are in the arena too, with no gaps")
    layers, highest = [use._asdict() for use in fullest], highest_layer(program, labels)
    places = [each._asdict() for each in placement if each.size]
    too_small = list(overflows(board, placement)) if board else []
    return Inspection(
        program.npu.name, graphs, memories, needed, layers, highest, arena, assumptions, places, too_small
    )


def _tensors(program: Program, operands: Iterable[int | Placement]) -> list[Entry]:
    entries = []
    for at in operands:
        tensor = program.tensors[at.tensor if isinstance(at, Placement) else at]
        place = {"region": at.region, "offset": at.offset} if isinstance(at, Placement) else {}
        scaling = tensor.quantization and asdict(tensor.quantization)
        entries.append(
            {"name": tensor.name, "shape": list(tensor.shape), "type": tensor.dtype.name, "quantization": scaling}
            | place
        )
    return entries


def _subgraph(program: Program, node: NpuNode | CpuNode) -> Entry:
    tensors = {"inputs": _tensors(program, node.inputs), "outputs": _tensors(program, node.outputs)}
    if isinstance(node, CpuNode):
        calls = [graph.name for index in node.graphs for graph in program.graphs[index : index + 1]]
        return {"name": node.name, "device": "CPU", "operator": node.operator, "calls": calls, **tensors}
    return {
        "name": node.name,
        "device": "NPU",
        "npu": program.npu.name,
        "fingerprint": {"config": node.payload.config_word, "id": node.payload.id_word},
        "stream": list(program.npu_nodes).index(node),
        "stream_bytes": len(node.payload.stream),
        "operations": sum(isinstance(each, Operation) for each in steps_of(program, node)),
        **tensors,
    }


def _memories(program: Program) -> list[Entry]:
    """Each is as large as the file declares, or as the streams reach if that is more."""
    sizes = [memory.size or 0 for memory in program.memories]
    regions: list[set[int]] = [set() for _ in sizes]
    for node in program.npu_nodes:
        ends = region_ends(program, node)
        for number, (memory, offset) in node.regions.items():
            regions[memory].add(number)
            sizes[memory] = max(sizes[memory], offset + ends[number] if number in ends else 0)
    entries: list[Entry] = [
        {"role": memory.role, "regions": sorted(numbers), "bytes": size}
        for memory, numbers, size in zip(program.memories, regions, sizes, strict=True)
    ]
    entries.append({"role": "arena", "regions": [], "bytes": planned_bytes(program)})
    return [entry for entry in entries if entry["bytes"]]
