"""Shares a list of jobs among forks of this process, which inherit its model and all that it has cached."""

import gc
import logging
import multiprocessing
import os
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

from npusim.support.cores import cores
from npusim.support.logs import PACKAGES

Value = TypeVar("Value")
Meanwhile = Callable[[], object]  # the caller's own work, which no worker can share

_MOST_WORKERS = 8  # since each holds a model and its schedule
_TICKET = struct.Struct("H")  # a job's number
_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM}


class _Answer(NamedTuple):
    number: int
    value: Any
    logged: list[logging.LogRecord]


class Workers(Generic[Value]):
    """Inside `with`, they take the jobs in order. Only a job's value is pickled.

    A job that no worker finishes is done in this process. So it is if there can be no workers, if one is killed, or
    if the job raises an exception.
    """

    def __init__(self, jobs: Sequence[Callable[[], Value]], meanwhile: Meanwhile | None = None) -> None:
        self._jobs = jobs
        self._meanwhile = meanwhile or (lambda: None)
        self._answers: dict[int, _Answer] = {}
        self._pipes: list[Connection] = []  # from the workers that are still at work

    def __enter__(self) -> "Workers[Value]":
        """The last worker starts only once the caller has done its own work, which takes a core."""
        count = min(cores(), len(self._jobs), _MOST_WORKERS)
        with ExitStack() as started, _tickets(len(self._jobs)) as tickets:
            for _ in range(count - 1):
                self._start_one(tickets, started)
            self._meanwhile()
            if self._pipes:
                self._start_one(tickets, started)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def value_of(self, number: int) -> Value:
        """Waits for that job. What it logged is logged here, so that messages come in the caller's order."""
        while number not in self._answers and self._pipes:
            self._receive()
        if number not in self._answers:
            return self._jobs[number]()
        answer = self._answers.pop(number)
        for record in answer.logged:
            logging.getLogger(record.name).handle(record)
        return answer.value

    def _receive(self) -> None:
        for pipe in wait(self._pipes):
            assert isinstance(pipe, Connection)
            try:
                answer = pipe.recv()
            except (EOFError, OSError):
                self._pipes.remove(pipe)
            else:
                self._answers[answer.number] = answer

    def _start_one(self, tickets: int, started: ExitStack) -> None:
        if not _may_fork():
            return
        reading, writing = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=self._work, args=(tickets, reading, writing))
        with writing, _signals_held(), suppress(OSError):  # the system may refuse a process
            process.start()
            started.callback(process.join)
            started.callback(process.terminate)
            self._pipes.append(started.enter_context(reading))

    def _work(self, tickets: int, reading: Connection, writing: Connection) -> None:
        """Runs in a worker's process. If the caller is killed, it ends as soon as it has nobody to answer."""
        for pipe in (reading, *self._pipes):
            pipe.close()
        with suppress(Exception):  # which the caller will meet, when it does that job itself
            log = _become_a_worker()
            while ticket := os.read(tickets, _TICKET.size):
                [number] = _TICKET.unpack(ticket)
                value = self._jobs[number]()
                writing.send(_Answer(number, value, [log.get() for _ in range(log.qsize())]))
                gc.collect()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is nothing left to tidy


def _may_fork() -> bool:
    """Only on Linux do the system's libraries survive a fork, and another thread's locks never do.

    A caller that is itself a worker has shared out the cores already.
    """
    return sys.platform == "linux" and threading.active_count() == 1 and multiprocessing.parent_process() is None


@contextmanager
def _tickets(count: int) -> Iterator[int]:
    """A pipe that holds each job's number. It needs no lock, which a worker could die with, and nobody to feed it."""
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.writelines(map(_TICKET.pack, range(count)))
        yield reading
    finally:
        os.close(reading)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Until the caller knows of its worker, and the worker has its own handlers."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _become_a_worker() -> SimpleQueue[logging.LogRecord]:
    """Returns the queue in which its log gathers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    signal.signal(signal.SIGTERM, _unwind)
    sys.unraisablehook = lambda _: None  # a finaliser may swallow that exit, and the closed pipe then ends the worker
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    gc.freeze()  # a collection would touch, and so copy, every page that the fork shares
    gc.disable()  # during a job, nearly all of whose objects are in use until it ends
    log: SimpleQueue[logging.LogRecord] = SimpleQueue()
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers = [QueueHandler(log)]
        logger.propagate = False
    return log


def _unwind(*_: object) -> None:
    """On its way out, a job stops Vela and removes its files."""
    raise SystemExit
