"""What moves on a terminal while a command works. It goes to standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from npusim.support.text import printable

Item = TypeVar("Item")

_TURNS_A_SECOND = 12.5


def is_terminal() -> bool:
    return Console(stderr=True).is_terminal


@contextmanager
def bar(items: Iterable[Item], activity: str) -> Iterator[Iterable[Item]]:
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as shown:
        yield _Counted(shown.track(items, description=activity), length_hint(items))


class _Counted(Iterable[Item]):
    """A data set runs on several cores only if it has a length."""

    def __init__(self, items: Iterable[Item], count: int) -> None:
        self._items, self._count = items, count

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return self._count


@contextmanager
def spinner(activity: str, turns_itself: bool) -> Iterator[Callable[[str], None]]:
    """What it yields takes each further activity. To turn between those takes a thread."""
    shown = Spinner("dots", Text(printable(activity)), style="status.spinner")
    console = Console(stderr=True)
    with Live(
        shown, console=console, auto_refresh=turns_itself, refresh_per_second=_TURNS_A_SECOND, transient=True
    ) as live:

        def show(text: str) -> None:
            shown.update(text=Text(printable(text)))
            live.refresh()

        yield show
