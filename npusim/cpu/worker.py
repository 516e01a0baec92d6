"""The process in which the interpreters run. They trust a model, so a damaged one may crash them or hang them."""

import atexit
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from npudriver import limits
from npudriver.errors import Error

_SECONDS_PER_ELEMENT = 50e-6  # enough for a reference kernel to sum ten thousand products
_LENGTH = struct.Struct("<I")
_LONGEST_REASON = 300


class Message(NamedTuple):
    fields: dict[str, Any]
    arrays: Sequence[np.ndarray] = ()


def seconds_for(elements: int) -> float:
    """How long to wait for an operator whose tensors have so many."""
    return limits.CPU_SECONDS + _SECONDS_PER_ELEMENT * elements


def send(pipe: IO[bytes], message: Message) -> None:
    """The pipes have no buffer, which a fork would copy, so a read or a write may be partial."""
    layouts = [(array.dtype.str, array.shape) for array in message.arrays]
    header = json.dumps([message.fields, layouts]).encode()
    rest = memoryview(b"".join([_LENGTH.pack(len(header)), header, *(array.tobytes() for array in message.arrays)]))
    while rest:
        rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> Message:
    [length] = _LENGTH.unpack(_read(pipe, (_LENGTH.size,), "u1").data)
    fields, layouts = json.loads(_read(pipe, (length,), "u1").tobytes())
    return Message(fields, [_read(pipe, shape, dtype) for dtype, shape in layouts])


def _read(pipe: Any, shape: Sequence[int], dtype: str) -> np.ndarray:
    array = np.empty(shape, dtype)
    rest = array.reshape(-1).view(np.uint8).data
    while rest:
        count = pipe.readinto(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return array


class Worker:
    """One process, which serves one request at a time. `npusim.cpu.kernels` is its other end."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lasts as long as the process
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "npusim.cpu.kernels"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # out of the reach of Ctrl-C, which is this process's to handle
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.unwanted: deque[int] = deque()  # models to unload; the collector adds to it from any thread

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Message, seconds: float) -> Sequence[np.ndarray]:
        """A refusal, a crash and a wait of more than `seconds` are each an Error."""
        unload = [self.unwanted.popleft() for _ in range(len(self.unwanted))]
        self._log.seek(0)
        self._log.truncate()
        try:
            send(self._requests, Message(request.fields | {"unload": unload, "seconds": seconds}, request.arrays))
            reply = receive(self._replies)
        except (EOFError, OSError):
            cause = self._cause_of_death(seconds)
            self.stop()
            raise Error(cause) from None
        except BaseException:  # the reply would be taken for that of the next request
            self.stop()
            raise
        if "refusal" in reply.fields:
            raise Error(f"says: {self._printed(reply.fields['refusal'])}")
        return reply.arrays

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Lets go of the process and leaves it running, as a forked child must."""
        self._process.poll()  # in a child this marks it as ended, or Python would warn of it
        for file in (self._requests, self._replies, self._log):
            file.close()

    def _printed(self, otherwise: str) -> str:
        """TFLite Micro gives its reasons only on standard error."""
        self._log.seek(0)
        words = self._log.read().decode(errors="replace").split() or otherwise.split()
        return " ".join(words)[:_LONGEST_REASON]

    def _cause_of_death(self, seconds: float) -> str:
        status = self._process.wait()
        if status < 0:
            return f"crashed ({signal.strsignal(-status)}); is the operator damaged? {self._printed('')}".rstrip()
        printed = self._printed(f"exit status {status}")
        if printed.startswith("Timeout"):
            return f"did not finish within the limit of {seconds:,.0f} s; is the operator damaged?"
        return f"ended: {printed}"


class _Shared:
    """All threads use one worker, which starts when it is first needed and again after a crash."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._worker: Worker | None = None

    def worker(self) -> Worker:
        """The caller holds the lock for as long as it uses the worker."""
        if self._worker is None or not self._worker.is_alive:
            self.stop()
            self._worker = Worker()
        return self._worker

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def after_fork(self) -> None:
        self.lock = threading.Lock()
        if self._worker:
            self._worker.disown()
        self._worker = None


shared = _Shared()
atexit.register(shared.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared.after_fork)
