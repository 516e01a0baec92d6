"""Runs the test cases of a bundled program's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.executorch import Case
from npudriver.program import CpuNode, Graph, Program
from npusim.debug.verification.comparing import Subject, compare, worst_of
from npusim.debug.verification.findings import CASES, Comparison
from npusim.simulator import Simulator

_RELATIVE_ERROR = _ABSOLUTE_ERROR = 0.01  # with which ExecuTorch's runner for the Ethos-U judges the same cases
_REARRANGING = ("et_view", "view_copy", "permute_copy", "clone", "_clone_dim_order", "_to_dim_order_copy")


class Outcome(NamedTuple):
    outputs: list[Comparison]  # each in its worst case
    notes: tuple[str, ...] = ()


def cases_of(graph: Graph) -> tuple[Case, ...]:
    return graph.method.cases if graph.method else ()


def run_cases(simulator: Simulator, tolerance: int) -> Outcome:
    """ExecuTorch's runners start each case afresh, but its tests in Python let a method keep its state."""
    program = simulator.program
    afresh = _compared(simulator, tolerance, keeps_state=False)
    if _passes(afresh) or not any(kept.is_state for kept in program.storage.values()):
        return Outcome(afresh)
    in_turn = _compared(simulator, tolerance, keeps_state=True)
    if not _passes(in_turn):
        return Outcome(afresh)
    note = f"'{program.graphs[0].name}' keeps its state from case to case, since its cases fail if each starts afresh"
    return Outcome(in_turn, (note,))


def _passes(outputs: Sequence[Comparison]) -> bool:
    return all(output.verdict != "differs" for output in outputs)


def _compared(simulator: Simulator, tolerance: int, keeps_state: bool) -> list[Comparison]:
    program, rows = simulator.program, []
    for number, case in enumerate(cases_of(program.graphs[0])):
        if not (keeps_state and number):
            simulator.reset()
        try:
            results = simulator.infer(case.inputs)
        except Error as error:
            if type(error) is not Error:  # a fault of the NPU has its own exit status
                raise
            raise Error(f"case {number} of '{program.graphs[0].name}' cannot run: {error}") from None
        if case.expected:
            rows.append(_of_case(program, number, results, case.expected, tolerance))
    return [worst_of(column) for column in zip(*rows, strict=True)]


def _of_case(
    program: Program, number: int, results: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: int
) -> list[Comparison]:
    method, found = program.graphs[0].name, []
    if len(expected) != len(results):
        raise Error(f"case {number} of '{method}' expects {len(expected)} outputs, and the method has {len(results)}")
    for slot, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
        if ours.shape != theirs.shape or ours.dtype.kind != theirs.dtype.kind:
            kinds = f"{theirs.dtype} {list(theirs.shape)}, and the method gives {ours.dtype} {list(ours.shape)}"
            raise Error(f"case {number} of '{method}' expects output {slot} as {kinds}")
        allowed: float | np.ndarray = 0 if ours.dtype.kind == "b" else tolerance
        if ours.dtype.kind == "f":
            size = np.nan_to_num(np.abs(theirs.astype(np.float64)), posinf=0)
            levels = tolerance * _level_of(program, slot)
            allowed = levels + _ABSOLUTE_ERROR + _RELATIVE_ERROR * (size + levels)
        found.append(compare(Subject(f"{method}/output{slot}", "", 0, slot, CASES), number, ours, theirs, allowed))
    return found


def _level_of(program: Program, slot: int) -> float:
    """The step between a float output's values, if they come straight from stored integers. Otherwise it is 0."""
    main = program.graphs[0]
    tensor = main.outputs[slot]
    for node in reversed(main.nodes):
        if isinstance(node, CpuNode) and tensor in node.outputs and node.inputs:
            kernel, tensor = node.short_operator, node.inputs[0]
            if kernel == "dequantize_per_tensor" and (quantization := program.tensors[tensor].quantization):
                return quantization.scale
            if kernel not in _REARRANGING:
                break
    return 0
