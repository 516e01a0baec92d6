"""All the kernels by name, compiled for one CPU, and lists of calls to them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from npusim.compute.kernels import control, moving, products, scaling, wide
from npusim.compute.kernels.calls import WORD_BYTES, Batch
from npusim.ops.types import BRICK
from npusim.support.native.library import Library, sources_beside
from npusim.support.native.processor import Processor
from npusim.support.native.writer import Code, Value

KERNELS = control.KERNELS | moving.KERNELS | products.KERNELS | scaling.KERNELS | wide.KERNELS
_SOURCES = sources_beside(__file__)
_ENTRY = "run_steps"
_PREFIX = "npusim_"  # keeps the names apart from those of the C library


class Call(NamedTuple):
    kernel: str
    record: tuple


class Calls(NamedTuple):
    """A list of calls as kernels read it. It keeps alive the arrays and lists whose addresses it holds."""

    address: int
    owned: list[Any]


class Catalogue:
    def __init__(self, processor: Processor) -> None:
        self._library = Library("values", lambda: _assembly(processor), _SOURCES, processor, BRICK)
        self._addresses = {name: self._library.address(_PREFIX + name) for name in KERNELS}
        self.run_steps = self._library.function(_PREFIX + _ENTRY)

    def encoded(self, calls: Sequence[Call]) -> Calls:
        """An array or a list of calls in a record stands for its address."""
        words, owned = [len(calls)], []
        for kernel, record in calls:
            assert type(record) is KERNELS[kernel].record
            words += (self._addresses[kernel], len(record) * WORD_BYTES)
            for field in record:
                if isinstance(field, int):
                    words.append(field)
                else:
                    words.append(field.address if isinstance(field, Calls) else field.ctypes.data)
                    owned.append(field)
        array = np.array(words, np.int64)
        return Calls(array.ctypes.data, [array, *owned])


@cache
def catalogue_for(processor: Processor) -> Catalogue:
    return Catalogue(processor)


def _assembly(processor: Processor) -> str:
    module = ir.Module()
    entry = Code(module, _PREFIX + _ENTRY, 1, processor)
    control.run_steps(entry, _read(entry, control.Steps, entry.parameters[0]))
    for name, kernel in KERNELS.items():
        code = Code(module, _PREFIX + name, 1 + len(Batch._fields), processor)
        record, *batch = code.parameters
        kernel.write(code, _read(code, kernel.record, record), Batch(*batch))
        code.give(0)
    return str(module)


def _read(code: Code, record: Any, address: Value) -> Any:
    return record(*(code.load(address + index * WORD_BYTES) for index in range(len(record._fields))))
