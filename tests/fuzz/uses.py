"""All that a user may ask of a file or a program."""

import json
from functools import cache

import npusim
from npudriver.program import CpuStep


def cpu_models(program):
    return {step.model for graph in program.graphs for step in graph.steps if isinstance(step, CpuStep)}


def _shown(report):
    str(report), json.dumps(report.to_dict())


def uses_of(model, npu=None, sound_cpu_models=frozenset()):
    """The interpreters are other projects' code, so they are given only operators that are undamaged."""

    @cache
    def simulator():
        return npusim.Simulator(model, npu)

    def infer():
        if cpu_models(simulator().program) <= {b"", *sound_cpu_models}:
            simulator().infer(simulator().random_inputs())

    def estimate():
        result = simulator().estimate()
        result.summary(), json.dumps(result.to_dict())

    return [
        infer,
        estimate,
        lambda: _shown(npusim.check(model, npu)),
        lambda: _shown(npusim.inspect(model, npu)),
        lambda: _shown(npusim.disasm(model, npu)),
    ]
