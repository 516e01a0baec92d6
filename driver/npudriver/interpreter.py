"""Runs a .tflite model on the CPU: on TFLite Micro, which is what firmware uses, or on LiteRT's reference kernels."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npudriver import limits
from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE

TFLITE_MICRO, LITERT = "TFLite Micro", "LiteRT"
_HANDLES = (schema.TensorType.RESOURCE, schema.TensorType.VARIANT)
_STDERR = 2
_ARENA_BYTES_PER_ELEMENT = 16  # the widest element, and as much scratch
_ARENA_MARGIN_BYTES = 4 << 20


def installed() -> tuple[str, ...]:
    """In order of preference. TFLite Micro is not built for every platform."""
    return (TFLITE_MICRO, LITERT) if find_spec("tflite_micro") else (LITERT,)


def _arena_bytes(model: bytes) -> int:
    root = schema.Model.GetRootAs(model)
    graphs = map(root.Subgraphs, range(root.SubgraphsLength()))
    tensors = (graph.Tensors(index) for graph in graphs for index in range(graph.TensorsLength()))
    sizes = [math.prod(map(tensor.Shape, range(tensor.ShapeLength()))) for tensor in tensors]
    limits.require_within(max(sizes, default=0), limits.TENSOR_ELEMENTS, "the number of elements in a tensor")
    return min(_ARENA_BYTES_PER_ELEMENT * sum(sizes) + _ARENA_MARGIN_BYTES, limits.REGION_BYTES)


class _TfliteMicro:
    def __init__(self, model: bytes, keep_tensors: bool) -> None:
        from tflite_micro.python.tflite_micro import runtime

        configs = runtime.InterpreterConfig
        config = configs.kPreserveAllTensors if keep_tensors else configs.kAllocationRecording
        self._output_count = schema.Model.GetRootAs(model).Subgraphs(0).OutputsLength()
        self._runtime = runtime.Interpreter.from_bytes(model, None, _arena_bytes(model), config)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for index, values in enumerate(inputs):
            self._runtime.set_input(values, index)
        self._runtime.invoke()
        return [np.array(self._runtime.get_output(index)) for index in range(self._output_count)]

    def tensor(self, index: int) -> np.ndarray:
        return np.array(self._runtime.GetTensor(index, 0)["tensor_data"])


class _LiteRt:
    def __init__(self, model: bytes, keep_tensors: bool) -> None:
        from ai_edge_litert import interpreter as litert

        self._runtime = litert.Interpreter(
            model_content=model,
            experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=keep_tensors,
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


_Backend = _TfliteMicro | _LiteRt
_BACKENDS: dict[str, Callable[[bytes, bool], _Backend]] = {TFLITE_MICRO: _TfliteMicro, LITERT: _LiteRt}


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Turns a failure into an Error. TFLite Micro gives its reasons only on the process's standard error."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(_STDERR)
        os.dup2(log.fileno(), _STDERR)
        try:
            yield
        except (RuntimeError, *DAMAGE) as error:
            log.seek(0)
            reason = log.read().decode(errors="replace").strip() or str(error)
            raise Error(f"{name} says: {' '.join(reason.split())[:300]}") from None
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


class Interpreter:
    """One model, whose state lasts from run to run.

    A kernel may refuse a type only when it runs, so the first run settles which of `choices` is used, and `name`.
    """

    def __init__(self, model: bytes, choices: Sequence[str] = (), keep_tensors: bool = False) -> None:
        self._model, self._choices, self._keep_tensors = model, choices or installed(), keep_tensors
        self._backend: _Backend | None = None
        self.name = ""

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs = [np.asarray(values, order="C") for values in inputs]
        if self._backend:
            with _refusing(self.name):
                return self._backend.run(inputs)
        refusals = []
        for name in self._choices:
            try:
                with _refusing(name):
                    backend = _BACKENDS[name](self._model, self._keep_tensors)
                    outputs = backend.run(inputs)
            except Error as refusal:
                refusals.append(str(refusal))
            else:
                self._backend, self.name = backend, name
                return outputs
        raise Error("; ".join(refusals))

    def tensors(self) -> dict[int, np.ndarray]:
        """What each operator of the main graph wrote in the last run, by tensor index. It needs `keep_tensors`."""
        assert self._backend and self._keep_tensors
        graph = schema.Model.GetRootAs(self._model).Subgraphs(0)
        operators = map(graph.Operators, range(graph.OperatorsLength()))
        written = (operator.Outputs(n) for operator in operators for n in range(operator.OutputsLength()))
        return {index: self._backend.tensor(index) for index in written if graph.Tensors(index).Type() not in _HANDLES}
