"""What `verify` finds."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT_VERSION = 1
SEVERITY = ("equal", "close", "undecided", "differs")


@dataclass(frozen=True)
class Comparison:
    """One tensor, in the first sample that gave it its worst verdict. Distances are in steps of the stored type."""

    layer: str
    operator: str
    source_index: int
    slot: int
    interpreter: str
    verdict: str  # "equal", "close" (within `allowed`), "differs", or "undecided" where no bound is known
    sample: int
    size: int
    differing: int  # elements past what is allowed; for "close", those that are not equal
    largest: float
    allowed: float
    element: tuple[int, ...] | None = None  # the first of them
    simulated: float | None = None
    expected: float | None = None
    cause: str = ""  # what is wrong in the stream; empty unless that was established
    faults: tuple[str, ...] = ()  # the names that docs/reference/vela-faults.md has for it


@dataclass(frozen=True)
class Verification:
    npu: str
    samples: int
    interpreters: tuple[str, ...]
    tensors: tuple[Comparison, ...]  # in the source model's order
    fused: tuple[str, ...]  # layers whose output does not survive compilation
    unchecked: dict[str, str]  # layers that no interpreter here runs, with the reason
    assumptions: tuple[str, ...]

    @property
    def first_difference(self) -> Comparison | None:
        return next((tensor for tensor in self.tensors if tensor.verdict == "differs"), None)

    @property
    def passed(self) -> bool:
        return self.first_difference is None

    def to_dict(self) -> dict[str, Any]:
        first = self.first_difference and asdict(self.first_difference)
        return {"version": FORMAT_VERSION, "passed": self.passed, "first_difference": first, **asdict(self)}
