"""Where points run: in this process, or in a process for each core."""

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from npudriver import limits
from npusim.boards.system import System
from npusim.explore.sweeps.measure import Build, Figures, forget, measure

if TYPE_CHECKING:
    from pebble import ProcessPool

DIED = "the worker died each time that it ran this point; it may have run out of memory"
HUNG = f"the worker was stopped each time that it ran this point, after {limits.POINT_SECONDS:,} seconds"
_ATTEMPTS = 3
_POLL_SECONDS = 1  # a pool that breaks as it is handed a task never answers, so it has to be asked
# A fresh interpreter costs as much as fifty points. Only on Linux do the system's libraries survive a fork.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Task(NamedTuple):
    id: str
    build: Build | str  # or why there is none
    system: System


Outcomes = Generator[tuple[str, Figures | str], None, None]


def in_this_process(tasks: Iterable[Task]) -> Outcomes:
    try:
        for task in tasks:
            yield task.id, task.build if isinstance(task.build, str) else measure(task.build, task.system)
    finally:
        forget()


def in_processes(tasks: Iterable[Task], count: int, settle: Callable[[], object]) -> Outcomes:
    """`settle` waits until the caller's threads are idle, as they must be for a fork."""
    workers: list[_Worker] = []
    try:
        while len(workers) < count:
            workers.append(_Worker(settle))
        for task in tasks:
            if isinstance(task.build, str):
                yield task.id, task.build
                continue
            next(worker for worker in workers if worker.task is None).begin(task)
            while all(worker.task for worker in workers):
                yield from _finish_some(workers)
        while busy := [worker for worker in workers if worker.task]:
            yield from _finish_some(busy)
    finally:
        for worker in workers:
            worker.pool.stop()
        for worker in workers:
            worker.pool.join()


def _finish_some(busy: Sequence["_Worker"]) -> Outcomes:
    wait([worker.answer for worker in busy], _POLL_SECONDS, FIRST_COMPLETED)
    for worker in busy:
        yield from worker.finished()


class _Worker:
    """A pool of one process.

    The processes of a larger pool share a lock, and one that is killed while it holds that lock stalls the others.
    """

    def __init__(self, settle: Callable[[], object]) -> None:
        self.task: Task | None = None
        self.answer: Future[Figures | str] = Future()
        self._settle = settle
        self._attempt = 0
        self._sent_build: Build | str | None = None
        self.pool = _started_pool()

    def begin(self, task: Task, attempt: int = 1) -> None:
        self.task = task
        self._attempt = attempt
        new_build = None if task.build is self._sent_build else task.build
        self._sent_build = task.build
        try:
            self.answer = self.pool.schedule(_measure, (new_build, task.system), timeout=limits.POINT_SECONDS)
        except RuntimeError:  # the process died while it was idle, which `finished` will find
            self.answer = Future()

    def finished(self) -> Outcomes:
        """The task's outcome, if it has one yet. A task whose process is lost begins again in a new one."""
        task = self.task
        if task is None or (self.pool.active and not self.answer.done()):
            return
        if self.answer.done() and self.answer.exception() is None:
            self.task = None
            yield task.id, self.answer.result()
            return
        is_hung = self.answer.done() and isinstance(self.answer.exception(), TimeoutError)
        self.pool.stop()
        self.pool.join()
        self._settle()
        self._sent_build = None
        self.pool = _started_pool()
        if self._attempt < _ATTEMPTS:
            self.begin(task, self._attempt + 1)
            return
        self.task = None
        yield task.id, HUNG if is_hung else DIED


def _started_pool() -> "ProcessPool":
    from pebble import ProcessPool  # which imports asyncio, and a sweep in one process needs neither

    # A collection in the process would touch, and so copy, every page that the fork shares.
    pool = ProcessPool(1, initializer=gc.freeze, context=_CONTEXT)
    with _interrupts_ignored():  # which the process inherits, so that it is quiet even while it starts
        _ = pool.active  # asking starts the process, which must happen now, while other threads are idle
    return pool


_in_worker = threading.local()


def _measure(new_build: Build | None, system: System) -> Figures | str:
    """Runs in a worker's process. A build is large, so it is sent once and kept for the points that follow."""
    if new_build is not None:
        _in_worker.build = new_build
    return measure(_in_worker.build, system)


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
