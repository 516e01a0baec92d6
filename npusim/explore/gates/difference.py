"""How one output differs from what was expected of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from npudriver.program import Tensor
from npusim.debug.verification.comparing import exact_distance


class Difference:
    """The arrays have the samples along their first axis. `sample_names` is None unless they are a data set."""

    def __init__(
        self,
        tensor: Tensor,
        values: np.ndarray,
        expected: np.ndarray,
        tolerance: float,
        sample_names: Sequence[str] | None,
    ) -> None:
        self._tensor, self._values, self._given, self._sample_names = tensor, values, expected, sample_names
        self._tolerance = 0 if tensor.dtype.kind == "b" else tolerance
        self._expected = _as_stored(expected, tensor)
        self._apart = exact_distance(values, self._expected)
        self._beyond = self._apart > self._tolerance
        self._worst = np.unravel_index(self._apart.argmax(), values.shape) if self._apart.any() else ()

    @property
    def is_tolerated(self) -> bool:
        return not self._beyond.any()

    @property
    def text(self) -> str:
        """To follow the output's name."""
        every_value = "its one value" if self._values.size == 1 else f"all {self._values.size:,} values"
        if not self._worst:
            nans = np.isnan(self._values).sum()
            return f"is as expected in {every_value}" + f", {nans:,} of them NaN" * bool(nans)
        if self.is_tolerated:
            return f"is within {self._amount(self._largest)} of what is expected in {every_value}"
        by = f" by more than {self._amount(self._tolerance)}" if self._tolerance else ""
        return f"differs{by} in {self._count_text()}; the worst is {self._worst_text()}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "values": self._values.size,
            "differing": int(self._beyond.sum()),
            "tolerance": self._tolerance,
            "worst": self._worst_entry() if self._worst else None,
        }

    @property
    def _largest(self) -> float:
        are_finite = np.isfinite(self._values[self._worst]) and np.isfinite(self._expected[self._worst])
        return self._apart[self._worst].item() if are_finite else math.inf

    @property
    def _worst_sample(self) -> str | None:
        return self._sample_names[int(self._worst[0])] if self._sample_names else None

    @property
    def _worst_element(self) -> list[int]:
        return list(map(int, self._worst[1:]))

    def _amount(self, difference: float) -> str:
        unit = "" if self._tensor.dtype.kind == "f" else " level" if difference == 1 else " levels"
        return f"{difference:g}{unit}"

    def _count_text(self) -> str:
        values = f"{self._beyond.sum():,} of {self._values.size:,} values"
        if not self._sample_names:
            return values
        samples = self._beyond.reshape(len(self._sample_names), -1).any(axis=1)
        return f"{values}, in {samples.sum():,} of {samples.size:,} samples"

    def _worst_text(self) -> str:
        where = f"element {self._worst_element}" + (f" of {self._worst_sample}" if self._sample_names else "")
        wanted = str(self._given[self._worst])
        if self._expected is not self._given:
            wanted = f"{self._expected[self._worst]:.0f} (the real value {wanted})"
        return f"{where}, which is {self._values[self._worst]!s} where {wanted} is expected"

    def _worst_entry(self) -> dict[str, Any]:
        return {
            "sample": self._worst_sample,
            "element": self._worst_element,
            "simulated": _for_json(self._values[self._worst].item()),
            "expected": _for_json(self._expected[self._worst].item()),
            "difference": _for_json(self._largest),
        }


def _as_stored(expected: np.ndarray, tensor: Tensor) -> np.ndarray:
    """Floats for a quantised output are real values. They are not clamped, or an output that saturates would pass."""
    quantization = tensor.quantization
    if expected.dtype.kind != "f" or tensor.dtype.kind == "f" or not (quantization and quantization.scale > 0):
        return expected
    with np.errstate(over="ignore"):
        levels = expected.astype(np.float64) / quantization.scale
    return np.trunc(levels + np.copysign(0.5, levels)) + quantization.zero_point


def _for_json(number: float) -> float | str:
    """JSON has no NaN and no infinity."""
    return number if math.isfinite(number) else str(number)
