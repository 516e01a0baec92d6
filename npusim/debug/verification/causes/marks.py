"""Names the fault behind data that is shown to be misplaced, where the stream bears the marks of a known one."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from npusim.compiler.source_graphs import RESHAPES
from npusim.debug.verification.causes.faults import Cause, VelaFault
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.layer import Layer
from npusim.debug.verification.causes.misplacement import Misplacement
from npusim.debug.verification.causes.operators import as_feature_map
from npusim.debug.verification.causes.windows import transpose_conv_padding
from npusim.ops.types import Span

_SLICES = ("SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK")


def named(layer: Layer, found: Misplacement) -> Cause:
    for fault, marks in _MARKS.items():
        if text := marks(layer, found):
            return Cause((fault.value,), f"{text}: {found.text}")
    fault = VelaFault.UNWRITTEN_DATA if found.kind == "unwritten" else VelaFault.MISPLACED_DATA
    return Cause((fault.value,), f"the stream's addresses do not suit the source: {found.text}")


def _shared_address(layer: Layer, found: Misplacement) -> str:
    """A stream's inputs are all needed when it starts, and its results when it ends, so no two can share a byte."""
    evidence, program = layer.evidence, layer.evidence.program
    concerned = {evidence.inquiry.in_memory.get(tensor) for tensor in (evidence.tensor, *evidence.part.inputs)}
    for stream in program.npu_nodes:
        for role, placements in (("results", stream.outputs), ("inputs", stream.inputs)):
            for first, second in combinations(dict.fromkeys(placements), 2):
                spans = [Span(at.region, at.offset, program.tensors[at.tensor].nbytes) for at in (first, second)]
                if concerned & {first.tensor, second.tensor} and spans[0].overlaps(spans[1]):
                    places = (f"'{program.tensors[at.tensor].name}' at {at.offset}" for at in (first, second))
                    return f"Vela's arena plan overlaps two {role} of one stream, {' and '.join(places)}"
    return ""


def _unbroadcast_subtraction(layer: Layer, found: Misplacement) -> str:
    for operator in layer.operators_of("SQUARED_DIFFERENCE"):
        first, result = as_feature_map(operator.operands[0]), as_feature_map(operator.result)
        for command in layer.evidence.run.journal if first != result else ():
            if not isinstance(command, Computation) or command.work.ofm.dtype != np.int32:
                continue
            shape = command.work.shape
            if command.work.mode == "sub" and shape[1:] == first[1:] and shape.height <= first.height:
                return (
                    f"the {command} subtracts at {first}, the shape of the first operand of the {operator}, and not "
                    f"at the broadcast {result} (put the larger operand first)"
                )
    return ""


def _partial_sum(layer: Layer, found: Misplacement) -> str:
    for operator in layer.operators_of("SUM"):
        needed = math.prod(operator.operands[0].shape) // math.prod(operator.result.shape)
        sums = [command for command in layer.commands_of(operator) if command.work.sums_over_depth]
        if len(sums) == 1 and (summed := sums[0].work.ifm.shape.depth) < needed and found.kind == "missing":
            return f"the {sums[0]} adds {summed} values for each result, where the {operator} adds {needed}"
    return ""


def _merged_pad(layer: Layer, found: Misplacement) -> str:
    """The layer before a PAD may write straight into the padded tensor, but not at its corner."""
    pad, evidence = layer.operators[-1], layer.evidence
    if pad.kind != "PAD" or not np.frombuffer(pad.operands[1].data or b"", pad.operands[1].dtype)[::2].any():
        return ""
    corner = np.concatenate(list(evidence.bytes_of(np.array([0])).values())).min()
    writers = (*layer.finals, *layer.commands_making(pad.node.inputs[0]))
    rows = {command.work.ofm.stride_y for command in writers if command.work.weights}
    for command in evidence.run.journal:
        if not isinstance(command, Computation) or not command.work.weights:
            continue
        if command.work.ofm.stride_y in rows and command.extents()[0].start == corner:
            return f"the {command} writes at the corner of the result of the {pad}, where padding belongs"
    return ""


def _merged_reshape(layer: Layer, found: Misplacement) -> str:
    """A RESHAPE has no command. The layer before it must still read its own operands at its own shape."""
    source, result = layer.evidence.source, layer.evidence.tensor
    own = as_feature_map(source.tensors[result])
    for node in source.nodes:
        if node.operator not in RESHAPES or result not in node.inputs:
            continue
        later = as_feature_map(source.tensors[node.outputs[0]])
        for command in layer.computations:
            if command.work.shape[1:] == later[1:] != own[1:]:
                return f"the {command} runs at {later}, the shape of the RESHAPE '{node.name}', and not at {own}"
    return ""


def _transpose_conv_padding(layer: Layer, found: Misplacement) -> str:
    return next((suspicion.text for suspicion in transpose_conv_padding(layer)), "")


def _merged_slice(layer: Layer, found: Misplacement) -> str:
    """A slice that is read in place has no command: its reader's addresses and padding stand for it."""
    slices = layer.operators_of(*_SLICES)
    sliced = {tensor for operator in slices for tensor in operator.node.inputs}
    if found.kind == "outside" or (found.kind == "missing" and found.tensor in sliced):
        return f"the addresses or the padding that stand for the {slices[-1]} are wrong" if slices else ""
    return ""


_MARKS: dict[VelaFault, Callable[[Layer, Misplacement], str]] = {
    VelaFault.SHARED_ADDRESS: _shared_address,
    VelaFault.UNBROADCAST_SUBTRACTION: _unbroadcast_subtraction,
    VelaFault.PARTIAL_SUM: _partial_sum,
    VelaFault.MERGED_RESHAPE: _merged_reshape,
    VelaFault.MERGED_PAD: _merged_pad,
    VelaFault.TRANSPOSE_CONV_PADDING: _transpose_conv_padding,
    VelaFault.MERGED_SLICE: _merged_slice,
}
