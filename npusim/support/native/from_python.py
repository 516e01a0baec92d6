"""Has Numba turn a kernel into LLVM's assembly, with a way in that needs nothing of Numba's when it runs."""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.extending import intrinsic

# With no runtime and no exceptions, the code refers to nothing outside itself.
_SELF_CONTAINED = {"_nrt": False, "error_model": "numpy"}


def assembly_of(entry: Callable[..., int], dtypes: Sequence[np.dtype]) -> str:
    """A function of the entry's name, which takes the address of a list with each array's address and length."""
    compiled_entry = _with_compiled_callees(entry)
    arrays_at = _array_reader(dtypes)

    @numba.cfunc(numba.int64(numba.types.CPointer(numba.int64)), **_SELF_CONTAINED)
    def way_in(words: Any) -> int:
        return compiled_entry(*arrays_at(words))

    module = llvm.parse_assembly(way_in.inspect_llvm())
    for each in (*module.functions, *module.global_variables):
        if each.name == way_in.native_name:
            each.name = entry.__name__
        elif not each.is_declaration:
            each.linkage = "internal"  # so that what nothing uses is dropped
    return str(module)


def _with_compiled_callees(entry: Callable[..., int]) -> Callable[..., int]:
    """The kernels of the entry's module call each other in a copy of that module, so its own stay plain Python."""
    names = dict(entry.__globals__)
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_SELF_CONTAINED)
    for name, value in entry.__globals__.items():
        if isinstance(value, FunctionType) and hasattr(value, "is_kernel"):
            names[name] = compiler(FunctionType(value.__code__, names, name, value.__defaults__))
    return names[entry.__name__]


def _array_reader(dtypes: Sequence[np.dtype]) -> Any:
    kinds = numba.types.Tuple([numba.types.Array(numba.from_dtype(dtype), 1, "C") for dtype in dtypes])

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def word(index: int) -> Any:
            return builder.load(builder.gep(arguments[0], [context.get_constant(numba.intp, index)]))

        arrays = []
        for index, (kind, dtype) in enumerate(zip(kinds, dtypes, strict=True)):
            array = context.make_array(kind)(context, builder)
            data, length = builder.inttoptr(word(2 * index), array.data.type), word(2 * index + 1)
            size = context.get_constant(numba.intp, dtype.itemsize)
            context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, kinds, arrays)

    return intrinsic(lambda _, words: (kinds(words), emit))
