"""Runs a .tflite model on the CPU: on TFLite Micro, which is what firmware uses, or on LiteRT's reference kernels."""

import itertools
import math
import weakref
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npudriver import limits
from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE
from npusim.cpu.kernels import LITERT, TFLITE_MICRO
from npusim.cpu.worker import Message, Worker, seconds_for, shared

_HANDLES = (schema.TensorType.RESOURCE, schema.TensorType.VARIANT)
_ARENA_BYTES_PER_ELEMENT = 16  # the widest element, and as much scratch
_ARENA_MARGIN_BYTES = 4 << 20
_numbers = itertools.count()


def installed() -> tuple[str, ...]:
    """In order of preference. TFLite Micro is not built for every platform."""
    return (TFLITE_MICRO, LITERT) if find_spec("tflite_micro") else (LITERT,)


class _Needs(NamedTuple):
    outputs: int
    arena_bytes: int
    seconds: float
    keeps_state: bool  # inside the interpreter, so that it is lost with the worker


def _needs_of(model: bytes) -> _Needs:
    try:
        root = schema.ModelT.InitFromPackedBuf(model)
        main = root.subgraphs[0]
        tensors = [tensor for graph in root.subgraphs for tensor in graph.tensors or ()]
        sizes = [abs(math.prod(map(int, _listed(tensor.shape)))) for tensor in tensors]
        given = [main.tensors[index] for index in _listed(main.inputs)]
        is_custom = any(code.customCode for code in root.operatorCodes or ())
    except DAMAGE:
        raise Error("its model is truncated or damaged") from None
    limits.require_within(max(sizes, default=0), limits.TENSOR_ELEMENTS, "the number of elements in a tensor")
    has_variables = any(tensor.type in _HANDLES or (tensor.isVariable and tensor not in given) for tensor in tensors)
    return _Needs(
        len(_listed(main.outputs)),
        min(_ARENA_BYTES_PER_ELEMENT * sum(sizes) + _ARENA_MARGIN_BYTES, limits.REGION_BYTES),
        seconds_for(sum(sizes)),
        has_variables or is_custom,
    )


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else list(vector)


class Interpreter:
    """One model, whose state lasts from run to run. It runs in the worker process, so a crash is only an Error.

    A kernel may refuse a type only when it runs, so the first run settles which of `choices` is used, and `name`.
    """

    def __init__(self, model: bytes, choices: Sequence[str] = (), keep_tensors: bool = False) -> None:
        self._model, self._choices, self._keep_tensors = model, choices or installed(), keep_tensors
        self._number = next(_numbers)
        self._worker: Worker | None = None  # that which holds the model
        self.name = ""

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = [np.asarray(values) for values in inputs]
        with shared.lock:
            if not self.name:
                return self._run_on_first_willing(arrays)
            if self._worker is not shared.worker():
                if self._needs.keeps_state:
                    raise Error(f"its state was lost with the process that ran {self.name}; reset the simulator")
                self._load(self.name)
            return self._ask(self.name, "run", arrays)

    def tensors(self) -> dict[int, np.ndarray]:
        """What each operator of the main graph wrote in the last run, by tensor index. It needs `keep_tensors`."""
        assert self.name and self._keep_tensors
        graph = schema.Model.GetRootAs(self._model).Subgraphs(0)
        operators = map(graph.Operators, range(graph.OperatorsLength()))
        written = (operator.Outputs(n) for operator in operators for n in range(operator.OutputsLength()))
        indices = [index for index in written if graph.Tensors(index).Type() not in _HANDLES]
        with shared.lock:
            if self._worker is not shared.worker():
                raise Error(f"its tensors were lost with the process that ran {self.name}")
            return dict(zip(indices, self._ask(self.name, "read", tensors=indices), strict=True))

    def _run_on_first_willing(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        self._needs, refusals = _needs_of(self._model), []
        for name in self._choices:
            try:
                self._load(name)
                outputs = self._ask(name, "run", inputs)
            except Error as refusal:
                refusals.append(str(refusal))
            else:
                self.name = name
                return outputs
        raise Error("; ".join(refusals))

    def _load(self, name: str) -> None:
        self._worker = shared.worker()
        weakref.finalize(self, self._worker.unwanted.append, self._number)
        settings = {"outputs": self._needs.outputs, "arena_bytes": self._needs.arena_bytes}
        self._ask(name, "load", [np.frombuffer(self._model, np.uint8)], keep_tensors=self._keep_tensors, **settings)

    def _ask(self, name: str, action: str, arrays: Sequence[np.ndarray] = (), **fields: Any) -> list[np.ndarray]:
        assert self._worker
        request = Message({"interpreter": name, "action": action, "model": self._number, **fields}, arrays)
        try:
            return list(self._worker.ask(request, self._needs.seconds))
        except Error as error:
            raise Error(f"{name} {error}") from None
