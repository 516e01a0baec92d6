"""What every gate gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

ONE_PATH = "the model branches, and only one path through it was timed"


class Gate(NamedTuple):
    name: str  # the option that asked for it, as in 'max_cycles'
    passed: bool
    message: str
    figures: Mapping[str, Any]  # what the message says, for a program to read

    def to_dict(self) -> dict[str, Any]:
        return {"gate": self.name, "passed": self.passed, "message": self.message, **self.figures}
