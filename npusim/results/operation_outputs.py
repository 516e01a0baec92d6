"""Each operation as it is executed: for a callback, and for the debug log."""

from typing import NamedTuple

import numpy as np

from npudriver.program import Label, NpuNode, Program
from npusim.ops.footprint import steps_of
from npusim.ops.naming import label_steps
from npusim.ops.types import INTERNAL, Dma, FeatureMap, Operation, Span, Work
from npusim.results.records import DMA


class Executed(NamedTuple):
    """An operation or a transfer that has just executed, as the callback `on_operation` receives it."""

    name: str
    """Its name, as in `Op`."""
    kind: str
    """Its kind, as in `Op`."""
    stream: str
    """The name of its command stream."""
    offset: int
    """The byte offset of its command in that stream."""
    output: np.ndarray | None
    """The stripe or slice that it wrote, as height x width x depth. None for a transfer, or if it only accumulates."""


def labels_of(program: Program) -> dict[NpuNode, dict[int, Label]]:
    """A label for all the work of each stream, by offset."""
    labels, numbered = {}, 0
    for stream in program.npu_nodes:
        steps = steps_of(program, stream)
        labels[stream] = label_steps(steps, stream.labels, numbered)
        numbered += sum(isinstance(step, Operation) for step in steps)
    return labels


def executed(name: str, stream: NpuNode, work: Work, output: np.ndarray | None) -> Executed:
    kind = DMA if isinstance(work, Dma) else work.kind
    return Executed(name, kind, stream.name, work.offset, None if output is None else output.copy())


def log_line(name: str, work: Work) -> str:
    """The unit, the name, the tensors and the parameters."""
    if isinstance(work, Dma):
        return f"dma {name!r}: {work.nbytes} bytes from {_place(work.reads[0])} to {_place(work.writes[0])}"
    operands = {"ifm": work.ifm, "ifm2": work.ifm2, "ofm": work.ofm}
    parts = [work.title, *(f"{role}={_feature_map(found)}" for role, found in operands.items() if found)]
    is_elementwise = work.kind == "elementwise"
    if not is_elementwise:
        y, x = work.kernel.y, work.kernel.x
        parts.append(f"kernel={y.taps}x{x.taps} stride={y.stride}x{x.stride} dilation={y.dilation}x{x.dilation}")
        parts.append(f"padding={y.pad_before},{x.pad_before},{y.pad_after},{x.pad_after}")
    parts.append(f"block={work.block}")
    parts.append(f"scale={work.scale.multiplier}>>{work.scale.shift}" if work.global_scale else "scale=per-channel")
    if work.clamp:
        parts.append(f"clamp={work.clamp[0]}..{work.clamp[1]}")
    if work.table:
        parts.append(f"table={work.table.function}")
    return f"{'output' if is_elementwise else 'mac'} {name!r}: {' '.join(parts)}"


def _place(span: Span) -> str:
    return f"{'internal' if span.region == INTERNAL else f'region{span.region}'}+{span.start:#x}"


def _feature_map(found: FeatureMap) -> str:
    where = _place(found.extents[0]) if found.in_memory else found.storage
    return f"({found.shape} {found.dtype} zero_point={found.zero_point} {where})"
