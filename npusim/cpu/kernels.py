"""The worker process's own code: it loads models into TFLite Micro, LiteRT or ExecuTorch, and runs them on request."""

import faulthandler
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from npusim.cpu.executorch import RUNTIME
from npusim.cpu.worker import Message, receive, send

TFLITE_MICRO, LITERT = "TFLite Micro", "LiteRT"
_LIBRARIES = {
    TFLITE_MICRO: "tflite_micro.python.tflite_micro.runtime",
    LITERT: "ai_edge_litert.interpreter",
    RUNTIME: "executorch.runtime",
}


class _TfliteMicro:
    def __init__(self, library: ModuleType, model: bytes, settings: dict[str, Any]) -> None:
        configs = library.InterpreterConfig
        config = configs.kPreserveAllTensors if settings["keep_tensors"] else configs.kAllocationRecording
        self._output_count = settings["outputs"]
        self._runtime = library.Interpreter.from_bytes(model, None, settings["arena_bytes"], config)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for index, values in enumerate(inputs):
            self._runtime.set_input(values, index)
        self._runtime.invoke()
        return [np.asarray(self._runtime.get_output(index)) for index in range(self._output_count)]

    def tensor(self, index: int) -> np.ndarray:
        return np.asarray(self._runtime.GetTensor(index, 0)["tensor_data"])


class _LiteRt:
    def __init__(self, library: ModuleType, model: bytes, settings: dict[str, Any]) -> None:
        self._runtime = library.Interpreter(
            model_content=model,
            experimental_op_resolver_type=library.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=settings["keep_tensors"],
        )
        self._runtime.allocate_tensors()
        self._inputs = [details["index"] for details in self._runtime.get_input_details()]
        self._outputs = [details["index"] for details in self._runtime.get_output_details()]

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for index, values in zip(self._inputs, inputs, strict=True):
            self._runtime.set_tensor(index, values)
        self._runtime.invoke()
        return list(map(self.tensor, self._outputs))

    def tensor(self, index: int) -> np.ndarray:
        return self._runtime.get_tensor(index)


def _run_kernel(library: ModuleType, program: bytes, fields: dict[str, Any]) -> list[np.ndarray]:
    """Runs an ExecuTorch program of one kernel, which has its operands inside."""
    import_module("executorch.kernels.quantized")  # which registers them
    runtime = library.Runtime.get()
    if fields["kernel"] not in runtime.operator_registry.operator_names:
        raise LookupError(f"it has no kernel {fields['kernel']}, which only a device's own build can have")
    outputs = runtime.load_program(program).load_method(fields["method"]).execute([])
    return [np.array(output.numpy() if hasattr(output, "numpy") else output) for output in outputs]


@cache
def _library(interpreter: str) -> ModuleType:
    library = import_module(_LIBRARIES[interpreter])
    # What it printed as it started is no reason for a refusal.
    os.ftruncate(sys.stderr.fileno(), 0)
    os.lseek(sys.stderr.fileno(), 0, os.SEEK_SET)
    return library


_Loaded = dict[int, _TfliteMicro | _LiteRt]


def _carry_out(request: Message, loaded: _Loaded) -> list[np.ndarray]:
    fields = request.fields
    library = _library(fields["interpreter"])  # before the clock starts, since a disk may be slow
    # This timer needs no help from Python, so it also ends a kernel that never returns.
    faulthandler.dump_traceback_later(fields["seconds"], exit=True)
    for number in fields["unload"]:
        loaded.pop(number, None)
    if fields["interpreter"] == RUNTIME:
        return _run_kernel(library, request.arrays[0].tobytes(), fields)
    if fields["action"] == "load":
        backend = _TfliteMicro if fields["interpreter"] == TFLITE_MICRO else _LiteRt
        loaded[fields["model"]] = backend(library, request.arrays[0].tobytes(), fields)
        return []
    model = loaded[fields["model"]]
    results = model.run(request.arrays) if fields["action"] == "run" else list(map(model.tensor, fields["tensors"]))
    if any(result.dtype.hasobject for result in results):
        raise TypeError("it gives no tensor of numbers")
    return results


def _serve() -> None:
    requests = os.fdopen(sys.stdin.fileno(), "rb", buffering=0)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that what a kernel prints is not taken for a reply
    loaded: _Loaded = {}
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = receive(requests)
            try:
                reply = Message({}, _carry_out(request, loaded))
            except Exception as error:  # the interpreters raise many kinds
                reply = Message({"refusal": str(error) or type(error).__name__})
            faulthandler.cancel_dump_traceback_later()
            send(replies, reply)


if __name__ == "__main__":
    _serve()
