"""Kernels that are written in plain Python and compiled by Numba."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from npusim.support.native.library import Library

Function = TypeVar("Function", bound=Callable[..., Any])
Entry = Callable[..., int]


def kernel(function: Function) -> Function:
    """Marks a function that is compiled along with its module's other kernels. It stays callable as Python.

    It may not allocate or raise, and may take only numbers from other modules. Compiled, it checks no bounds, so
    its caller validates the arguments.
    """
    function.is_kernel = True  # type: ignore[attr-defined]
    _source_as_imported(function.__code__.co_filename)
    return function


def bound(entry: Entry, *arrays: np.ndarray) -> Callable[[], int]:
    """The compiled form of `lambda: entry(*arrays)`. Such an entry takes flat arrays, and returns one number."""
    assert all(array.ndim == 1 and array.flags.c_contiguous and array.flags.aligned for array in arrays)
    library = _library(entry, tuple(array.dtype for array in arrays))
    words = np.array([(array.ctypes.data, len(array)) for array in arrays], np.int64)
    call = partial(library.function(entry.__name__), words.ctypes.data)
    vars(call)["keeps_alive"] = (library, words, arrays)
    return call


@cache
def _source_as_imported(file: str) -> bytes:
    """The file may be upgraded under a process that has yet to compile what it imported."""
    return Path(file).read_bytes()


@cache
def _library(entry: Entry, dtypes: tuple[np.dtype, ...]) -> "Library":
    from npusim.support.native.library import Library
    from npusim.support.native.processor import host

    def write() -> str:
        from npusim.support.native.from_python import assembly_of

        return assembly_of(entry, dtypes)

    # Numba builds in the numbers that the kernels name, which may come from other files.
    numbers = {name: value for name, value in entry.__globals__.items() if isinstance(value, int | float)}
    source = _source_as_imported(entry.__code__.co_filename)
    return Library(entry.__name__.strip("_"), write, [source], host(), (dtypes, numbers))
