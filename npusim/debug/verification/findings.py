"""What `verify` finds."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT_VERSION = 1
CASES = "the bundled test case"  # in place of an interpreter
SEVERITY = ("equal", "close", "undecided", "differs")


@dataclass(frozen=True)
class Comparison:
    """How one tensor compared, in the first sample that gave it its worst verdict."""

    layer: str
    """The name of the layer that makes the tensor."""
    operator: str
    source_index: int
    slot: int
    interpreter: str
    verdict: str
    """'equal', 'close' (within `allowed`), 'differs', or 'undecided' where no bound is known."""
    sample: int
    size: int
    differing: int
    """How many elements are off by more than `allowed`. For 'close', how many are not equal."""
    largest: float
    """The largest difference, in stored values."""
    allowed: float
    """The largest difference that is accepted."""
    element: tuple[int, ...] | None = None
    """The index of the first of the differing elements."""
    simulated: float | None = None
    """The simulator's value of that element."""
    expected: float | None = None
    """The reference's value of that element."""
    cause: str = ""
    """What is wrong in the stream. It is empty unless that was established."""
    faults: tuple[str, ...] = ()
    """The names of the faults of Vela's that match the cause."""


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    npu: str
    samples: int
    interpreters: tuple[str, ...]
    tensors: tuple[Comparison, ...]
    """A `Comparison` for each tensor, in the source model's order."""
    fused: tuple[str, ...]  # layers whose output does not survive compilation
    unchecked: dict[str, str]  # layers that no interpreter here runs, with the reason
    assumptions: tuple[str, ...]
    cases: int = 0  # that a bundled ExecuTorch program holds, and that were run
    downstream: tuple[str, ...] = ()  # layers of a delegate that differ, but come after one that is wrong

    @property
    def first_difference(self) -> Comparison | None:
        """The first `Comparison` whose verdict is 'differs', or None."""
        return next((tensor for tensor in self.tensors if tensor.verdict == "differs"), None)

    @property
    def passed(self) -> bool:
        """True if no tensor differs."""
        return self.first_difference is None

    def to_dict(self) -> dict[str, Any]:
        """Returns the findings in the form that `npusim verify --json` prints."""
        first = self.first_difference and asdict(self.first_difference)
        return {"version": FORMAT_VERSION, "passed": self.passed, "first_difference": first, **asdict(self)}
