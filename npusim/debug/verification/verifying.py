"""Holds each layer of a simulated run against a reference interpreter."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npudriver import files
from npudriver.errors import Error, Fault, choose
from npudriver.formats.tosa import TosaModel
from npudriver.runner import Runner
from npusim.compiler.compiling import lost_outputs
from npusim.compiler.source_tensors import SourceModel
from npusim.cpu import interpreter as interpreters
from npusim.debug.verification import tosa_inputs
from npusim.debug.verification.causes.faults import VelaFault, listed_as
from npusim.debug.verification.findings import SEVERITY, Comparison, Verification
from npusim.debug.verification.reference import Expected, Reference, distance
from npusim.inputs.tensors import checked_inputs
from npusim.results.layer_outputs import LayerOutput
from npusim.simulator import Simulator

_INTERPRETERS = {"tflite-micro": interpreters.TFLITE_MICRO, "litert": interpreters.LITERT}
_SAMPLES_WITH_STATE = 3
_FLOAT_ERROR = 1e-5  # relative: both sides run such operators on the CPU, perhaps with different interpreters


def verify(
    simulator: Simulator | files.PathLike,
    samples: Iterable[Sequence[Any]] | None = None,
    *,
    interpreter: str | None = None,
    tolerance: int = 0,
    **options: Any,
) -> Verification:
    """Compares each layer's values with a reference interpreter's, and returns a `Verification`.

    It takes a `Simulator`, or a model's path with the `options` of `Simulator`, such as `npu` and `source`. It resets
    the simulator, and then runs the `samples` in order. Each is a list of inputs. The default is one seeded random
    sample, or three if the model has state.

    An ExecuTorch program's delegates are held against their TOSA, where that is at hand. A bundled program is also
    held against its own test cases, unless there are `samples`.

    `interpreter` is 'tflite-micro' or 'litert'. `tolerance` lets each stored integer differ by that much more.
    """
    if not isinstance(simulator, Simulator):
        simulator = Simulator(simulator, **options)
    elif options:
        raise Error(f"'{next(iter(options))}' goes with a path; a Simulator has its options already")
    if simulator.program.export:
        return verify_exported(simulator, samples, range(1), interpreter, tolerance)
    source = SourceModel(simulator.program) if simulator.program.source else None
    if samples is None:
        samples = random_samples(simulator, range(_SAMPLES_WITH_STATE if source and source.has_state else 1))
    if simulator.program.tosa_source:
        from npusim.debug.verification.verifying_tosa import verify_tosa

        if interpreter is not None:
            raise Error("a TOSA model is held against TOSA's reference model, so there is no interpreter to choose")
        return verify_tosa(simulator, samples, tolerance)
    if source is None:
        raise Error("verify needs the source model that this file was compiled from; give it with --source")
    judge = _Judge(simulator, source, _choices(interpreter), tolerance)
    simulator.reset()
    for inputs in samples:
        judge.run(checked_inputs(simulator.inputs, inputs))
    if not judge.samples:
        raise Error("there are no samples to verify with")
    found = judge.verification()
    if not found.tensors:
        reason = next(iter(found.unchecked.values()), "no tensor of the run is one of the source model's")
        raise Error(f"nothing could be compared: {reason}")
    return found


def verify_exported(
    simulator: Simulator,
    samples: Iterable[Sequence[Any]] | None,
    seeds: Sequence[int],
    interpreter: str | None,
    tolerance: int,
) -> Verification:
    """For an ExecuTorch program, whose delegates each make random inputs of their own from the seeds."""
    from npusim.debug.verification.executorch.verifying import verify_executorch

    if interpreter is not None:
        raise Error("an ExecuTorch program is held against its test cases and its TOSA, so it takes no interpreter")
    return verify_executorch(simulator, samples, seeds, tolerance)


def random_samples(simulator: Simulator, seeds: Iterable[int]) -> Iterator[list[np.ndarray]]:
    if simulator.program.tosa_source:
        model = TosaModel(simulator.program.tosa_source)
        return (tosa_inputs.random_inputs(model, seed) for seed in seeds)
    return map(simulator.random_inputs, seeds)


def _choices(interpreter: str | None) -> tuple[str, ...]:
    """LiteRT stands in for the kernels that TFLite Micro lacks."""
    installed = interpreters.installed()
    if interpreter is None:
        return installed
    name = _INTERPRETERS[choose(interpreter, _INTERPRETERS, "interpreter")]
    if name not in installed:
        raise Error(f"{name} is not installed; it is not built for every platform")
    return installed[installed.index(name) :]


class _Judge:
    def __init__(self, simulator: Simulator, source: SourceModel, choices: Sequence[str], tolerance: int) -> None:
        self._simulator, self._choices, self._tolerance = simulator, choices, tolerance
        self._source = source
        self._reference = Reference(source.tensors, choices, self._compare)
        self._runner = Runner(source.program, "Shared_Sram", self._reference)
        self._called = [tensor for node in source.nodes if node.graphs for tensor in node.outputs]
        self._is_exact = choices[0] != interpreters.LITERT
        # The simulator's CPU operators run on the preferred interpreter, whichever is the reference.
        self._from_other_interpreter = source.on_cpu if choices[0] != interpreters.installed()[0] else set()
        self.worst: dict[int, Comparison] = {}
        self._inputs: Sequence[np.ndarray] = ()
        self._worst_inputs: dict[int, Sequence[np.ndarray]] = {}
        self.samples = 0

    def run(self, inputs: Sequence[np.ndarray]) -> None:
        outputs: list[LayerOutput] = []
        try:
            results = self._simulator.infer(inputs, on_layer=outputs.append)
        except Fault as fault:
            raise self._with_its_cause(fault, inputs) from None
        simulated = {output.source_tensor: output.values for output in outputs if output.source_tensor is not None}
        # An output counts as the caller gets it, since a later command may have written over it.
        for ours, values in zip(self._simulator.program.graphs[0].outputs, results, strict=True):
            index = self._source.kept.get(ours)
            if index is not None and values.nbytes == self._source.tensors[index].nbytes:
                simulated[index] = self._source.typed(index, values)
        self._reference.simulated, self._inputs = simulated, inputs
        # IF and WHILE are compared whole, so the rounding of all the layers in them adds up.
        if not self._is_exact:
            self._reference.doubts |= dict.fromkeys(self._called, Expected(np.empty(0), "", bounded=False))
        given = zip(self._source.graph.inputs, inputs, strict=True)
        self._runner.run([self._source.typed(index, values) for index, values in given], lambda node, job: None)
        for index in simulated.keys() & self._called:
            used = " and ".join(self._reference.operators_by_interpreter)
            self._compare(index, Expected(self._runner.value(index), used, bounded=interpreters.LITERT not in used))
        self.samples += 1

    def verification(self) -> Verification:
        source, program = self._source, self._simulator.program
        found = self._with_causes({index: self.worst[index] for index in source.makers if index in self.worst})
        lost = lost_outputs(program, source.program.outputs)
        found |= {index: self._lost(index) for index in source.makers if source.tensors[index] in lost}
        tensors = tuple(found[index] for index in source.makers if index in found)
        refusals = self._reference.refusals
        ran = (node for node in source.nodes if node.outputs and node not in refusals)
        fused = tuple(node.name for node in ran if not self.worst.keys() & node.outputs)
        unchecked = {node.name: reason for node, reason in refusals.items()}
        used = tuple(sorted(self._reference.operators_by_interpreter, reverse=True))
        return Verification(program.npu.name, self.samples, used, tensors, fused, unchecked, program.assumptions)

    def _with_causes(self, found: dict[int, Comparison]) -> dict[int, Comparison]:
        if samples := {index: self._worst_inputs[index] for index in found if found[index].verdict == "differs"}:
            from npusim.debug.verification.causes.explaining import causes_of

            for index, cause in causes_of(self._simulator.program, samples, self._choices).items():
                found[index] = replace(found[index], cause=cause.text, faults=cause.faults)
        return found

    def _with_its_cause(self, fault: Fault, inputs: Sequence[np.ndarray]) -> Fault:
        from npusim.debug.verification.causes.stops import cause_of_stop

        if cause := cause_of_stop(self._simulator.program, fault, inputs):
            text = f"{fault.cause}; {cause.text}; {listed_as(cause.faults, self._simulator.program)}"
            return Fault(text, fault.flag, fault.offset, fault.operation)
        return fault

    def _lost(self, index: int) -> Comparison:
        size, cause = math.prod(self._source.tensors[index].shape), "it is an output, and the compiled file lacks it"
        missing = self._equal(index, self._choices[0], size)
        return replace(
            missing, verdict="differs", sample=0, differing=size, cause=cause, faults=(VelaFault.LOST_OUTPUT.value,)
        )

    def _equal(self, index: int, interpreter: str, size: int) -> Comparison:
        node = self._source.makers[index]
        names = (node.name, node.operator, self._source.nodes.index(node), node.outputs.index(index), interpreter)
        return Comparison(*names, "equal", self.samples, size, differing=0, largest=0, allowed=0)

    def _compare(self, index: int, expected: Expected) -> None:
        if index in self._from_other_interpreter:
            expected = expected._replace(bounded=False)
        found = self._comparison(index, self._reference.simulated[index], expected)
        known = self.worst.get(index)
        if known is None or SEVERITY.index(found.verdict) > SEVERITY.index(known.verdict):
            self.worst[index], self._worst_inputs[index] = found, self._inputs

    def _comparison(self, index: int, ours: np.ndarray, expected: Expected) -> Comparison:
        source, theirs = self._source, expected.values
        node = source.makers[index]
        if ours.size != theirs.size:
            raise Error(f"'{node.name}' has the shape {ours.shape}, and {theirs.shape} in {expected.interpreter}")
        ours = ours.reshape(theirs.shape)
        margin = _FLOAT_ERROR * (1 + np.nan_to_num(np.abs(theirs))) if theirs.dtype.kind == "f" else self._tolerance
        apart, allowed = distance(ours, theirs), expected.slack + margin
        beyond = apart > allowed
        wrong = np.flatnonzero(beyond if beyond.any() else apart)
        largest, most = float(apart.max(initial=0)), float(np.max(allowed, initial=0))
        found = self._equal(index, expected.interpreter, ours.size)
        found = replace(found, differing=len(wrong), largest=largest, allowed=most)
        if not len(wrong):
            return found
        at = tuple(map(int, np.unravel_index(wrong[0], ours.shape)))
        found = replace(found, verdict="close", element=at, simulated=ours[at].item(), expected=theirs[at].item())
        if not beyond.any():
            return found
        return replace(found, verdict="differs" if expected.bounded else "undecided")
