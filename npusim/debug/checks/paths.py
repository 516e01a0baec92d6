"""The ways through a stream. Without branches there is one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.debug.checks.findings import Problem
from npusim.ops.parser import is_control, walk
from npusim.ops.types import Step

_TURNS = 2  # a second turn of a loop meets what the first left in flight


@dataclass
class Path:
    steps: list[Step] = field(default_factory=list)
    problem: Problem | None = None  # why it does not reach an OP_STOP


class _LoopedEnoughError(Exception):
    pass


def paths(stream: bytes, npu: Npu) -> Iterator[Path]:
    """Takes each branch both ways."""
    pending: list[list[bool]] = [[]]
    while pending:
        yield _follow(stream, npu, pending.pop(0), pending)


def _follow(stream: bytes, npu: Npu, decisions: list[bool], pending: list[list[bool]]) -> Path:
    """Follows the decisions and then its own, and adds the ways that it passes by to `pending`."""
    path, made = Path(), list[bool]()
    counts: Counter[tuple[int, bool]] = Counter()
    since_decision: set[int] = set()

    def decide() -> bool:
        offset = path.steps[-1].offset
        ways = decisions[len(made) : len(made) + 1] or [way for way in (False, True) if counts[offset, way] < _TURNS]
        if not ways:
            raise _LoopedEnoughError
        pending.extend([*made, way] for way in ways[1:])
        made.append(ways[0])
        counts[offset, ways[0]] += 1
        since_decision.clear()
        return ways[0]

    try:
        for step in walk(stream, npu, decide):
            if step.offset in since_decision:
                cause = "the stream loops back to here for ever"
                path.problem = Problem("missing_stop", step.offset, cause, "give the loop a way out to an OP_STOP")
                return path
            since_decision.add(step.offset)
            path.steps.append(step)
    except _LoopedEnoughError:
        return path
    except Fault as fault:
        remedy = f"correct the command, and make sure that the stream was built for {npu.name}"
        path.problem = Problem("bad_command", fault.offset, f"{fault.cause}; nothing after it was checked", remedy)
        return path
    if not (path.steps and is_control(path.steps[-1], "stop")):
        cause = "the stream ends with no OP_STOP, so the NPU never reports that it is done"
        path.problem = Problem("missing_stop", len(stream), cause, "end the stream with OP_STOP; is it truncated?")
    return path
