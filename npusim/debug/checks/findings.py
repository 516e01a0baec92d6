"""What `check` reports."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "missing_dma_wait",
    "missing_kernel_wait",
    "blockdep_too_large",
    "unwritten_read",
    "outside_region",
    "write_to_constants",
    "read_only_port",
    "misaligned",
    "block_overflow",
    "table_overwritten",
    "output_not_written",
    "missing_stop",
    "wrong_npu",
    "bad_command",
]


class Problem(NamedTuple):
    """What a rule finds. It knows operations by their offsets alone, and `{other}` in `cause` stands for one."""

    kind: Kind
    offset: int | None
    cause: str
    remedy: str
    other: int | None = None


@dataclass(frozen=True)
class Finding:
    """One thing in a stream that would hang or corrupt real hardware."""

    kind: Kind
    """A short name, such as 'missing_dma_wait'."""
    message: str
    """What is wrong."""
    remedy: str
    """How to put it right."""
    stream: str = ""
    """The name of the stream. If several have that name, they are numbered from 0."""
    operation: str = ""
    """The name of the operation or transfer."""
    offset: int | None = None
    """The byte offset of its command from the start of the stream, as in the disassembly."""
    other_operation: str = ""
    """For a hazard between two parties, the name of the earlier one."""
    other_offset: int | None = None
    """The byte offset of that one's command."""

    @property
    def place(self) -> str:
        parts = (
            self.operation and f"'{self.operation}'",
            self.offset is not None and f"at {self.offset:#x}",
            self.stream and f"in stream '{self.stream}'",
        )
        return " ".join(part for part in parts if part)

    def __str__(self) -> str:
        return f"{self.kind} {self.place}".rstrip() + f": {self.message}. Remedy: {self.remedy}."


@dataclass(frozen=True)
class CheckReport:
    """What `check` found."""

    npu: str
    streams: int
    operations: int  # DMA transfers included
    findings: tuple[Finding, ...]
    """Every `Finding`."""
    assumptions: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """True if there is no finding."""
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        """Returns the report as `npusim check --json` prints it."""
        return {"version": 1, "ok": self.ok, **asdict(self)}
