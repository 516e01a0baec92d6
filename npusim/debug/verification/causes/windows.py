"""Suspicions about which part of its operands an operation takes to each result."""

from collections.abc import Iterator
from dataclasses import replace

from ai_edge_litert import schema_py_generated as schema

from npusim.debug.verification.causes.faults import VelaFault
from npusim.debug.verification.causes.layer import Layer
from npusim.debug.verification.causes.operators import Operator, as_feature_map
from npusim.debug.verification.causes.suspicion import Suspicion
from npusim.ops.types import FeatureMap, Operation, Shape, Tile, Window
from npusim.support.arithmetic import ceil_div

_BINARY = ("ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM", "SQUARED_DIFFERENCE", "PRELU")


def false_broadcast(layer: Layer) -> Iterator[Suspicion]:
    """The second operand of a command is repeated along an axis on which neither of the source's operands is."""
    for operator in layer.operators_of(*_BINARY):
        least = Shape(*map(min, *map(as_feature_map, operator.operands)))
        edits, findings = {}, []
        for command in layer.commands_of(operator):
            op = command.work
            if op.kind == "elementwise" and op.ifm2 and op.ifm2.in_memory:
                right = Shape(*(op.shape[axis] if least[axis] > 1 else op.ifm2.shape[axis] for axis in range(3)))
                if right != op.ifm2.shape:
                    edits[command] = {"ifm2": _resized(op.ifm2, right)}
                    text = f"the {command} broadcasts {op.ifm2.shape} values, where the {operator} has {right}"
                    findings.append(text)
        if edits:
            yield Suspicion(VelaFault.FALSE_BROADCAST, findings[0], edits)


def half_pixel_centres(layer: Layer) -> Iterator[Suspicion]:
    for operator in layer.operators_of("RESIZE_NEAREST_NEIGHBOR"):
        if operator.options.halfPixelCenters or operator.options.alignCorners:
            continue
        edits = {}
        for command in layer.commands_of(operator):
            axes = command.work.resize or ()
            if axes and all(2 * axis.offset == axis.denominator - axis.numerator for axis in axes):
                edits[command] = {"resize": tuple(axis._replace(offset=-axis.numerator // 2) for axis in axes)}
        if edits:
            text = f"the {next(iter(edits))} samples at half-pixel centres, which the {operator} does not ask for"
            yield Suspicion(VelaFault.HALF_PIXEL_CENTRES, f"{text}; set half_pixel_centers", edits)


def transpose_conv_padding(layer: Layer) -> Iterator[Suspicion]:
    """The NPU computes a transpose convolution as a padded convolution over its input, spread out with zeros."""
    for operator in layer.operators_of("TRANSPOSE_CONV"):
        edits, findings = {}, []
        for command in layer.commands_of(operator):
            op = command.work
            if op.kind == "conv" and (right := _rightly_padded(op, operator)) and _leading(right) != _leading(op):
                edits[command] = {"kernel": right.kernel, "ifm": right.ifm}
                findings.append(
                    f"the {command} pads {_leading(op)} rows and columns before its input, "
                    f"where the {operator} needs {_leading(right)}"
                )
        if edits:
            yield Suspicion(VelaFault.TRANSPOSE_CONV_PADDING, findings[0], edits)


def _leading(op: Operation) -> str:
    return f"{op.kernel.y.pad_before} and {op.kernel.x.pad_before}"


def _rightly_padded(op: Operation, operator: Operator) -> Operation | None:
    """None unless the operation has the operator's whole kernel and whole width. A stripe keeps its rows."""
    _, weights, given = operator.operands[:3]
    strides = (operator.options.strideH, operator.options.strideW)
    if (op.kernel.y.taps, op.kernel.x.taps) != weights.shape[1:3] or op.shape.width != operator.result.shape[2]:
        return None
    if set(strides) != {op.kernel.upscale_factor} or not op.ifm.tiles:
        return None
    windows: list[Window] = []
    for axis, window in enumerate((op.kernel.y, op.kernel.x)):
        size, outputs, stride = given.shape[1 + axis], operator.result.shape[1 + axis], strides[axis]
        if op.shape[axis] == outputs:
            uncropped = (size - 1) * stride + window.taps
            cropped = max(uncropped - outputs, 0) // 2 if operator.options.padding == schema.Padding.SAME else 0
            before = window.taps - 1 - cropped
            after = max(window.padded_input(outputs) - before - size * stride, 0)
            window = window._replace(pad_before=before, pad_after=after)
        windows.append(window)
    kernel = replace(op.kernel, y=windows[0], x=windows[1])
    height, width = (
        ceil_div(window.padded_input(outputs) - window.pad_before - window.pad_after, kernel.upscale_factor)
        for window, outputs in zip(windows, op.shape, strict=False)
    )
    return replace(op, kernel=kernel, ifm=_resized(op.ifm, Shape(height, width, op.ifm.shape.depth)))


def _resized(operand: FeatureMap, shape: Shape) -> FeatureMap:
    return replace(operand, shape=shape, tiles=(Tile(operand.tiles[0].base, 0, 0, shape.height, shape.width),))
