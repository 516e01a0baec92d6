"""Causes in the streams of TOSA models. Each is established by running the stream again with it put right."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npudriver.errors import Error, Fault
from npudriver.formats.tosa import Operator, TosaModel
from npudriver.program import Program
from npusim.debug.verification.causes.faults import Cause, VelaFault
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.replay import Changes, Replay
from npusim.debug.verification.causes.stripes import corrected_stripes
from npusim.debug.verification.causes.suspicion import Suspicion, established
from npusim.ops.footprint import steps_of
from npusim.ops.types import Operation

_ASR_ROUND, _RESCALE_ROUNDING_MODE = 0, 1  # slots among the attributes
_DOUBLE_ROUND = 3
# A resize works 2^16 times too large, where a RESCALE by a power of two has the multiplier 2^30.
_RESIZE_DOUBLE_ROUND = 30 - 16


@dataclass(frozen=True)
class Inference:
    """One sample, with the reference model's outputs for it."""

    program: Program
    model: TosaModel
    inputs: Sequence[np.ndarray]
    expected: Sequence[np.ndarray]

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.program, {})

    def agreeing_outputs(self, changes: Changes) -> list[bool]:
        run = self._replay.run(self.inputs, changes)
        outputs = zip(self.program.graphs[0].outputs, self.expected, strict=True)
        return [np.array_equal(run.sightings[tensor].values, theirs) for tensor, theirs in outputs]

    def commands(self) -> Iterator[tuple[Computation, Operator]]:
        """Each operation that carries a name, with the source operator of that name."""
        operators = {label.source_index: op for label, op in zip(self.model.labels, self.model.operators, strict=False)}
        for stream in self.program.npu_nodes:
            for op in steps_of(self.program, stream):
                label = stream.labels.get(op.offset)
                if isinstance(op, Operation) and label and label.source_index in operators:
                    yield Computation(stream, op), operators[label.source_index]


@dataclass(frozen=True)
class _Output:
    inference: Inference
    position: int

    def agrees(self, changes: Changes, stand_ins: object) -> bool:
        return self.inference.agreeing_outputs(changes)[self.position]


def of_difference(inference: Inference, output: int) -> Cause | None:
    suspects = (_rounded_shifts, _saturating_casts, _resizes_that_round_once, _skipped_rows)
    suspicions = [suspicion for suspect in suspects for suspicion in suspect(inference)]
    return established(_Output(inference, output), suspicions)


def of_stop(inference: Inference, fault: Fault) -> Cause | None:
    """A replay has no ports, so there the constants can be written."""
    for command, operator in inference.commands():
        op = command.work
        if op.offset == fault.offset and fault.flag == "bus_abort" and op.ofm.region in command.stream.regions:
            memory = inference.program.memories[command.stream.regions[op.ofm.region].memory]
            with suppress(Error):
                if memory.role == "constants" and all(inference.agreeing_outputs(Changes())):
                    text = (
                        f"SET_OFM_REGION puts a partial result of this {operator.kind} among the constants, and the "
                        "outputs are right if those can be written, as with --memory-mode Sram_Only"
                    )
                    return Cause((VelaFault.WRITTEN_CONSTANTS.value,), text)
    return None


def _where(commands: Sequence[Computation]) -> str:
    first = commands[0]
    others = f" and {len(commands) - 1} more" if len(commands) > 1 else ""
    return f"'{first.stream.labels[first.work.offset].name}' at stream offset {first.work.offset:#x}{others}"


def _rounded_shifts(inference: Inference) -> Iterator[Suspicion]:
    commands = [
        command
        for command, operator in inference.commands()
        if operator.kind == "ARITHMETIC_RIGHT_SHIFT" and not operator.setting(_ASR_ROUND, "B")
        if command.work.mode == "shr" and command.work.scale.rounding != "floor"
    ]
    if commands:
        text = (
            f"the model's ARITHMETIC_RIGHT_SHIFT rounds down, and SET_OFM_PRECISION has rounding="
            f"{commands[0].work.scale.rounding} for {_where(commands)}. This NPU has no mode that rounds down; "
            "set the operator's round attribute"
        )
        edits = {command: {"scale": {"rounding": "floor"}} for command in commands}
        yield Suspicion(VelaFault.ROUNDED_SHIFT, text, edits)


def _saturating_casts(inference: Inference) -> Iterator[Suspicion]:
    commands = [
        command
        for command, operator in inference.commands()
        if operator.kind == "CAST" and command.work.clamp
        if command.work.ofm.dtype.itemsize < command.work.ifm.dtype.itemsize
    ]
    if commands:
        text = (
            f"the model's CAST keeps the low bits, and SET_ACTIVATION_MIN and SET_ACTIVATION_MAX clamp to "
            f"{list(commands[0].work.clamp or ())} for {_where(commands)}; cast only values that fit the new type"
        )
        yield Suspicion(VelaFault.SATURATING_CAST, text, {command: {"clamp": None} for command in commands})


def _resizes_that_round_once(inference: Inference) -> Iterator[Suspicion]:
    rounded_twice = {
        operator.inputs[0]
        for operator in inference.model.operators
        if operator.kind == "RESCALE" and operator.setting(_RESCALE_ROUNDING_MODE, "I") == _DOUBLE_ROUND
    }
    commands = [
        command
        for command, operator in inference.commands()
        if command.work.kind == "resize" and rounded_twice & {*operator.inputs, *operator.outputs}
        if command.work.scale.double_round != _RESIZE_DOUBLE_ROUND
    ]
    if commands:
        text = (
            f"the RESCALE after a RESIZE rounds twice, and SET_OFM_SCALE has double_round="
            f"{commands[0].work.scale.double_round} for {_where(commands)}, which rounds once; "
            f"it would have to be {_RESIZE_DOUBLE_ROUND}. Give the RESCALE SINGLE_ROUND"
        )
        edits = {each: {"scale": {"double_round": _RESIZE_DOUBLE_ROUND}} for each in commands}
        yield Suspicion(VelaFault.RESIZE_ROUNDING, text, edits)


def _skipped_rows(inference: Inference) -> Iterator[Suspicion]:
    stripes: dict[str, list[Computation]] = {}
    for command, operator in inference.commands():
        if operator.kind == "TRANSPOSE_CONV2D" and command.work.kernel.upscale == "zeros":
            stripes.setdefault(operator.inputs[0], []).append(command)
    for name, commands in stripes.items():
        input_rows = inference.model.tensors[name].shape[1]
        if corrected := corrected_stripes(commands, input_rows):
            text = (
                f"the stripes of a TRANSPOSE_CONV2D move down its input as fast as down its result, which is twice as "
                f"tall, so SET_IFM_BASE0 is wrong for {_where(list(corrected))}; keep the result within 65,536 rows"
            )
            edits = {command: {"ifm": op.ifm, "kernel": op.kernel} for command, op in corrected.items()}
            yield Suspicion(VelaFault.SKIPPED_ROWS, text, edits)
