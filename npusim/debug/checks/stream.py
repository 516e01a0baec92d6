"""Puts one command stream to every rule."""

from collections.abc import Iterator
from itertools import islice

from npudriver import limits
from npudriver.program import NpuNode, Program
from npusim.debug.checks.addresses import forbidden_access, misaligned_regions, misalignments
from npusim.debug.checks.banks import overflows
from npusim.debug.checks.contents import Contents, Leftovers, names_its_tensors
from npusim.debug.checks.findings import Finding, Problem
from npusim.debug.checks.footprints import Footprints
from npusim.debug.checks.ordering import Ordering
from npusim.debug.checks.paths import Path, paths
from npusim.ops.naming import label_steps
from npusim.ops.types import Control, Operation, Work

_MOST_PATHS = 64


class StreamCheck:
    def __init__(self, program: Program, node: NpuNode, memory_mode: str, earlier: Leftovers) -> None:
        self._earlier, self.leftovers = earlier, Leftovers()
        self._program, self._node, self._memory_mode = program, node, memory_mode
        self._footprints = Footprints(program, node)
        self.assumptions: list[str] = []
        if not names_its_tensors(node):
            self.assumptions.append(f"'{node.name}' names no tensors, so the host is taken to have filled its regions")
        work: dict[int, Work] = {}
        problems: dict[tuple[str, int | None, str], Problem] = {}
        ways, followed = paths(node.payload.stream, program.npu), 0
        for path in islice(ways, _MOST_PATHS):
            followed += len(path.steps)
            limits.require_within(followed, limits.OPERATIONS, "the number of operations on all ways through a stream")
            work |= {each.offset: each for each in path.steps if not isinstance(each, Control)}
            for problem in self._problems(path):
                problems.setdefault(problem[:3], problem)
        if next(ways, None):
            self.assumptions.append(f"only {_MOST_PATHS} ways through the branches of '{node.name}' were followed")
        self.operations = len(work)
        self._labels = label_steps([work[offset] for offset in sorted(work)], node.labels) if problems else {}
        self.findings = [self._named(each) for each in sorted(problems.values(), key=lambda each: each.offset or 0)]

    def _problems(self, path: Path) -> Iterator[Problem]:
        program, node, npu = self._program, self._node, self._program.npu
        ordering, contents = Ordering(npu, self._footprints), Contents(program, node, self._footprints, self._earlier)
        yield from misaligned_regions(node)
        for tensor in map(contents.placed, (*node.inputs, *node.outputs)):
            yield from forbidden_access(tensor, None, program, self._memory_mode)
        for each in path.steps:
            if isinstance(each, Control):
                ordering.control(each)
                if each.action == "stop":
                    yield from contents.unwritten_outputs(each.offset)
                continue
            accesses = self._footprints.of(each)
            for access in accesses:
                yield from forbidden_access(access, each.offset, program, self._memory_mode)
            yield from misalignments(each, npu)
            if isinstance(each, Operation):
                yield from overflows(each, npu)
            yield from ordering.issue(each, accesses)
            yield from contents.apply(each, accesses)
        contents.leave(self.leftovers)
        if path.problem:
            yield path.problem

    def _name(self, offset: int | None) -> str:
        return self._labels[offset].full_name if offset in self._labels else ""

    def _named(self, problem: Problem) -> Finding:
        kind, offset, cause, remedy, other = problem
        if other is not None:
            cause = cause.replace("{other}", f"'{self._name(other)}' at {other:#x}")
        return Finding(kind, cause, remedy, self._node.name, self._name(offset), offset, self._name(other), other)
