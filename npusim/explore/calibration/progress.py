"""Tells whoever waits for a fit how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """A fit has a known number of steps, and some of them go through a list."""

    def __init__(
        self, steps: int, on_trial: Callable[[float], object] | None, on_stage: Callable[[str], object] | None
    ) -> None:
        self._steps, self._on_trial, self._on_stage = steps, on_trial, on_stage
        self._step = 0

    def next_step(self, doing: str) -> None:
        self._step += 1
        self._say(doing)

    def through(self, items: Sequence[Item], doing: Callable[[Item], str]) -> Iterator[Item]:
        """Yields the items, as a part of the present step."""
        for number, item in enumerate(items, 1):
            self._say(f"{doing(item)} ({number} of {len(items)})")
            yield item

    def tried(self, mean_error: float) -> None:
        if self._on_trial:
            self._on_trial(mean_error)

    def _say(self, doing: str) -> None:
        if self._on_stage:
            self._on_stage(f"Step {self._step} of {self._steps}: {doing}")
