"""Holds an ExecuTorch program against all that there is to hold it against."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from npudriver.errors import Error
from npusim.debug.verification.executorch import cases
from npusim.debug.verification.findings import Verification
from npusim.deployment.deploying import deploy
from npusim.simulator import Simulator, deployment_of, simulator_of


def verify_executorch(
    simulator: Simulator, samples: Iterable[Sequence[Any]] | None, seeds: Sequence[int], tolerance: int
) -> Verification:
    methods = [] if samples is not None else list(_methods_with_cases(simulator))
    outcomes = [cases.run_cases(method, tolerance) for method in methods]
    outputs = [output for outcome in outcomes for output in outcome.outputs]
    if not outputs:
        raise Error("verify needs a bundled program whose test cases have expected outputs")
    count = sum(len(cases.cases_of(method.program.graphs[0])) for method in methods)
    notes = (*simulator.program.assumptions, *(note for outcome in outcomes for note in outcome.notes))
    return Verification(simulator.program.npu.name, count, (cases.NAME,), tuple(outputs), (), {}, notes, cases=count)


def _methods_with_cases(simulator: Simulator) -> Iterator[Simulator]:
    deployment, program = deployment_of(simulator), simulator.program
    if cases.cases_of(program.graphs[0]):
        yield simulator
    for other in (*program.graphs[1:], *program.cpu_methods) if deployment.config.method is None else ():
        if cases.cases_of(other):
            yield simulator_of(deploy(deployment.model, replace(deployment.config, method=other.name)))
