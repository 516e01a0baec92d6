"""A model on its way to other shapes. Its constants are cropped or repeated to fit, so only its time means anything."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from npudriver.errors import Error
from npudriver.formats.tflite import TfliteModel
from npusim.compiler.editing.draft import ABSENT, Draft, Operator, changed

Shape = tuple[int, ...]


class CannotFollowError(Error):
    """An operator has no form that takes the new shapes."""


class Reshaping:
    """One operator at a time is in hand. Its operands are known by their positions."""

    def __init__(self, source: TfliteModel, channels: Mapping[int, int]) -> None:
        self.draft = Draft(source)
        self.planes: dict[Shape, Shape] = {}  # what each height and width has become
        self.operator: Operator
        self._channels = channels  # of the results of some operators, by their numbers
        self._fitted: dict[tuple[int, Shape], int] = {}  # so that shared weights stay shared

    def set_shape(self, tensor: int, shape: Shape) -> None:
        if min(shape, default=1) < 1:
            raise CannotFollowError("nothing would be left of its result")
        if len(shape) == 4:
            self.planes.setdefault(self.draft.source.tensors[tensor].shape[1:3], shape[1:3])
        self.draft.tensors[tensor] = changed(self.draft.tensors[tensor], shape=list(shape), shapeSignature=None)

    def is_affected(self, operator: Operator) -> bool:
        before, computed = self.draft.source.tensors, self.draft.computed(operator.inputs)
        return operator.number in self._channels or any(self.draft.shape_of(t) != before[t].shape for t in computed)

    def shape(self, position: int = 0) -> Shape:
        return self.draft.shape_of(self.operator.inputs[position])

    def old_shape(self, position: int = 0) -> Shape:
        return self.draft.source.tensors[self.operator.inputs[position]].shape

    @property
    def old_results(self) -> list[Shape]:
        return [self.draft.source.tensors[tensor].shape for tensor in self.operator.outputs]

    @property
    def channels(self) -> int:
        """That its result is to have."""
        return self._channels.get(self.operator.number, self.old_results[0][-1])

    def has(self, position: int) -> bool:
        return position < len(self.operator.inputs) and self.operator.inputs[position] != ABSENT

    def is_constant(self, position: int) -> bool:
        return bool(self.draft.data[self.operator.inputs[position]])

    def values(self, position: int) -> np.ndarray:
        if not self.is_constant(position):
            raise CannotFollowError("an operand that would have to change is not a constant")
        tensor = self.draft.source.tensors[self.operator.inputs[position]]
        if len(tensor.data or b"") != tensor.nbytes:
            raise CannotFollowError("its constants are packed or sparse")
        return np.frombuffer(tensor.data or b"", tensor.dtype).reshape(tensor.shape)

    def set_values(self, position: int, values: ArrayLike) -> None:
        """For a constant that describes a shape."""
        old = self.values(position)
        self._replace(position, self._added(position, np.asarray(values, old.dtype).reshape(old.shape)))

    def fit(self, position: int, shape: Shape) -> None:
        """Gives weights another shape. Their own values fill it, so that they compress as well as before."""
        if not self.has(position) or shape == self.shape(position):
            return
        key = self.operator.inputs[position], shape
        if key not in self._fitted:
            values = self.values(position)
            for axis, size in enumerate(shape):
                values = values.take(range(size), axis, mode="wrap")
            self._fitted[key] = self._added(position, values)
        self._replace(position, self._fitted[key])

    def set_options(self, **fields: object) -> None:
        self.operator = self.operator._replace(options=changed(self.operator.options, **fields))

    def _added(self, position: int, values: np.ndarray) -> int:
        """A new tensor in place of that operand, which other operators may still need."""
        like = self.draft.tensors[self.operator.inputs[position]]
        quantization = like.quantization
        if quantization is not None and quantization.scale is not None and len(quantization.scale) > 1:
            count = values.shape[quantization.quantizedDimension if values.ndim > 1 else 0]
            scale, zero_point = (np.resize(each, count) for each in (quantization.scale, quantization.zeroPoint))
            quantization = changed(quantization, scale=scale, zeroPoint=zero_point, min=None, max=None)
        self.draft.tensors.append(
            changed(like, shape=list(values.shape), shapeSignature=None, quantization=quantization)
        )
        self.draft.data.append(values.tobytes())
        return len(self.draft.tensors) - 1

    def _replace(self, position: int, tensor: int) -> None:
        inputs = self.operator.inputs
        self.operator = self.operator._replace(inputs=(*inputs[:position], tensor, *inputs[position + 1 :]))
