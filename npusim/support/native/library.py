"""Functions in machine code, found on disk or else compiled, and loaded into this process."""

import ctypes
import hashlib
import logging
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from npusim.support.native import store
from npusim.support.native.processor import Processor

Function = Callable[[int], int]  # takes the address of its arguments
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)  # other threads go on while such a function runs
_log = logging.getLogger(__name__)


def sources_beside(file: str) -> list[bytes]:
    """Call it on import, because the files may be upgraded under a process that has yet to compile them."""
    return [path.read_bytes() for path in sorted(Path(file).parent.glob("*.py"))]


_OWN_SOURCES = sources_beside(__file__)


class Library:
    """`write` returns the code as LLVM's assembly. It may depend only on the `sources`, `facts` and `processor`.

    The code lasts as long as this object does.
    """

    def __init__(
        self, name: str, write: Callable[[], str], sources: Iterable[bytes], processor: Processor, facts: object = None
    ) -> None:
        entry = (
            f"{name}-{_digest(sources, (facts, processor, llvm.get_process_triple(), llvmlite.__version__))}.kernels"
        )
        code = store.find(entry)
        if code is None:
            _announce()
            code = _compiled(write(), processor)
            store.keep(entry, code)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), processor.target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        address = self._engine.get_function_address(name)
        assert address, f"the library has no function {name}"
        return address

    def function(self, name: str) -> Function:
        return _PROTOTYPE(self.address(name))


def _digest(sources: Iterable[bytes], facts: object) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for source in (*sources, *_OWN_SOURCES):
        digest.update(source)
    return digest.hexdigest()[:24]


@cache  # once a process
def _announce() -> None:
    _log.warning("compiling numeric kernels for this machine; later runs reuse them")


def _compiled(assembly: str, processor: Processor) -> bytes:
    machine = processor.target_machine()
    module = llvm.parse_assembly(assembly)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    # The kernels that gain from vectors spell them out. These passes would only make compiling slower.
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
