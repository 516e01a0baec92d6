"""Establishes why a stream of Vela's stops the NPU, where its source model tells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npudriver.errors import Fault
from npudriver.program import NpuNode, Program
from npusim.compiler.source_tensors import SourceModel
from npusim.compute.executor import sums_too_widely
from npusim.debug.verification.causes.faults import Cause, VelaFault
from npusim.debug.verification.causes.operators import Operator
from npusim.debug.verification.causes.replay import Changes, Replay, Site
from npusim.ops.footprint import steps_of
from npusim.ops.types import Control, Operation, Work


def cause_of_stop(program: Program, fault: Fault, inputs: Sequence[np.ndarray]) -> Cause | None:
    for stream in program.npu_nodes:
        label = stream.labels.get(fault.offset or 0)
        works = {work.offset: work for work in steps_of(program, stream) if not isinstance(work, Control)}
        if fault.offset in works and (label is None or label.full_name == fault.operation):
            work = works[fault.offset]
            cause = _outside_the_arena(program, stream, work) or _split_accumulators(list(works.values()), work)
            if cause := cause or _wide_sum(work) or _wrong_depth(program, stream, work, inputs):
                return cause
    return None


def _outside_the_arena(program: Program, stream: NpuNode, work: Work) -> Cause | None:
    for span in work.reads + work.writes:
        if region := stream.regions.get(span.region):
            size = program.memories[region.memory].size or 0
            if region.offset + span.end > size:
                text = f"the command's addresses reach byte {span.end:,} of a memory for which the file asks {size:,}"
                return Cause((VelaFault.OUTSIDE_ITS_MEMORY.value,), text)
    return None


def _split_accumulators(works: Sequence[Work], op: Work) -> Cause | None:
    """The sums of one block pass from an operation to the next, so the two must cut the channels alike."""
    earlier = [work for work in works if isinstance(work, Operation) and work.offset < op.offset]
    if not earlier or not isinstance(op, Operation) or op.accumulator_input != "keep":
        return None
    left = earlier[-1].shape
    if earlier[-1].ofm.storage != "none" or left[:2] != op.shape[:2] or left.depth == op.shape.depth:
        return None
    text = f"the operation before it leaves the sums of {left.depth} channels, and it goes on with {op.shape.depth}"
    return Cause((VelaFault.SPLIT_ACCUMULATORS.value,), text)


def _wide_sum(op: Work) -> Cause | None:
    if not (isinstance(op, Operation) and sums_too_widely(op)):
        return None
    return Cause((VelaFault.WIDE_SUM.value,), "the command sums over the depth in 48-bit accumulators")


def _wrong_depth(program: Program, stream: NpuNode, op: Work, inputs: Sequence[np.ndarray]) -> Cause | None:
    """The weights do not decode at the command's depth of input, and they do at that which the source implies."""
    label = stream.labels.get(op.offset)
    if not isinstance(op, Operation) or op.title != "conv" or label is None or label.source_index is None:
        return None
    operator, held = Operator(SourceModel(program).nodes[label.source_index]), op.ifm.shape.depth
    if operator.kind in ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"):
        depth = operator.operands[1].shape[-1]
    elif operator.kind == "AVERAGE_POOL_2D":  # a wide stride is folded into the depth, with one channel's weights
        depth = held // operator.result.shape[-1]
    else:
        return None
    if depth in (0, held) or not _decodes(program, Site(stream, op.offset), _with_depth(op, depth), inputs):
        return None
    text = f"the weights of the {operator} are for {depth} input channels, and the command sets {held}"
    return Cause((VelaFault.WRONG_DEPTH.value,), text)


def _with_depth(op: Operation, depth: int) -> Operation:
    """With strides of nothing, a deeper input stays inside its memory."""
    shape = op.ifm.shape._replace(depth=depth)
    return replace(op, ifm=replace(op.ifm, shape=shape, bricked=True, stride_x=0, stride_y=0, stride_brick=0))


def _decodes(program: Program, site: Site, op: Operation, inputs: Sequence[np.ndarray]) -> bool:
    try:
        Replay(program, {}).run(inputs, Changes({site: op}))
    except Fault as fault:
        return fault.offset != site.offset
    return True
