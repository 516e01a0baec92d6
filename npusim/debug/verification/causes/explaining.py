"""Finds the causes of the differences that a verification found."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from npudriver.errors import Error
from npudriver.program import Program
from npusim.debug.verification.causes import marks, omissions, scales, windows
from npusim.debug.verification.causes.evidence import Evidence, Inquiry
from npusim.debug.verification.causes.faults import Cause
from npusim.debug.verification.causes.layer import Layer
from npusim.debug.verification.causes.misplacement import misplacement
from npusim.debug.verification.causes.state import lost_state
from npusim.debug.verification.causes.suspicion import established
from npusim.results.layer_outputs import Layers

MOST_EXPLAINED = 32  # tensors, since each takes several more inferences
_SUSPECTS = (
    scales.imprecise_scales,
    scales.single_rounding,
    scales.truncated_scales,
    scales.shifted_int32,
    omissions.unscaled_comparisons,
    omissions.dropped_operators,
    omissions.lost_clamp,
    omissions.litert_tables,
    windows.transpose_conv_padding,
    windows.false_broadcast,
    windows.half_pixel_centres,
    scales.scaled_partial_sums,
    scales.scaled_masks,
    scales.wrong_scale,
)


def causes_of(
    program: Program, samples: Mapping[int, Sequence[np.ndarray]], choices: Sequence[str]
) -> dict[int, Cause]:
    """`samples` has, for each source tensor that differs, the inputs on which it does, in the source's order."""
    layers = Layers(program)
    inquiry: Inquiry | None = None
    causes: dict[int, Cause] = {}
    for tensor, inputs in list(samples.items())[:MOST_EXPLAINED]:
        with suppress(Error):  # what cannot be run again has no established cause
            if inquiry is None or inquiry.inputs is not inputs:
                inquiry = Inquiry(layers, inputs, choices)
            if cause := _cause(Evidence(inquiry, tensor), causes):
                causes[tensor] = cause
    return causes


def _cause(evidence: Evidence, earlier: Mapping[int, Cause]) -> Cause | None:
    if not len(evidence.differing):
        return _inherited(evidence, earlier) or lost_state(evidence)
    layer = Layer(evidence)
    if not layer.operators:
        return None
    if cause := established(evidence, [suspicion for suspect in _SUSPECTS for suspicion in suspect(layer)]):
        return cause
    found = misplacement(evidence)
    return found and marks.named(layer, found)


def _inherited(evidence: Evidence, causes: Mapping[int, Cause]) -> Cause | None:
    """The layer is right, given what the stream computed before it. The reference was given what memory held."""
    read = [tensor for node in evidence.part.nodes for tensor in node.inputs if tensor in causes]
    if not read:
        return None
    text = f"it is right for what the stream computed as {evidence.name(read[0])}, and so only reflects that difference"
    return Cause(causes[read[0]].faults, text)
