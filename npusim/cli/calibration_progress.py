"""What `calibrate` is doing and how far it has come: in the log, and on a terminal's standard error."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from npusim.support.text import printable

_log = logging.getLogger(__name__)


class Stages:
    """It shows the stage, and under that how the search is getting on."""

    def __init__(self, show: Callable[[str], object]) -> None:
        self._show = show
        self._stage = ""
        self._trials = 0
        self._least_error = math.inf

    def stage(self, text: str) -> None:
        self._stage = printable(text)
        _log.info("%s", self._stage)
        self._renew()

    def trial(self, mean_error: float) -> None:
        _log.info("mean error %.2f%%", 100 * mean_error)
        self._trials += 1
        self._least_error = min(self._least_error, mean_error)
        self._renew()

    def _renew(self) -> None:
        search = f"\nTrial {self._trials:,}; the least mean error so far is {self._least_error:.1%}"
        self._show(self._stage + search * bool(self._trials))


@contextmanager
def stages(first: str) -> Iterator[Stages]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    console = Console(stderr=True)
    # The text wraps, since a file's name can be long and the count comes after it.
    text = TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold"))
    display = Progress(SpinnerColumn(), TimeElapsedColumn(), text, console=console, transient=True)
    task = display.add_task("")
    shown = Stages(lambda description: display.update(task, description=description))
    shown.stage(first)
    if console.is_terminal and not _log.isEnabledFor(logging.INFO):
        with display:
            yield shown
    else:
        yield shown
