"""Writes small quantised .tflite models, a tensor and an operator at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike

from npusim.support.tflite_file import buffer_of, packed


@dataclass(frozen=True)
class Quantization:
    """One scale for the tensor, or a tuple with one for each index along `axis`."""

    scale: float | tuple[float, ...]
    zero_point: int = 0
    axis: int = 0

    @classmethod
    def covering(cls, low: float, high: float, dtype: DTypeLike) -> Quantization:
        """Map the real interval onto the whole type. Only 8-bit types may have a zero point."""
        limits = np.iinfo(np.dtype(dtype).name)
        if limits.bits > 8:
            return cls(max(-low, high) / limits.max)
        scale = (high - low) / 255
        return cls(scale, limits.min + round(-low / scale))


@dataclass(frozen=True)
class Tensor:
    index: int
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    quantization: Quantization | None
    rms: float = 1.0  # expected size of the real values; the next layer picks its scales from it

    @property
    def scale(self) -> float:
        if self.quantization is None or isinstance(self.quantization.scale, tuple):
            raise ValueError(f"{self.name} has no single scale")
        return self.quantization.scale


class Graph:
    """One subgraph under construction. Operators run in the order in which they are added."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.inputs: list[Tensor] = []
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._opcodes: list[int] = []
        self._buffers: list[Any] = [schema.BufferT()]

    def tensor(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        quantization: Quantization | None = None,
        name: str | None = None,
        rms: float = 1.0,
    ) -> Tensor:
        """Add a tensor for an operator to write."""
        index = len(self._tensors)
        tensor = Tensor(index, name or f"t{index}", tuple(map(int, shape)), np.dtype(dtype), quantization, rms)
        record = schema.TensorT(list(tensor.shape), tensor_type(dtype), name=tensor.name, hasRank=True)
        if quantization is not None:
            scales = np.atleast_1d(quantization.scale).tolist()
            record.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[quantization.zero_point] * len(scales), quantizedDimension=quantization.axis
            )
        self._tensors.append(record)
        return tensor

    def input(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        quantization: Quantization | None = None,
        name: str | None = None,
        rms: float = 1.0,
    ) -> Tensor:
        self.inputs.append(self.tensor(shape, dtype, quantization, name or f"input{len(self.inputs)}", rms))
        return self.inputs[-1]

    def constant(
        self, values: ArrayLike, dtype: DTypeLike, quantization: Quantization | None = None, name: str | None = None
    ) -> Tensor:
        array = np.asarray(values).astype(dtype)
        tensor = self.tensor(array.shape, dtype, quantization, name)
        self._tensors[-1].buffer = len(self._buffers)
        self._buffers.append(buffer_of(array.tobytes()))
        return tensor

    def variable(
        self, shape: Sequence[int], dtype: DTypeLike, quantization: Quantization, name: str | None = None
    ) -> Tensor:
        """Add state that lasts from one inference to the next."""
        tensor = self.tensor(shape, dtype, quantization, name)
        self._tensors[-1].isVariable = True
        return tensor

    def resource(self, name: str) -> Tensor:
        """Add the handle of a resource variable, with the operator that opens it."""
        handle = self.tensor((), np.int32, name=name)
        self._tensors[-1].type = schema.TensorType.RESOURCE
        self.operator("VAR_HANDLE", [], [handle], schema.VarHandleOptionsT(container="", sharedName=name))
        return handle

    def operator(
        self,
        builtin: str,
        inputs: Sequence[Tensor | None],
        outputs: Sequence[Tensor],
        options: Any = None,
        intermediates: Sequence[Tensor] = (),
    ) -> None:
        """Add a builtin such as "CONV_2D". `options` is the schema's `...OptionsT`; None omits an input."""
        code = getattr(schema.BuiltinOperator, builtin)
        if code not in self._opcodes:
            self._opcodes.append(code)
        record = schema.OperatorT(
            opcodeIndex=self._opcodes.index(code),
            inputs=[-1 if tensor is None else tensor.index for tensor in inputs],
            outputs=[tensor.index for tensor in outputs],
            intermediates=[tensor.index for tensor in intermediates] or None,
        )
        if options is not None:
            record.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            record.builtinOptions = options
        self._operators.append(record)

    def to_bytes(self, outputs: Sequence[Tensor]) -> bytes:
        subgraph = schema.SubGraphT(
            tensors=self._tensors,
            inputs=[tensor.index for tensor in self.inputs],
            outputs=[tensor.index for tensor in outputs],
            operators=self._operators,
            name="main",
        )
        # The old opcode field is a signed byte, whose largest value means "see the new field".
        opcodes = [schema.OperatorCodeT(deprecatedBuiltinCode=min(c, 127), builtinCode=c) for c in self._opcodes]
        model = schema.ModelT(
            version=3, operatorCodes=opcodes, subgraphs=[subgraph], description="npusim", buffers=self._buffers
        )
        return packed(model)


def tensor_type(dtype: DTypeLike) -> int:
    return int(getattr(schema.TensorType, np.dtype(dtype).name.upper()))
