"""Where the marks of the small curve of time against memory lie."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from npusim.support.text import rounded_time
from npusim.views.plots.parts import with_micro_sign

_WIDTH, _HEIGHT = 400, 190  # so that its text can be read on a phone
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 368, 12, 164
_KIB = 1024


class Dot(NamedTuple):
    x: float
    y: float


class Tick(NamedTuple):
    at: float
    label: str


class Drawing(NamedTuple):
    dots: list[Dot]
    sizes: list[Tick]
    times: list[Tick]
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT
    right: int = _RIGHT


def curve_drawing(sizes: Sequence[int], seconds: Sequence[float]) -> Drawing:
    """Both axes start at zero, so that a flat curve looks flat."""
    kib_ticks, time_ticks = (_ticks(most) for most in (max(*sizes, 1) / _KIB, max(seconds)))

    def x_of(kib: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * kib / kib_ticks[-1], 1)

    def y_of(time: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * time / time_ticks[-1], 1)

    return Drawing(
        dots=[Dot(x_of(size / _KIB), y_of(time)) for size, time in zip(sizes, seconds, strict=True)],
        sizes=[Tick(x_of(kib), f"{kib:,g} KiB" if kib else "0") for kib in kib_ticks],
        times=[Tick(y_of(time), with_micro_sign(rounded_time(time)) if time else "0") for time in time_ticks],
    )


def _ticks(most: float) -> list[float]:
    return [float(tick) for tick in MaxNLocator(4, steps=[1, 2, 4, 5, 10]).tick_values(0, most)]
