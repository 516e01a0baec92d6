"""Holds the outputs of a TOSA model against TOSA's reference model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npudriver.errors import Error, Fault
from npudriver.formats.tosa import TosaModel
from npusim.debug.verification import tosa_reference
from npusim.debug.verification.causes import tosa as causes
from npusim.debug.verification.causes.faults import listed_as
from npusim.debug.verification.comparing import Subject, compare
from npusim.debug.verification.findings import SEVERITY, Comparison, Verification
from npusim.inputs.tensors import checked_inputs
from npusim.simulator import Simulator


class ExplainedStop(Error):
    """The NPU stops on the stream, through a fault of Vela's that was established."""

    def __init__(self, text: str, faults: tuple[str, ...] = ()) -> None:
        super().__init__(text)
        self.faults = faults


def verify_tosa(simulator: Simulator, samples: Iterable[Sequence[Any]], tolerance: int) -> Verification:
    """Each sample starts from the model's initial state, as the reference model does."""
    tosa_reference.executable()  # its absence is said before any work is done
    model = TosaModel(simulator.program.tosa_source)
    worst: dict[int, Comparison] = {}
    unpredictable: dict[str, str] = {}
    sample = -1
    for sample, given in enumerate(samples):
        inputs = checked_inputs(simulator.inputs, given)
        try:
            expected = tosa_reference.evaluate(model, inputs)
        except tosa_reference.Unpredictable as error:
            unpredictable[f"sample {sample}"] = f"TOSA leaves the result of these inputs unpredictable: {error}"
            continue
        inference = causes.Inference(simulator.program, model, inputs, expected)
        for output, values in enumerate(_simulated(simulator, inference)):
            found = _comparison(model, output, sample, values, expected[output], tolerance)
            if output not in worst or SEVERITY.index(found.verdict) > SEVERITY.index(worst[output].verdict):
                cause = causes.of_difference(inference, output) if found.verdict == "differs" else None
                worst[output] = replace(found, cause=cause.text, faults=cause.faults) if cause else found
    if not worst:
        reason = next(iter(unpredictable.values()), "there are no samples to verify with")
        raise Error(f"nothing could be compared: {reason}")
    program, used = simulator.program, (tosa_reference.NAME,)
    return Verification(
        program.npu.name, sample + 1, used, tuple(worst.values()), (), unpredictable, program.assumptions
    )


def _simulated(simulator: Simulator, inference: causes.Inference) -> list[np.ndarray]:
    simulator.reset()
    try:
        return simulator.infer(inference.inputs)
    except Fault as fault:
        if cause := causes.of_stop(inference, fault):
            listed = listed_as(cause.faults, simulator.program)
            raise ExplainedStop(f"{fault}. {cause.text}; {listed}", cause.faults) from None
        raise


def _comparison(
    model: TosaModel, output: int, sample: int, ours: np.ndarray, theirs: np.ndarray, tolerance: int
) -> Comparison:
    name = model.outputs[output].name
    index = model.makers.get(name)
    operator = None if index is None else model.operators[index]
    kind, slot = (operator.kind, operator.outputs.index(name)) if operator else ("", 0)
    return compare(Subject(name, kind, index or 0, slot, tosa_reference.NAME), sample, ours, theirs, tolerance)
