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
    """Offsets count bytes from the start of the stream. The other operation is the earlier party to a hazard."""

    kind: Kind
    message: str
    remedy: str
    stream: str = ""
    operation: str = ""
    offset: int | None = None
    other_operation: str = ""
    other_offset: int | None = None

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
    npu: str
    streams: int
    operations: int  # DMA transfers included
    findings: tuple[Finding, ...]
    assumptions: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        return {"version": 1, "ok": self.ok, **asdict(self)}
