"""Timing makes some 100,000 tuples that all stay alive, and Python's collector would visit them again and again."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import MethodType
from typing import TypeVar, cast
from weakref import proxy

Value = TypeVar("Value")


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


def remembering(method: Callable[..., Value]) -> Callable[..., Value]:
    """Caches a bound method. Its owner can keep the cache without a cycle, and so is freed without the collector."""
    bound = cast(MethodType, method)
    return cache(partial(bound.__func__, proxy(bound.__self__)))
