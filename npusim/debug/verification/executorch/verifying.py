"""Holds an ExecuTorch program against its own test cases, and its delegates against their TOSA."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npudriver.dim_order import as_stored
from npudriver.errors import Error
from npudriver.program import CpuNode, NpuNode
from npusim.debug.verification import tosa_inputs, tosa_reference
from npusim.debug.verification.comparing import worst_of
from npusim.debug.verification.executorch import cases
from npusim.debug.verification.executorch.delegate import DelegateJudge, Judgement
from npusim.debug.verification.findings import CASES, Comparison, Verification
from npusim.deployment.deploying import PICKS_ANOTHER, Deployment, deploy
from npusim.inputs.tensors import checked_inputs, without_fixed
from npusim.machine import Machine
from npusim.ops.footprint import steps_of
from npusim.ops.parser import has_branches
from npusim.simulator import Simulator, deployment_of, simulator_of

_WHAT_TO_EXPORT = (
    "verify needs each delegate's TOSA, or a bundled program whose cases have expected outputs; export with "
    "compile_spec.dump_intermediate_artifacts_to(DIR), and give DIR with --source if it has moved"
)
_MOST_CALLS = 4  # of a delegate in a loop, that are verified for one sample


def verify_executorch(
    simulator: Simulator, samples: Iterable[Sequence[Any]] | None, seeds: Sequence[int], tolerance: int
) -> Verification:
    """Without `samples`, the cases are run, and a delegate that none of them reaches gets random inputs."""
    deployment, program = deployment_of(simulator), simulator.program
    methods = list(_methods_with_cases(simulator)) if samples is None else []
    outcomes = [cases.run_cases(method, tolerance) for method in methods]
    outputs = [output for outcome in outcomes for output in outcome.outputs]
    delegates = _Delegates(deployment, tolerance, are_optional=bool(outputs))
    if not (outputs or delegates.judges):
        mismatches = [note for note in program.assumptions if note.startswith("no TOSA")]
        raise Error("; ".join([*mismatches, _WHAT_TO_EXPORT]))
    count = 0
    if samples is None:
        for method in methods:
            own = cases.cases_of(method.program.graphs[0])
            delegates.feed(deployment_of(method), (case.inputs for case in own))
            count += len(own)
        delegates.feed_the_rest(seeds)
    else:
        count = delegates.feed(deployment, samples)
    found = delegates.verification()
    if not (found.tensors or outputs):
        raise Error(f"nothing could be compared: {next(iter(found.unchecked.values()))}")
    notes = (*found.assumptions, *(note for outcome in outcomes for note in outcome.notes))
    return replace(
        found,
        samples=count or len(seeds),
        interpreters=(*found.interpreters, *([CASES] if outputs else [])),
        tensors=(*found.tensors, *outputs),
        assumptions=tuple(note for note in notes if samples is not None or PICKS_ANOTHER not in note),
        cases=count if samples is None else 0,
    )


def _methods_with_cases(simulator: Simulator) -> Iterator[Simulator]:
    deployment, program = deployment_of(simulator), simulator.program
    if cases.cases_of(program.graphs[0]):
        yield simulator
    for other in (*program.graphs[1:], *program.cpu_methods) if deployment.config.method is None else ():
        if cases.cases_of(other):
            yield simulator_of(deploy(deployment.model, replace(deployment.config, method=other.name)))


class _Delegates:
    """Gathers the judgements of the delegates, which are known by their names."""

    def __init__(self, deployment: Deployment, tolerance: int, are_optional: bool) -> None:
        self._program = program = deployment.program
        graphs = program.graphs if deployment.config.method is None else program.graphs[:1]
        nodes = [node for graph in graphs for node in graph.nodes if isinstance(node, NpuNode)]
        self._nodes = {node.name: node for node in nodes if node.tosa}
        self._unchecked = {node.name: "its TOSA is not at hand" for node in nodes if self._nodes and not node.tosa}
        try:
            if self._nodes:
                tosa_reference.executable()
        except Error as error:
            if not are_optional:
                raise
            self._unchecked |= dict.fromkeys(self._nodes, str(error))
            self._nodes = {}
        self.judges = {name: DelegateJudge(deployment, node, tolerance) for name, node in self._nodes.items()}
        self._judgements: dict[str, list[Judgement]] = defaultdict(list)

    def feed(self, deployment: Deployment, samples: Iterable[Sequence[Any]]) -> int:
        """Runs the whole method, and judges each delegate on what reaches it. Returns the count of samples."""
        if not self.judges:
            return 0
        if why := deployment.program.why_no_values:
            raise Error(why)
        machine, count = Machine(deployment), 0
        for count, given in enumerate(samples, 1):
            for name, calls in _operands_of_calls(machine, given).items():
                for operands in calls if name in self.judges else ():
                    self._judge(name, count - 1, self.judges[name].inputs_from(operands))
        if not count:
            raise Error("there are no samples to verify with")
        return count

    def feed_the_rest(self, seeds: Sequence[int]) -> None:
        for name, judge in self.judges.items():
            for sample, seed in enumerate(() if self._judgements[name] else seeds):
                self._judge(name, sample, tosa_inputs.random_inputs(judge.model, seed))

    def _judge(self, name: str, sample: int, inputs: Sequence[np.ndarray]) -> None:
        try:
            self._judgements[name].append(self.judges[name].judge(sample, inputs))
        except tosa_reference.Unpredictable as error:
            self._unchecked[f"{name} in sample {sample}"] = f"TOSA leaves the result unpredictable: {error}"

    def verification(self) -> Verification:
        tensors: list[Comparison] = []
        fused: list[str] = []
        downstream: list[str] = []
        for name, node in self._nodes.items():
            judgements = self._judgements[name]
            if not judgements:
                self._unchecked[name] = "no sample reaches it with a predictable result"
                continue
            own = _worst_by_layer(judgements, node)
            blamed = {tensor.layer for tensor in own if tensor.verdict == "differs"}
            spoilt = dict.fromkeys(layer for each in judgements for layer in each.downstream if layer not in blamed)
            judged = {*spoilt, *(tensor.layer for tensor in own)}
            tensors += [tensor for tensor in own if tensor.layer not in spoilt]
            downstream += spoilt
            if has_branches(steps_of(self._program, node)):
                self._unchecked[name] = "its stream branches, so only its outputs are compared, and not its layers"
            else:
                fused += dict.fromkeys(label.name for label in node.labels.values() if label.name not in judged)
        program, used = self._program, (tosa_reference.NAME,) if tensors else ()
        return Verification(
            program.npu.name,
            0,
            used,
            tuple(tensors),
            tuple(fused),
            self._unchecked,
            program.assumptions,
            downstream=tuple(downstream),
        )


def _worst_by_layer(judgements: Sequence[Judgement], node: NpuNode) -> list[Comparison]:
    """In the order in which the layers start, with the outputs last."""
    starts = {label.name: offset for offset, label in sorted(node.labels.items(), reverse=True) if not label.part}
    by_layer = defaultdict(list)
    for judgement in judgements:
        for tensor in judgement.tensors:
            by_layer[tensor.layer].append(tensor)
    return sorted(
        map(worst_of, by_layer.values()), key=lambda tensor: starts.get(tensor.layer, len(node.payload.stream))
    )


def _operands_of_calls(machine: Machine, given: Sequence[Any]) -> dict[str, list[list[np.ndarray]]]:
    """What each delegate is given in one inference, with the axes in the order of memory."""
    program = machine.runner.program
    calls: dict[str, list[list[np.ndarray]]] = defaultdict(list)

    def note(node: NpuNode | CpuNode) -> None:
        if isinstance(node, NpuNode) and len(calls[node.name]) < _MOST_CALLS:
            tensors = [at.tensor for at in node.inputs]
            stored = (as_stored(machine.runner.value(index), program.tensors[index].dim_order) for index in tensors)
            calls[node.name].append([values.copy() for values in stored])

    with machine.turn(uses_state=True):
        machine.run(checked_inputs(program.inputs, without_fixed(program, given)), None, before_node=note)
    return calls
