"""What every command prints in the same way, and the exit statuses."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from npudriver import Error, files
from npusim.support.text import printable

FINDING, UNUSABLE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
TRACES = Path("traces")
_TERMINAL_SWITCHES = ("FORCE_COLOR", "TTY_COMPATIBLE")  # with which Rich takes any file for a terminal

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
    if _on_a_terminal():
        from npusim.cli.terminal import bar

        with bar(items, activity) as tracked:
            yield tracked
    else:
        yield items


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Logs the activity, and on a terminal shows it beside a spinner."""
    with _showing(activity, turns_itself=True):
        yield


def working_in_steps(activity: str) -> AbstractContextManager[Callable[[str], None]]:
    """As `working`. What it yields takes each further activity. It starts no thread, so the work may fork."""
    return _showing(activity, turns_itself=False)


@contextmanager
def _showing(activity: str, turns_itself: bool) -> Iterator[Callable[[str], None]]:
    def log(text: str) -> None:
        _log.info("%s", printable(text))

    log(activity)
    if _on_a_terminal() and not _log.isEnabledFor(logging.INFO):
        from npusim.cli.terminal import spinner

        with spinner(activity, turns_itself) as show:
            yield show
    else:
        yield log


def _on_a_terminal() -> bool:
    """Rich has the last word, but is slow to import, so it is asked only if it could say yes."""
    could_be = (sys.stderr and sys.stderr.isatty()) or any(name in os.environ for name in _TERMINAL_SWITCHES)
    if not could_be:
        return False
    from npusim.cli.terminal import is_terminal

    return is_terminal()
