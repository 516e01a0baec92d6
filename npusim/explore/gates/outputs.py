"""The gate on a run's values, which holds each output against the one that was expected."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npudriver.errors import Error
from npudriver.program import Program, Tensor
from npusim.explore.gates.difference import Difference
from npusim.explore.gates.gate import Gate
from npusim.inputs.expected import expected_files, read_expected
from npusim.support.text import shorten

_log = logging.getLogger(__name__)

_NAME_WIDTH = 48


class Expectation:
    """Made before the run, so that files which cannot fit are refused at once."""

    def __init__(
        self, program: Program, paths: Sequence[str], tolerance: float, sample_names: Sequence[str] | None
    ) -> None:
        self._outputs, self._tolerance, self._sample_names = program.outputs, tolerance, sample_names
        self._sample_count = len(sample_names) if sample_names else 1
        if not any(tensor.nbytes for tensor in program.outputs):
            raise Error("the file names no outputs, so --expect has nothing to compare")
        _require_usable(tolerance, program.outputs)
        self.files = expected_files(paths, program.outputs, sample_names)
        self._expected = {
            position: read_expected(self.files[position], program.tensors[index], self._sample_count)
            for position, index in enumerate(program.graphs[0].outputs)
            if _has_settled_shape(program, index)
        }

    def gates(self, outputs: Sequence[np.ndarray]) -> list[Gate]:
        if not any(values.size for values in outputs):
            raise Error("the run's outputs are empty, so --expect has nothing to compare")
        return [self._gate(position, values) for position, values in enumerate(outputs)]

    def _gate(self, position: int, values: np.ndarray) -> Gate:
        tensor, expected = self._outputs[position], self._expected.get(position)
        if expected is None or expected.size != values.size:
            tensor = replace(tensor, shape=self._shape_of_a_sample(tensor, values), dtype=values.dtype)
            expected = read_expected(self.files[position], tensor, self._sample_count)
        found = Difference(tensor, values.reshape(expected.shape), expected, self._tolerance, self._sample_names)
        figures = {"output": position, "name": tensor.name, **found.to_dict()}
        message = f"output {position} '{shorten(tensor.name, _NAME_WIDTH)}' {found.text}"
        return Gate("expect", found.is_tolerated, message, figures)

    def _shape_of_a_sample(self, tensor: Tensor, values: np.ndarray) -> tuple[int, ...]:
        """A data set's samples may have taken the place of a batch axis of one."""
        if not self._sample_names:
            return values.shape
        return (1, *values.shape[1:]) if values.ndim == len(tensor.shape) else values.shape[1:]


def _has_settled_shape(program: Program, index: int) -> bool:
    """A custom operator's outputs may have no shape until it runs, and a dynamic shape is only a bound."""
    is_dynamic = index in program.storage and program.storage[index].is_dynamic
    return bool(program.tensors[index].shape) and not is_dynamic


def _require_usable(tolerance: float, outputs: Sequence[Tensor]) -> None:
    if tolerance % 1 and all(tensor.dtype.kind != "f" for tensor in outputs):
        raise Error(f"the outputs are integers, so --tolerance counts whole levels and cannot be {tolerance:g}")
    for tensor in outputs:
        if tensor.dtype.kind in "iu" and tolerance >= 2 ** (8 * tensor.dtype.itemsize) - 1:
            _log.warning("--tolerance %g lets any value of the %s %r pass", tolerance, tensor.dtype, tensor.name)
