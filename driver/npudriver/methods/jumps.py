"""The way through a method's instructions, whose `cond`, `map` and loops are made of jumps."""

from collections import Counter
from collections.abc import Callable, Iterator

from npudriver import limits
from npudriver.program import CpuNode, Graph, NpuNode

GUESS = "each cond takes its first branch, and each loop goes round once"


def target_of(node: NpuNode | CpuNode) -> int | None:
    """None unless it is a jump."""
    return node.call.target if isinstance(node, CpuNode) and node.call else None


def follow(graph: Graph, is_taken: Callable[[CpuNode], bool]) -> Iterator[NpuNode | CpuNode]:
    """Each node as it is reached. A jump is decided only once the caller has run all the nodes before it."""
    position = turns = 0
    while position < len(graph.nodes):
        node = graph.nodes[position]
        yield node
        position += 1
        if isinstance(node, CpuNode) and (target := target_of(node)) is not None and is_taken(node):
            turns += target < position
            limits.require_within(turns, limits.LOOP_ITERATIONS, f"the count of loops at '{node.name}'")
            position = target


def guessed_path(graph: Graph) -> Iterator[NpuNode | CpuNode]:
    """The nodes of one call, if `GUESS` holds."""
    visits: Counter[CpuNode] = Counter()

    def is_taken(jump: CpuNode) -> bool:
        visits[jump] += 1
        goes_back = (target_of(jump) or 0) <= graph.nodes.index(jump)
        if jump.inputs:  # one that is met again is the test at the head of a loop
            return not goes_back and visits[jump] > 1
        return not goes_back or visits[jump] == 1

    return follow(graph, is_taken)
