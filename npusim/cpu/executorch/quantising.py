"""Between real and stored values, with the float32 arithmetic of ExecuTorch's scalar kernels.

Each function takes its kernel's arguments. The last of them is the tensor to be written, which gives the type.
"""

from typing import Any

import numpy as np


def quantize(values: np.ndarray, scale: Any, zero_point: Any, lowest: int, highest: int, *rest: Any) -> np.ndarray:
    """It multiplies by the scale's reciprocal, and a half goes to the even neighbour."""
    reciprocal = np.float32(1) / _as_float32(scale)
    levels = np.rint((values * reciprocal).astype(np.float32)) + _as_float32(zero_point)
    return np.nan_to_num(levels.astype(np.float64)).clip(lowest, highest).astype(rest[-1].dtype).reshape(values.shape)


def dequantize(values: np.ndarray, scale: Any, zero_point: Any, *rest: Any) -> np.ndarray:
    levels = values.astype(np.int64) - np.asarray(zero_point, np.int64)
    return (levels.astype(np.float32) * _as_float32(scale)).astype(rest[-1].dtype).reshape(values.shape)


def quantize_channels(values: np.ndarray, scales: Any, zero_points: Any, axis: int, *rest: Any) -> np.ndarray:
    return quantize(values, _along(scales, axis, values), _along(zero_points, axis, values), *rest)


def dequantize_channels(values: np.ndarray, scales: Any, zero_points: Any, axis: int, *rest: Any) -> np.ndarray:
    offsets = 0 if zero_points is None else _along(zero_points, axis, values)
    return dequantize(values, _along(scales, axis, values), offsets, *rest)


def _along(parameters: np.ndarray, axis: int, values: np.ndarray) -> np.ndarray:
    shape = [1] * values.ndim
    shape[axis] = values.shape[axis]
    return parameters.reshape(shape)


def _as_float32(number: Any) -> np.ndarray:
    return np.asarray(number).astype(np.float32)
