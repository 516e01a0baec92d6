"""The command line as a process of its own, which may therefore set up the interpreter to suit itself."""

import atexit
import gc
import os
import signal
import sys
import time
from typing import NoReturn

_ALLOCATIONS_A_COLLECTION = 100_000  # most objects of a run live to its end, so visiting them is a waste
_PAUSE_SECONDS = 0.01


class _CtrlC:
    """Compiled libraries turn a KeyboardInterrupt into other errors, and their callbacks swallow it."""

    pressed = False
    _is_in_hook = False

    def install(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
            signal.signal(signal.SIGINT, self._press)
        sys.unraisablehook = self._swallowed

    def _press(self, *_: object) -> NoReturn:
        self.pressed = True
        raise KeyboardInterrupt

    def _swallowed(self, unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            from threading import Thread

            self._is_in_hook = True
            Thread(target=self._press_again).start()
            self._is_in_hook = False
        elif not self.pressed:
            sys.__unraisablehook__(unraisable)

    def _press_again(self) -> None:
        """An interrupt inside the hook would be lost, however long a busy machine takes to leave it."""
        time.sleep(_PAUSE_SECONDS)
        while self._is_in_hook:
            time.sleep(_PAUSE_SECONDS)
        signal.raise_signal(signal.SIGINT)


class _QuickExit:
    """Python would free every object and module on its way out, which the system does at once.

    It comes after every other function that is to run at exit, since it is registered before them.
    """

    status: int | None = None  # until the command returns one

    def install(self) -> None:
        atexit.register(self._leave)

    def _leave(self) -> None:
        if self.status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(self.status)


def script() -> int:
    ctrl_c, quick_exit = _CtrlC(), _QuickExit()
    try:
        ctrl_c.install()
        quick_exit.install()
        gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a thread for each core, and they spin
        from npusim.cli import main

        quick_exit.status = main()
        return quick_exit.status
    except BaseException:
        if not ctrl_c.pressed:
            raise
        print("\nnpusim: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    raise SystemExit(script())
