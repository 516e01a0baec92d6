"""Gives a compiled program its source model, and its operations the names of the source's operators."""

import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.errors import Error
from npudriver.formats import tosa
from npudriver.formats.tflite import IDENTIFIER, TfliteModel
from npudriver.program import Label, NpuNode, Program, Tensor
from npusim.compiler import debug_database
from npusim.compiler.attribution import with_every_label
from npusim.compiler.compiling import lost_outputs, noting_lost_outputs
from npusim.compiler.loading import load, model_in
from npusim.compiler.operator_names import with_operator_names
from npusim.compiler.settings import Settings
from npusim.compiler.vela_command import find_vela
from npusim.ops.footprint import steps_of
from npusim.ops.joining import feeds
from npusim.ops.types import Operation

_LOOK_BACK = 1024  # operations among which to look for the one that wrote an input
_UNNAMED = (
    "{} does not turn the source into these operations, so they have no names and only the tensors between "
    "streams are known; put the *_debug.xml of --enable-debug-db beside the file"
)


class _Job(NamedTuple):
    """Work that stays the same however the scheduler cuts it into stripes and slices."""

    label: Label
    work: Hashable
    fed_by: Label | None
    zero_points: tuple[int, int]


def with_source(
    program: Program, path: files.PathLike, memory_mode: str, vela_command: files.PathLike | None = None
) -> Program:
    """Where the file has no names, the source is compiled afresh, and lends those of the same operations."""
    if program.source or program.tosa_source:
        raise Error(f"the model is itself a source model, so it takes no other, such as {os.fspath(path)}")
    data = model_in(path)
    program, operators = (_with_tosa if data[4:8] == tosa.IDENTIFIER else _with_tflite)(program, data, Path(path))
    if program.database:
        program = debug_database.with_names(program, program.database) or program
    elif all(stream.labels for stream in _streams(program)):
        program = program.with_npu_nodes(lambda node: _renamed(node, dict(enumerate(operators))))
    else:
        program = named_afresh(program, path, memory_mode, vela_command)
    return with_operator_names(with_every_label(program))


def _renamed(node: NpuNode, operators: Mapping[int | None, Label]) -> NpuNode:
    labels = node.labels.items()
    renamed = {at: replace(operators.get(label.source_index, label), part=label.part) for at, label in labels}
    return replace(node, labels=renamed)


def named_afresh(
    program: Program, path: files.PathLike, memory_mode: str, vela_command: files.PathLike | None
) -> Program:
    """With the names that a new compilation of the source gives to the same operations, if it has them."""
    compiler = find_vela(vela_command)
    has_two_cores = not (program.npu.is_u85 or compiler.is_before(4))
    other_core = "--debug-force-regor" if compiler.is_before(5) else "--debug-force-legacy-core"
    for core in ((), (other_core,)) if has_two_cores else ((),):
        with suppress(Error):
            fresh = load(path, program.npu, Settings(memory_mode, options=core, command=vela_command))
            if (labels := _borrowed_labels(program, with_every_label(fresh))) is not None:
                return _labelled(program, labels)
    return program.assuming(_UNNAMED.format(compiler))


def _with_tflite(program: Program, data: bytes, path: Path) -> tuple[Program, Sequence[Label]]:
    if data[4:8] != IDENTIFIER or (model := TfliteModel(data)).is_compiled:
        raise Error(f"{path} is not a source model: give the .tflite or TOSA file that Vela was given")
    source = model.program(program.npu)
    lost = lost_outputs(program, source.outputs)
    outputs = [tensor for tensor in source.outputs if tensor not in lost]
    for role, ours, theirs in (("inputs", program.inputs, source.inputs), ("outputs", program.outputs, outputs)):
        if [tensor.nbytes for tensor in ours] != [tensor.nbytes for tensor in theirs]:
            sides = f"its {role} are {_listed(theirs)}, and the compiled file's are {_listed(ours)}"
            raise Error(f"{path} is not the source of this file: {sides}")
    return noting_lost_outputs(replace(program, source=data), source.outputs), model.labels[0]


def _with_tosa(program: Program, data: bytes, path: Path) -> tuple[Program, Sequence[Label]]:
    try:
        model = tosa.TosaModel(data)
        return model.as_source_of(program), model.labels
    except Error as error:
        raise Error(f"{path} is not the source of this file: {error}") from None


def _labelled(program: Program, labels: dict[NpuNode, dict[int, Label]]) -> Program:
    return program.with_npu_nodes(lambda node: replace(node, labels=labels.get(node, {})))


def _listed(tensors: Sequence[Tensor]) -> str:
    return ", ".join(f"{tensor.dtype} {list(tensor.shape)}" for tensor in tensors) or "none"


def _streams(program: Program) -> list[NpuNode]:
    return [node for node in program.graphs[0].nodes if isinstance(node, NpuNode)]


def _with_producers(program: Program, stream: NpuNode) -> Iterator[tuple[Operation, int | None]]:
    """Each operation, with the offset of the one that wrote its input."""
    earlier: list[Operation] = []
    for op in steps_of(program, stream):
        if isinstance(op, Operation):
            recent = islice(reversed(earlier), _LOOK_BACK)
            yield op, next((other.offset for other in recent if feeds(other, op.ifm)), None)
            earlier.append(op)


def _borrowed_labels(program: Program, fresh: Program) -> dict[NpuNode, dict[int, Label]] | None:
    """None unless the two programs do just the same work."""
    remaining: Counter[_Job] = Counter()
    for stream in _streams(fresh):
        for op, producer in _with_producers(fresh, stream):
            label, fed_by = stream.labels.get(op.offset, Label(op.title)), stream.labels.get(producer or -1)
            remaining[_Job(label, op.uncut_work, fed_by, (op.ifm.zero_point, op.ofm.zero_point))] += op.shape.elements
    named: dict[NpuNode, dict[int, Label]] = {}
    for stream in _streams(program):
        labels = named[stream] = {}
        for op, producer in _with_producers(program, stream):
            work, fed_by, points = op.uncut_work, labels.get(producer or -1), (op.ifm.zero_point, op.ofm.zero_point)
            able = [job for job, left in remaining.items() if left >= op.shape.elements and job.work == work]
            if not able:
                return None
            job = max(able, key=lambda job: (job.fed_by == fed_by, job.zero_points == points))
            remaining[job] -= op.shape.elements
            labels[op.offset] = job.label
    return None if remaining.total() else named
