"""The time of each type of operator, added up over its layers."""

import math
from collections import defaultdict
from typing import NamedTuple

from npusim.results.data import ResultData
from npusim.views.layer_times import LayerTime, layer_times


class OperatorTotal(NamedTuple):
    """A type that runs on both the NPU and the CPU has a total for each."""

    operator: str
    on_npu: bool
    layers: int
    macs: int
    seconds: float | None  # None if none of the layers has a law
    share: float | None  # of the latency


def operator_totals(result: ResultData) -> list[OperatorTotal]:
    """The costliest comes first, and the untimed last. With the host's time, they add up to the latency."""
    by_type: dict[tuple[str, bool], list[LayerTime]] = defaultdict(list)
    for each in layer_times(result):
        by_type[each.layer.operator, each.layer.timed].append(each)
    totals = [_total(operator, on_npu, members) for (operator, on_npu), members in by_type.items()]
    return sorted(totals, key=lambda total: (total.seconds is None, -(total.seconds or 0)))


def _total(operator: str, on_npu: bool, members: list[LayerTime]) -> OperatorTotal:
    known = [each for each in members if each.seconds is not None]
    return OperatorTotal(
        operator,
        on_npu,
        layers=len(members),
        macs=sum(each.layer.macs for each in members),
        seconds=math.fsum(each.seconds or 0 for each in known) if known else None,
        share=math.fsum(each.share or 0 for each in known) if known else None,
    )
