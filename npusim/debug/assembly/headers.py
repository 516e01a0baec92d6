"""What a disassembly says above each operation's commands."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from npudriver.formats.assembly_text import OPERANDS
from npudriver.program import Label, NpuNode, Placement, Program
from npusim.ops.types import INTERNAL, Dma, DmaSide, FeatureMap, Operation, Span, Work

_LOOKBACK = 1024  # writes among which to look for an operand's name

Facts = dict[str, Any]


class Headers:
    """Takes a stream's operations in order. An operand with no name of its own has that of what last wrote there."""

    def __init__(self, program: Program, node: NpuNode, work: list[Work]) -> None:
        def placed(at: Placement) -> tuple[Span, str]:
            tensor = program.tensors[at.tensor]
            return Span(at.region, at.offset, tensor.nbytes), tensor.name

        self._inputs = [placed(at) for at in node.inputs]
        self._written: list[tuple[Span, str]] = []
        self._chained: dict[int, str] = {}
        self._outputs: dict[int, str] = {}  # by the offset of each operation that writes part of one
        for room, name in map(placed, node.outputs):
            self._outputs |= dict.fromkeys(_last_writers(work, room), name)

    def of(self, work: Work, label: Label) -> Facts:
        if isinstance(work, Dma):
            self._written.append((work.writes[0], self._name_at(work.reads[0]) or label.full_name))
            sides = {"source": _side(work.source, work), "target": _side(work.target, work)}
            return {"kind": "dma", "bytes": work.nbytes, "rows": work.rows, "planes": work.planes, **sides}
        maps = {}
        for role, operand in zip(OPERANDS, (work.ifm, work.ifm2, work.ofm), strict=True):
            if operand:
                found = self._outputs.get(work.offset, label.name) if role == "ofm" else self._name_of(operand)
                maps[role] = {"name": label.feature_maps.get(role, found), **_feature_map(operand)}
        self._written += [(span, maps["ofm"]["name"]) for span in work.writes]
        if work.ofm.storage == "chain":
            self._chained[work.ofm.region] = maps["ofm"]["name"]
        return _operation(work) | maps

    def _name_of(self, operand: FeatureMap) -> str:
        if operand.storage == "chain":
            return self._chained.get(operand.region, "")
        return self._name_at(Span(operand.region, operand.tiles[0].base, 1)) if operand.tiles else ""

    def _name_at(self, first: Span) -> str:
        for known in (islice(reversed(self._written), _LOOKBACK), self._inputs):
            for (region, start, length), name in known:
                if region == first.region and start <= first.start < start + length:
                    return name
        return ""


def _last_writers(work: list[Work], room: Span) -> Iterator[int]:
    """The arena is reused, so only the last writes to an output's place are the output."""
    missing = room.length
    for each in reversed(work):
        if missing > 0 and any(at.region == room.region and room.start <= at.start < room.end for at in each.writes):
            missing -= each.nbytes if isinstance(each, Dma) else each.ofm.shape.elements * each.ofm.dtype.itemsize
            yield each.offset


def _operation(op: Operation) -> Facts:
    y, x = op.kernel.y, op.kernel.x
    return {
        "kind": op.title,
        "kernel": (y.taps, x.taps),
        "stride": (y.stride, x.stride),
        "dilation": (y.dilation, x.dilation),
        "padding": {"top": y.pad_before, "left": x.pad_before, "bottom": y.pad_after, "right": x.pad_after},
        "block": tuple(op.block),
    }


def _feature_map(operand: FeatureMap) -> Facts:
    facts: Facts = {"shape": tuple(operand.shape), "type": operand.dtype.name, "zero_point": operand.zero_point}
    if not operand.in_memory:
        detail = {"scalar": {"value": operand.scalar}, "chain": {"buffer": operand.region}}
        return facts | {"layout": operand.storage} | detail.get(operand.storage, {})
    return facts | {
        "layout": "nhcwb16" if operand.bricked else "nhwc",
        "region": operand.region,
        "tiles": [{"size": (tile.height, tile.width), "address": tile.base} for tile in operand.tiles],
        "strides": {"y": operand.stride_y, "x": operand.stride_x, "brick": operand.stride_brick},
    }


def _side(side: DmaSide, transfer: Dma) -> Facts:
    facts: Facts = {"region": "internal" if side.region == INTERNAL else side.region, "address": side.start}
    if transfer.rows * transfer.planes > 1:
        facts |= {"row_stride": side.row_stride, "plane_stride": side.plane_stride}
    return facts | ({"indexed": True} if side.indexed else {})


def facts_text(facts: Facts, joint: str = "=", between: str = " ") -> str:
    return between.join(f"{k}{joint}{f'{v:#x}' if k == 'address' else _value_text(v)}" for k, v in facts.items())


def _value_text(value: Any) -> str:
    if isinstance(value, dict):
        return f"({facts_text(value, ':', ', ')})"
    if isinstance(value, tuple | list):
        return ("x" if isinstance(value, tuple) else "").join(map(_value_text, value))
    return str(value)
