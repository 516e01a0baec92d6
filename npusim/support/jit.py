"""Numba, for the few loops that NumPy cannot express."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
_log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("npusim."):
            self.announced = True
            _log.warning("compiling numeric kernels for this machine; later runs reuse them")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compiles on first use. A kernel checks no bounds, so its caller validates the arguments."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(Function, numba.njit(nogil=True)(function))


def exactly(function: Function, *arguments: Any) -> Function:
    """A kernel for arguments of just these types, which it then does not check. That halves the cost of a call."""
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(_type_of, arguments))))


def _type_of(argument: Any) -> Any:
    if isinstance(argument, np.ndarray) and argument.flags.carray:  # contiguous, aligned and writeable
        return _array_type(argument.dtype, argument.ndim)
    return numba.typeof(argument)


@cache  # Numba takes as long over a structured type as a small stream takes to time
def _array_type(dtype: np.dtype, dimensions: int) -> Any:
    return numba.typeof(np.empty((0,) * dimensions, dtype))
