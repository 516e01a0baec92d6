"""What the page's first screen says: how long a run takes, and whether the model fits."""

from typing import NamedTuple

from npusim.boards.placement import ROLE_WORDS
from npusim.results.data import ResultData
from npusim.support.text import range_text, rounded_time, size_text
from npusim.views.latency_text import basis_text, parts_text
from npusim.views.memories import bytes_elsewhere, bytes_in_sram
from npusim.views.plots.parts import with_micro_sign


class Verdict(NamedTuple):
    """What one of the run's gates found, as a plain sentence."""

    text: str
    passed: bool


class Figure(NamedTuple):
    value: str
    label: str


class Speed(NamedTuple):
    figures: list[Figure]
    parts: str  # the latency of the NPU, the CPU and the host; empty if the NPU takes it all
    basis: str  # of the range


class Filling(NamedTuple):
    """One of a board's memories, with what the model puts there."""

    memory: str
    used: int
    size: int
    contents: dict[str, str]  # the size of each part, by its term

    @property
    def share(self) -> float:
        return self.used / self.size


class Fit(NamedTuple):
    fillings: list[Filling]  # there are none without a board
    in_sram: int
    elsewhere: int


def speed_of(result: ResultData) -> Speed:
    has_rate = result.latency and not result._stretches  # a firmware's time is that of all its inferences
    figures = [_latency(result), _rate(result)] if has_rate else [_latency(result)]
    return Speed(figures, with_micro_sign(parts_text(result)), basis_text(result))


def fit_of(result: ResultData) -> Fit:
    fillings = []
    for memory in result.system.board.memories if result.system.board else ():
        sizes: dict[str, int] = {}
        for placed in result.placement:
            if placed.memory == memory.name and placed.size:
                word = ROLE_WORDS[placed.role]
                sizes[word] = sizes.get(word, 0) + placed.size  # a firmware may hold several models
        if sizes:
            contents = {word: size_text(size) for word, size in sizes.items()}
            fillings.append(Filling(memory.name, sum(sizes.values()), memory.size, contents))
    return Fit(fillings, bytes_in_sram(result), bytes_elsewhere(result))


def _latency(result: ResultData) -> Figure:
    latency = with_micro_sign(rounded_time(result.latency))
    subject = "on the NPU in all" if result._stretches else "latency"
    label = f"{subject}, {with_micro_sign(range_text(*result.latency_range))}"
    return Figure(f"at least {latency}", f"{label}, plus the untimed") if result.untimed else Figure(latency, label)


def _rate(result: ResultData) -> Figure:
    rate = _rate_text(result.latency)
    if result.untimed:
        return Figure(f"at most {rate}", "inferences a second")
    shortest, longest = result.latency_range
    return Figure(rate, f"inferences a second, {_rate_text(longest)} to {_rate_text(shortest)}")


def _rate_text(seconds: float) -> str:
    """To three digits, like the time that it comes from."""
    rate = float(f"{1 / seconds:.3g}")
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:#.3g}"
