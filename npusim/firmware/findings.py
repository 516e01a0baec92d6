"""What went wrong in a firmware's run, and how that run ended."""

from collections.abc import Callable
from typing import NamedTuple

FINE, FINDING, UNMODELLED = 0, 1, 2  # exit statuses


class Ending(NamedTuple):
    status: int
    cause: str = ""  # empty if the firmware itself ended the run, or printed what was expected
    is_cut_short: bool = False  # the firmware would have gone on


def exit_with(code: int) -> Ending:
    """A process has only eight bits for its status, and no failure may turn into a 0."""
    return Ending(code % 256 or int(code != 0))


class Findings:
    """Says each thing once, when it happens. Firmware often exits with 0 after a failure, so they decide the status."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self.said: dict[str, None] = {}  # in order
        self._status = FINE
        self._failed: set[str] = set()  # the models whose latest inference failed; "" stands for any

    @property
    def status(self) -> int:
        return self._status or (FINDING if self._failed else FINE)

    def note(self, sentence: str) -> None:
        """It does not change the status."""
        if sentence not in self.said:
            self.said[sentence] = None
            self._say(sentence)

    def failure(self, sentence: str, model: str = "") -> None:
        """An inference failed, and the firmware could see that. It counts until a success of that model, if any."""
        self.note(sentence)
        self._failed.add(model)

    def success(self, model: str) -> None:
        self._failed -= {model, ""}

    def damage(self, sentence: str) -> None:
        """Nothing tells the firmware of it, so nothing mends it."""
        self.note(sentence)
        self._status = max(self._status, FINDING)

    def unmodelled(self, sentence: str) -> None:
        self.note(sentence)
        self._status = UNMODELLED
