"""The scores that the source model gives on a reference interpreter, with no Vela and no NPU."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.formats.tosa import TosaModel
from npudriver.program import Program
from npudriver.runner import Runner
from npusim.compiler.source_tensors import SourceModel
from npusim.cpu.operators import Cpu
from npusim.debug.verification import tosa_reference
from npusim.simulator import Simulator, deployment_of

Inputs = Sequence[np.ndarray]


class SourceScores(NamedTuple):
    scores: np.ndarray  # a row for each sample
    interpreter: str


def source_scores(simulator: Simulator, output: int, samples: Iterable[Inputs], reset: bool) -> SourceScores:
    """An `Error` says why there are none."""
    program = simulator.program
    if deployment_of(simulator).config.delegate is not None:
        raise Error("--delegate runs only a part of the source model")
    if program.export or program.storage:
        raise Error("an ExecuTorch program has no source model that npusim can run")
    if program.tosa_source:
        model = TosaModel(program.tosa_source)
        rows = [tosa_reference.evaluate(model, inputs)[output].ravel() for inputs in samples]
        return SourceScores(np.stack(rows), tosa_reference.NAME)
    if not program.source:
        raise Error("the file is compiled already; give its source model with --source")
    return _of_tflite(program, output, samples, reset)


def _of_tflite(program: Program, output: int, samples: Iterable[Inputs], reset: bool) -> SourceScores:
    source = SourceModel(program)
    index = source.kept.get(program.graphs[0].outputs[output])
    if index not in source.graph.outputs:
        raise Error(f"'{program.outputs[output].name}' is not an output of the source model")
    cpu = Cpu(source.tensors)
    runner, rows = Runner(source.program, "Shared_Sram", cpu), []
    for inputs in samples:
        if reset and runner.has_state:  # which would load every operator again
            runner.reset()
        typed = [source.typed(tensor, values) for tensor, values in zip(source.graph.inputs, inputs, strict=True)]
        rows.append(runner.run(typed, lambda node, job: None)[source.graph.outputs.index(index)].ravel())
    return SourceScores(np.stack(rows), " and ".join(sorted(cpu.operators_by_interpreter, reverse=True)))
