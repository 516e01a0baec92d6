"""The command line as a process of its own, which may therefore set up the interpreter to suit itself."""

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


def script() -> int:
    ctrl_c = _CtrlC()
    try:
        ctrl_c.install()
        gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a thread for each core, and they spin
        from npusim.cli import main

        return main()
    except BaseException:
        if not ctrl_c.pressed:
            raise
        print("\nnpusim: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()  # or Python would visit every object several times on its way out


if __name__ == "__main__":
    raise SystemExit(script())
