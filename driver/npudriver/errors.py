"""The exceptions that every refusal uses."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """Input or arguments that cannot be used. The message names the cause."""


class WrongNpuError(Error):
    """The file was compiled for another NPU than the one that was asked for."""


class Fault(Error):
    """The NPU stopped on a stream. `flag` is the STATUS field that reports it, `offset` the command's byte offset."""

    def __init__(self, cause: str, flag: str = "parse_error", offset: int | None = None, operation: str = "") -> None:
        super().__init__(cause, flag, offset, operation)
        self.cause, self.flag, self.offset, self.operation = cause, flag, offset, operation

    def __str__(self) -> str:
        if self.offset is None:
            return self.cause
        where = f"operation '{self.operation}' at" if self.operation else "at"
        return f"{where} stream offset {self.offset:#x}: {self.cause}"

    def at(self, offset: int) -> "Fault":
        """This fault, located at `offset` unless it already has a place."""
        return self if self.offset is not None else Fault(self.cause, self.flag, offset)


def choose(word: str, choices: Iterable[str], what: str) -> str:
    """The choice that `word` spells in any letter case, or an error that suggests the nearest."""
    by_spelling = {choice.lower(): choice for choice in choices}
    spelling = str(word).strip().lower()
    if spelling in by_spelling:
        return by_spelling[spelling]
    nearest = difflib.get_close_matches(spelling, by_spelling, n=1)
    hint = f" Did you mean '{by_spelling[nearest[0]]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(by_spelling.values())}" if len(by_spelling) <= 24 else ""
    raise Error(f"unknown {what} '{word}'.{hint}{listing}")
