"""Where points run: in this process, or in a process for each core."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from npusim.boards.system import System
from npusim.explore.sweeps.measure import Build, Figures, forget, measure

DIED = "the worker died each time that it ran this point; it may have run out of memory"
_ATTEMPTS = 3
# A fresh interpreter costs as much as fifty points. Only on Linux do the system's libraries survive a fork.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Task(NamedTuple):
    id: str
    build: Build | str  # or why there is none
    system: System


Outcomes = Generator[tuple[str, Figures | str], None, None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_this_process(tasks: Iterable[Task]) -> Outcomes:
    try:
        for task in tasks:
            yield task.id, task.build if isinstance(task.build, str) else measure(task.build, task.system)
    finally:
        forget()


def in_processes(tasks: Iterable[Task], count: int, settle: Callable[[], object]) -> Outcomes:
    """The standard pools would lose every running point with one worker, and could not say whose fault it was.

    `settle` waits until the caller's threads are idle, as they must be for a fork.
    """
    workers: list[_Worker] = []
    running: dict[Any, tuple[_Worker, Task, int]] = {}  # by pipe

    def hand_over(worker: _Worker, task: Task, attempt: int) -> None:
        worker.send(task)
        running[worker.pipe] = worker, task, attempt

    def finish_some() -> Outcomes:
        for pipe in wait(list(running)):
            worker, task, attempt = running.pop(pipe)
            try:
                outcome = worker.pipe.recv()
            except (EOFError, OSError):
                worker.stop()
                workers.remove(worker)
                settle()
                workers.append(worker := _Worker(workers))
                if attempt < _ATTEMPTS:
                    hand_over(worker, task, attempt + 1)
                    continue
                outcome = DIED
            idle.append(worker)
            yield task.id, outcome

    try:
        while len(workers) < count:
            workers.append(_Worker(workers))
        idle = list(workers)
        for task in tasks:
            if isinstance(task.build, str):
                yield task.id, task.build
                continue
            hand_over(idle.pop(), task, 1)
            while not idle:
                yield from finish_some()
        while running:
            yield from finish_some()
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, others: Sequence["_Worker"]) -> None:
        self.pipe, theirs = _CONTEXT.Pipe()
        self._build: Build | str = ""
        ours = [self.pipe, *(other.pipe for other in others)]
        self._process = _CONTEXT.Process(target=_serve, args=(theirs, ours), daemon=True)
        with theirs, _interrupts_ignored():  # which it inherits, so that it is quiet even while it starts
            self._process.start()

    def send(self, task: Task) -> None:
        with suppress(OSError):  # its death shows when the answer is read
            self.pipe.send((None if task.build is self._build else task.build, task.system))
        self._build = task.build

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection, parents: Iterable[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for end in parents:  # or the pipe would not end when the parent is killed
        end.close()
    gc.freeze()  # a collection would touch, and so copy, every page that the fork shares
    build: Any = None
    with suppress(EOFError, OSError):
        while True:
            new, system = pipe.recv()
            pipe.send(measure(build := new or build, system))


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
