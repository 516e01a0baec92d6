"""Layers whose shapes leave part of the MAC array idle, because it works a whole microblock at a time."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from npudriver.npus import Npu
from npudriver.program import Program
from npusim.boards.parameters import parameters_of
from npusim.hw.schedule import rates
from npusim.ops.footprint import steps_of
from npusim.ops.traversal import slice_depth
from npusim.ops.types import Operation
from npusim.result import Result

_LEAST_WASTE = 0.15  # of a layer's work in the array
_LEAST_PADDING = 0.05  # of one dimension, for it to be named


class Padding(NamedTuple):
    layer: int  # indexes `Result.layers`
    waste: float  # the fraction of its work in the array that is padding
    cycles: int  # that fraction of the cycles for which the array holds up the run
    reasons: tuple[str, ...]


class _Dimension(NamedTuple):
    title: str
    size: int
    padded: int


def padded_layers(program: Program, result: Result) -> list[Padding]:
    """Those whose padding holds up the run most come first: it costs nothing while memory is what a layer waits for."""
    # Vela may give all streams one name, so an operation is known by its work too.
    operations: dict[tuple, Operation] = {
        (stream.name, step.offset, step.macs, step.ifm.shape, step.ofm.shape): step
        for stream in program.npu_nodes
        for step in steps_of(program, stream)
        if isinstance(step, Operation) and step.macs
    }
    found = []
    for number, layer in enumerate(result.layers):
        timed = (result.ops[index] for index in layer.ops)
        places = ((op.stream, op.offset, op.macs, op.input_shapes[0], op.output_shape) for op in timed if op.macs)
        if ops := [operations[place] for place in places]:
            waste = 1 - sum(op.macs for op in ops) / sum(op.macs / _fill(op, program.npu) for op in ops)
            if waste >= _LEAST_WASTE:
                cycles = round(waste * layer.causes.get("mac", 0))
                found.append(Padding(number, waste, cycles, tuple(_reasons(ops, program.npu))))
    return sorted(found, key=lambda padding: -padding.cycles)


def _dimensions(op: Operation, npu: Npu) -> list[_Dimension]:
    """Output channels come first."""
    (height, width, depth), (rows, columns, channels) = op.shape, op.microblock
    count = rates.microblocks(op.shape, rates.step_shape(op))
    found = [
        _Dimension("output channel", depth, count.in_depth * channels * op.cores),
        _Dimension("output pixel", height * width, count.in_plane * rows * columns),
    ]
    return (
        [*found, _Dimension("input channel", op.ifm.shape.depth, _padded_input(op, npu))]
        if op.kind == "conv"
        else found
    )


def _padded_input(op: Operation, npu: Npu) -> int:
    """The most input channels that take no longer than the operation's own."""
    depth, slice_channels, parameters = op.ifm.shape.depth, slice_depth(op, npu), parameters_of(npu)
    last = depth % slice_channels or slice_channels

    def cycles(channels: int) -> int:
        return rates.microblock_cycles(op, npu, parameters, op.kernel.taps, channels)

    return (
        depth - last + max(channels for channels in range(last, slice_channels + 1) if cycles(channels) == cycles(last))
    )


def _fill(op: Operation, npu: Npu) -> float:
    fill = 1.0
    for dimension in _dimensions(op, npu):
        fill *= dimension.size / dimension.padded
    return fill


def _reasons(ops: list[Operation], npu: Npu) -> Iterator[str]:
    """Those of the largest operation, with the slices of channels that Vela cut from it put back."""
    largest = max(ops, key=lambda op: op.macs)
    at = ops.index(largest)
    runs = (list(run) for _, run in groupby(enumerate(ops), lambda item: (item[1].ifm, item[1].kernel)))
    slices = next([op for _, op in run] for run in runs if run[-1][0] >= at)
    channels = [_dimensions(op, npu)[0] for op in slices]
    whole = channels[0]._replace(size=sum(c.size for c in channels), padded=sum(c.padded for c in channels))
    for title, size, padded in (whole, *_dimensions(largest, npu)[1:]):
        if 1 - size / padded >= _LEAST_PADDING:
            yield f"{size} {title}{' takes' if size == 1 else 's take'} as long as {padded}"
