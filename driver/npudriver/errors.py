"""The exceptions that every refusal uses."""

from collections.abc import Iterable
from typing import Any


class Error(Exception):
    """Raised for any input or argument that cannot be used. The message names the cause."""


class WrongNpuError(Error):
    """The file was compiled for another NPU than the one that was asked for."""


class LimitError(Error):
    """Something is larger than npusim handles."""


class Fault(Error):
    """The `Error` that is raised when the NPU stops on a fault in a stream.

    Its arguments are also its attributes. `cause` says what went wrong, and `flag` names the field of the STATUS
    register that reports it. `offset` is the command's byte offset in the stream, and `operation` is its name.
    """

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


class DamagedStreamError(Fault):
    """A file starts as a command stream and is not a whole one. It cannot run, but `program` can be looked into."""

    program: Any  # a `Program`, whose module depends on this one


class ChoiceError(Error):
    """A file holds several models, and nothing says which is meant. `lines` is the message, a model a line."""

    def __init__(self, *lines: str) -> None:
        super().__init__(*lines)
        self.lines = lines

    def __str__(self) -> str:
        return f"{self.lines[0]} {'; '.join(self.lines[1:])}"


class Flaw(ValueError):
    """What is wrong with a stored record, in words for a user. Its reader catches it, and says which file it is in."""


def flaw_text(error: Exception) -> str:
    """For whatever was raised in taking a record apart. Python's own words would be about its objects."""
    if isinstance(error, Flaw):
        return str(error)
    return f"it lacks {error}" if isinstance(error, KeyError) else "one of its values has the wrong type or size"


def choose(word: str, choices: Iterable[str], what: str, unlisted: Iterable[str] = ()) -> str:
    """The choice that `word` spells in any letter case, or an error that suggests the nearest.

    The `unlisted` ones are taken too, but the error never names them.
    """
    by_spelling = {choice.lower(): choice for choice in choices}
    spelling = str(word).strip().lower()
    if spelling in by_spelling:
        return by_spelling[spelling]
    for choice in unlisted:
        if choice.lower() == spelling:
            return choice
    import difflib

    nearest = difflib.get_close_matches(spelling, by_spelling, n=1)
    hint = f" Did you mean '{by_spelling[nearest[0]]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(by_spelling.values())}" if len(by_spelling) <= 24 else ""
    raise Error(f"unknown {what} '{word}'.{hint}{listing}")
