"""Holds each layer of one delegate against TOSA's reference model, and finds those where it first goes wrong.

The stream does not say what Vela fused, so a layer is right if it gives any tensor that it may stand for. Where it
gives none, a new compilation of the TOSA shows whether it should have.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.formats.tosa import TosaModel
from npudriver.program import NpuNode, Program
from npusim.compiler.attribution import with_every_label
from npusim.compiler.executorch.recompiling import as_tosa_program, recompiled
from npusim.debug.verification import tosa_reference
from npusim.debug.verification.causes import tosa as causes
from npusim.debug.verification.causes.faults import Cause
from npusim.debug.verification.comparing import Subject, compare
from npusim.debug.verification.executorch.layers import Dataflow, Run, Written
from npusim.debug.verification.findings import Comparison
from npusim.deployment.deploying import Deployment
from npusim.ops.footprint import steps_of
from npusim.ops.types import Operation
from npusim.simulator import Simulator

_NOT_AS_COMPILED = (
    "a new compilation of the TOSA gets this right, so the stream or its constants were changed, "
    "or are from another export or another release of Vela"
)

Values = dict[str, np.ndarray]  # by the names of tensors
Agreeing = dict[int, list[str]]  # for each layer, those of its candidates that it gives


class Judgement(NamedTuple):
    """Of one sample."""

    tensors: list[Comparison]  # in the stream's order, with the outputs last
    downstream: list[str]  # layers that differ, but were given wrong values


@dataclass(frozen=True)
class _Control:
    """How the new compilation did on the same inputs."""

    agreeing: Agreeing = field(default_factory=dict)
    reordered: Values = field(default_factory=dict)  # tensors of the reference, in the order that the NPU has them
    is_right: bool = False  # at the outputs
    is_alike: bool = False  # it divides the work among the layers as the delegate does


class DelegateJudge:
    def __init__(self, deployment: Deployment, node: NpuNode, tolerance: int) -> None:
        self.model = TosaModel(node.tosa)
        self._deployment, self._node, self._tolerance = deployment, node, tolerance
        self._flow = Dataflow(self.model)
        alone = as_tosa_program(deployment.program, node, self.model)
        self._simulator = Simulator(replace(alone, memory_mode=deployment.memory_mode))

    def inputs_from(self, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The model's inputs, from the bytes that the stream is given. Those that it does not read are zeros."""
        program = self._simulator.program
        inputs = []
        for index, tensor in zip(program.graphs[0].inputs, program.inputs, strict=True):
            data = operands[index].tobytes() if index < len(operands) else bytes(tensor.nbytes)
            inputs.append(np.frombuffer(data, tensor.dtype).reshape(tensor.shape))
        return inputs

    def judge(self, sample: int, inputs: Sequence[np.ndarray]) -> Judgement:
        run = self._flow.run(self._simulator, inputs)
        expected = self._expected(run, inputs)
        outputs = self._outputs(run, sample, expected)
        wrong_slots = [output.slot for output in outputs if output.verdict == "differs"]
        unexplained = [index for index, names in self._agreeing(run, expected).items() if not names]
        control = self._control(inputs, expected, unexplained) if unexplained or wrong_slots else _Control()
        found = self._judgement(run, sample, expected | control.reordered, outputs, control)
        blamed = [tensor for tensor in found.tensors if tensor.verdict == "differs"]
        cause = Cause((), _NOT_AS_COMPILED if control.is_right else "")
        if len(blamed) == 1 and wrong_slots:  # a known fault is established at an output, and not at a layer
            results = [expected[tensor.name] for tensor in self.model.outputs]
            inference = causes.Inference(self._simulator.program, self.model, inputs, results)
            cause = causes.of_difference(inference, wrong_slots[0]) or cause
        explained = [replace(t, cause=cause.text, faults=cause.faults) if t in blamed else t for t in found.tensors]
        return found._replace(tensors=explained)

    def _judgement(
        self, run: Run, sample: int, expected: Values, outputs: Sequence[Comparison], control: _Control
    ) -> Judgement:
        agreeing = self._agreeing(run, expected)
        wrong_outputs = {self.model.outputs[each.slot].name for each in outputs if each.verdict == "differs"}
        wrong = self._wrong_layers(agreeing, control, wrong_outputs)
        found = Judgement([], [])
        for index, layer in run.layers.items():
            usual = control.agreeing.get(index)
            if index not in wrong and agreeing[index]:
                found.tensors.append(self._layer(layer, sample, expected[agreeing[index][-1]]))
            elif wrong & self.model.behind(self.model.operators[index].inputs):
                found.downstream.append(layer.label.name)
            elif index in wrong or usual:
                meant = [name for name in usual or () if name in layer.candidates] or layer.candidates
                comparison = self._layer(layer, sample, expected[meant[-1]])
                found.tensors.append(comparison if index in wrong else replace(comparison, verdict="undecided"))
        for output in outputs:
            name = self.model.outputs[output.slot].name
            if name in wrong_outputs and wrong & self.model.behind([name]):
                found.downstream.append(output.layer)
            else:
                found.tensors.append(output)
        return found

    def _wrong_layers(self, agreeing: Agreeing, control: _Control, wrong_outputs: Iterable[str]) -> set[int]:
        trusted = set()
        for index, names in agreeing.items():
            usual = control.agreeing.get(index) if control.is_alike else None
            trusted |= set(names) & set(usual or names)
        suspects = self.model.behind(wrong_outputs, stops=trusted)
        wrong = set()
        for index, names in agreeing.items():
            should_agree = bool(control.agreeing.get(index))
            spoils_an_output = index in suspects and not trusted.intersection(names)
            is_hidden_later = not names and should_agree and control.is_alike
            if is_hidden_later or (spoils_an_output and (should_agree or not control.is_right)):
                wrong.add(index)
        return wrong

    def _expected(self, run: Run, inputs: Sequence[np.ndarray]) -> Values:
        candidates = (name for layer in run.layers.values() for name in layer.candidates)
        names = list(dict.fromkeys((*(tensor.name for tensor in self.model.outputs), *candidates)))
        return dict(zip(names, tosa_reference.evaluate(self.model.with_outputs(names), inputs), strict=True))

    def _agreeing(self, run: Run, expected: Values) -> Agreeing:
        def agreeing(layer: Written) -> list[str]:
            known = (name for name in layer.candidates if name in expected)
            return [name for name in known if self._layer(layer, 0, expected[name]).verdict != "differs"]

        return {index: agreeing(layer) for index, layer in run.layers.items()}

    def _layer(self, layer: Written, sample: int, theirs: np.ndarray) -> Comparison:
        label = layer.label
        subject = Subject(label.name, label.operator, label.source_index or 0, 0, tosa_reference.NAME)
        ours = layer.values.reshape(theirs.shape).view(theirs.dtype)
        return compare(subject, sample, ours, theirs, self._tolerance)

    def _outputs(self, run: Run, sample: int, expected: Values) -> list[Comparison]:
        """As the host reads them, since a later command may have written over a layer's result."""
        found = []
        for slot, (tensor, ours) in enumerate(zip(self.model.outputs, run.outputs, strict=True)):
            index = self.model.makers.get(tensor.name)
            kind = "" if index is None else self.model.operators[index].kind
            subject = Subject(f"{self._node.name}/output{slot}", kind, index or 0, slot, tosa_reference.NAME)
            found.append(compare(subject, sample, ours, expected[tensor.name], self._tolerance))
        return found

    def _control(self, inputs: Sequence[np.ndarray], expected: Values, unexplained: Iterable[int]) -> _Control:
        try:
            run = self._flow.run(self._fresh, inputs)
        except Error:
            return _Control()
        is_right = all(output.verdict != "differs" for output in self._outputs(run, 0, expected))
        is_alike = _division(self._fresh.program) == _division(self._simulator.program)
        agreeing = self._agreeing(run, expected)
        reordered: Values = {}
        for index in unexplained if is_right and is_alike else ():
            if index in run.layers and not agreeing[index]:
                reordered |= _reordered(run.layers[index], expected)
        return _Control(self._agreeing(run, expected | reordered), reordered, is_right, is_alike)

    @cached_property
    def _fresh(self) -> Simulator:
        program, command = self._deployment.program, self._deployment.config.vela_command
        return Simulator(with_every_label(recompiled(program, self._node, self.model, command)))


def _reordered(layer: Written, expected: Values) -> Values:
    """Those of its candidates that have the layer's values in another order, as when Vela adds a transposition."""
    ours = layer.values.ravel()
    known = {name: expected[name] for name in layer.candidates if name in expected}
    return {
        name: layer.values.view(theirs.dtype)
        for name, theirs in known.items()
        if np.array_equal(np.sort(ours.view(theirs.dtype)), np.sort(theirs.ravel()))
    }


def _division(program: Program) -> Counter[int | None]:
    """How many elements the operations of each source operator compute."""
    stream = next(program.npu_nodes)
    elements: Counter[int | None] = Counter()
    for op in steps_of(program, stream):
        if isinstance(op, Operation):
            label = stream.labels.get(op.offset)
            elements[label.source_index if label else None] += op.shape.elements
    return elements
