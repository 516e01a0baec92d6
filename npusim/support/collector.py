"""Timing makes tens of thousands of tuples that stay alive, which Python's collector would visit again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    if was_enabled:  # or another thread might enable it in between, and then nobody would again
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
