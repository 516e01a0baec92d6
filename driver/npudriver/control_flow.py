"""What can be said of the operators that call subgraphs, and of jumps, before any value is known."""

from collections.abc import Iterator
from functools import cache

from npudriver import limits
from npudriver.errors import Error
from npudriver.methods import jumps
from npudriver.program import CpuNode, Graph, NpuNode, Program, tensors_of

CALL_ONCE, IF, WHILE = "CALL_ONCE", "IF", "WHILE"

# Positions in `CpuNode.graphs`: IF has then and else, and WHILE condition and body.
_ASSUMED_CALLS = {CALL_ONCE: (), IF: (0,), WHILE: (0, 1, 0)}
_GUESSES = {IF: "each IF takes its first branch", WHILE: "each WHILE loops once"}


def _callers(program: Program) -> Iterator[CpuNode]:
    return (node for graph in program.graphs for node in graph.nodes if isinstance(node, CpuNode) and node.graphs)


def _signatures(node: CpuNode) -> list[tuple[int, int]]:
    """The numbers of inputs and outputs that each graph of a caller must have."""
    inputs, outputs = len(node.inputs), len(node.outputs)
    if node.operator == IF:
        return [(inputs - 1, outputs)] * 2
    if node.operator == WHILE and inputs == outputs:
        return [(inputs, 1), (inputs, outputs)]
    return [(0, 0)] if node.operator == CALL_ONCE and not outputs else []


def check_calls(program: Program) -> None:
    signatures = {index: (len(graph.inputs), len(graph.outputs)) for index, graph in enumerate(program.graphs)}
    for node in _callers(program):
        if [signatures.get(index) for index in node.graphs] != _signatures(node):
            raise Error(f"operator '{node.name}' ({node.operator}) does not fit the subgraphs that it calls")
    reached = {0}
    for _ in range(limits.CALL_DEPTH):
        nodes = (node for index in reached for node in program.graphs[index].nodes if isinstance(node, CpuNode))
        reached = {index for node in nodes for index in node.graphs}
    if reached:
        raise Error(f"subgraphs call themselves, or are nested past the limit of {limits.CALL_DEPTH}")

    @cache
    def nodes_in(graph: int) -> int:
        nodes = program.graphs[graph].nodes
        return len(nodes) + sum(nodes_in(index) for node in nodes if isinstance(node, CpuNode) for index in node.graphs)

    limits.require_within(nodes_in(0), limits.OPERATIONS, "the number of operators, with those of each subgraph's call")


def needed_after(graph: Graph, caller: CpuNode) -> list[int]:
    """The tensors that hold a value before the call, and that the graph uses after it."""
    position = graph.nodes.index(caller)
    made = {*graph.inputs, *(index for node in graph.nodes[:position] for index in tensors_of(node.outputs))}
    used = {*graph.outputs, *(index for node in graph.nodes[position + 1 :] for index in tensors_of(node.inputs))}
    return sorted(made & used)


def assumed_path(program: Program, graph: int = 0) -> Iterator[NpuNode | CpuNode]:
    """The nodes of one inference, if `guesses` hold."""
    for node in jumps.guessed_path(program.graphs[graph]):
        yield node
        if isinstance(node, CpuNode) and node.graphs:
            for position in _ASSUMED_CALLS[node.operator]:
                yield from assumed_path(program, node.graphs[position])


def possible_nodes(program: Program, graph: int = 0) -> dict[NpuNode | CpuNode, None]:
    """Those of every path that an inference could take, each once. What only initialises variables is left out."""
    found: dict[NpuNode | CpuNode, None] = dict.fromkeys(program.graphs[graph].nodes)
    for node in program.graphs[graph].nodes:
        for called in node.graphs if isinstance(node, CpuNode) and node.operator != CALL_ONCE else ():
            found |= possible_nodes(program, called)
    return found


def guesses(program: Program) -> list[str]:
    operators = {node.operator for node in _callers(program)}
    made = [guess for operator, guess in _GUESSES.items() if operator in operators]
    if any(jumps.target_of(node) is not None for node in program.graphs[0].nodes):
        made.append(jumps.GUESS)
    return [f"{guess}; give inputs to follow them" for guess in made]


def left_out(program: Program) -> list[str]:
    """Streams that run and are no part of an inference's time."""
    graphs = (program.graphs[node.graphs[0]] for node in _callers(program) if node.operator == CALL_ONCE)
    has_stream = any(isinstance(node, NpuNode) for graph in graphs for node in graph.nodes)
    return ["the stream that initialises variables runs only once, and is not counted"] if has_stream else []
