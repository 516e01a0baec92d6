"""What every command prints in the same way, and the exit statuses."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from npudriver import Error, files
from npusim.support.text import printable

FINDING, UNUSABLE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
TRACES = Path("traces")

Item = TypeVar("Item")

_log = logging.getLogger(__name__)


def complain(message: str, *listed: str) -> None:
    click.echo("\n  ".join(map(printable, (f"npusim: {message}", *listed))), err=True)


def finding(*messages: str) -> NoReturn:
    for message in messages:
        complain(message)
    raise click.exceptions.Exit(FINDING)


def usual_trace_file(file: str) -> str:
    """Where --trace writes that file's trace."""
    return str(TRACES / f"{Path(os.path.abspath(file)).stem}.json")


def refuse_overwriting(read: Iterable[files.PathLike], targets: Sequence[str]) -> None:
    """Before a run that reads some files and is to write others."""
    sources = set(map(os.path.realpath, read))
    if len(set(map(os.path.realpath, targets))) < len(targets):
        raise Error("two options name the same file to write; give each its own")
    for path in targets:
        if os.path.realpath(path) in sources:
            raise Error(f"{path} is one of the files that this run reads; write to another")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value))


def print_fact(heading: str, text: str, *, aside: bool = False) -> None:
    """A line in the layout of the summary, left whole so that a path can be copied. An aside goes to stderr."""
    click.echo(f"{heading:<10}{printable(text)}", err=aside)


@contextmanager
def progress(items: Iterable[Item], activity: str) -> Iterator[Iterable[Item]]:
    """Yields the items, and on a terminal shows a bar that follows them. They must have a length."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
            yield bar.track(items, description=activity)
    else:
        yield items


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Logs the activity, and on a terminal shows it beside a spinner."""
    with working_in_steps(activity):
        yield


@contextmanager
def working_in_steps(activity: str) -> Iterator[Callable[[str], None]]:
    """As `working`. What it yields takes each further activity."""
    from rich.console import Console
    from rich.text import Text

    def log(text: str) -> None:
        _log.info("%s", printable(text))

    log(activity)
    console = Console(stderr=True)
    if console.is_terminal and not _log.isEnabledFor(logging.INFO):
        with console.status(Text(printable(activity))) as status:
            yield lambda text: status.update(Text(printable(text)))
    else:
        yield log
