"""A change that is to be tried, and what came of it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from npusim.boards.system import System
from npusim.explore.sweeps.measure import Figures

if TYPE_CHECKING:
    from npusim.compiler.editing.draft import Draft

Kind = Literal["system", "compilation", "hypothetical", "model"]
# Two changes with one topic exclude each other, as two places for the weights do.
Topic = Literal["cut", "integer_input", "channels", "input_size", "arena_size", "weights", "arena", "mode", "hardware"]
# Where a change stands when the first thing to do is chosen. A "probe" only shows what something costs.
Standing = Literal["foremost", "usual", "probe"]

CUTS: tuple[Topic, ...] = ("cut", "integer_input")
SHAPES: tuple[Topic, ...] = ("channels", "input_size")
PLACES: tuple[Topic, ...] = ("weights", "arena", "mode")

LEAST_SAVING = 0.01  # of the latency, for a change to be worth a user's while


class Trial(NamedTuple):
    change: str  # what to do, as a sentence without its full stop
    topic: Topic
    kind: Kind
    options: tuple[str, ...] = ()  # the words that make the change on a command line
    config: Mapping[str, Any] = {}  # the same, for `Config.adding`
    draft: "Draft | None" = None  # the changed model, where no option makes the change
    price: str = ""  # what it costs that no figure shows
    layers: tuple[str, ...] = ()  # the names of those whose channels change
    adds_channels: bool = False
    standing: Standing = "usual"

    @property
    def needs_retraining(self) -> bool:
        return self.topic in SHAPES


class NotTried(NamedTuple):
    change: str
    why: str


class Measured(NamedTuple):
    """All that the advice keeps of a run."""

    figures: Figures  # as in a row of a sweep
    planned_bytes: int  # of the memory that Vela plans with: the arena, or the cache if there is one
    shortfall: int  # the bytes that the board's memories lack
    layers_on_cpu: int
    system: System

    @property
    def latency(self) -> float:
        return self.figures["latency"]


class Outcome(NamedTuple):
    trial: Trial
    measured: Measured
    saving: float  # a fraction of the latency, and negative if the change is for the worse
    note: str  # what else changes with it

    @property
    def figures(self) -> Figures:
        return self.measured.figures

    @property
    def planned_bytes(self) -> int:
        return self.measured.planned_bytes

    @property
    def shortfall(self) -> int:
        return self.measured.shortfall

    @property
    def latency(self) -> float:
        return self.measured.latency
