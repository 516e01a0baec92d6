"""The rows of the page's table of layers."""

from typing import NamedTuple

from npusim.results.data import ResultData
from npusim.results.records import Layer
from npusim.views.layer_times import LayerTime, costliest_first, layer_times
from npusim.views.page.colouring import ON_CPU, Key, bound_key


class Row(NamedTuple):
    number: int  # indexes `Result.layers`
    layer: Layer
    seconds: float | None  # None if it is untimed
    share: float | None  # of the latency
    mac_use: float | None  # None if other work hides its multiplications
    bound: Key


def layer_rows(result: ResultData) -> list[Row]:
    """The costliest come first."""
    return [_row(result, timed) for timed in costliest_first(layer_times(result))]


def _row(result: ResultData, timed: LayerTime) -> Row:
    layer = timed.layer
    bound = bound_key(result, layer) if layer.timed else ON_CPU[timed.kernel]
    return Row(timed.number, layer, timed.seconds, timed.share, _mac_use(result, layer), bound)


def _mac_use(result: ResultData, layer: Layer) -> float | None:
    possible = layer.cycles * result._array_macs
    if layer.macs > possible:
        return None
    return layer.macs / possible if layer.macs else 0
