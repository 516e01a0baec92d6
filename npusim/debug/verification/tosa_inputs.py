"""Random inputs for a TOSA model that keep its result predictable, as far as an input's own readers tell."""

import numpy as np

from npudriver.formats.tosa import Operator, TosaModel
from npudriver.program import Tensor
from npusim.inputs import tensors

_WIDE_BOUND = 1 << 12  # products and sums of such values fit 32 bits
_SHIFTS = ("ARITHMETIC_RIGHT_SHIFT", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")


def random_inputs(model: TosaModel, seed: int) -> list[np.ndarray]:
    generator, arrays = np.random.default_rng(seed), []
    for tensor, usual in zip(model.inputs, tensors.random_inputs(model.inputs, seed), strict=True):
        readers = [operator for operator in model.operators if tensor.name in operator.inputs]
        suited = _suited(tensor, readers, model, generator)
        arrays.append(usual if suited is None else np.asarray(suited, tensor.dtype))
    return arrays


def _suited(
    tensor: Tensor, readers: list[Operator], model: TosaModel, generator: np.random.Generator
) -> np.ndarray | None:
    """None where the usual values do: the whole range of 8 and 16 bits, and a count of 0 or 1 for a loop."""
    for reader in (reader for reader in readers if tensor.name in reader.inputs[1:2]):
        if reader.kind in _SHIFTS:
            return generator.integers(0, 8 * tensor.dtype.itemsize, tensor.shape)
        if reader.kind == "INTDIV":
            return generator.choice([-1, 1], tensor.shape) * generator.integers(1, 100, tensor.shape)
        if reader.kind in ("GATHER", "SCATTER"):  # no row may be written twice
            rows = generator.permutation(model.tensors[reader.inputs[0]].shape[1])
            return np.resize(rows, tensor.shape)
    if tensor.dtype.itemsize >= 4 and all(reader.kind != "WHILE_LOOP" for reader in readers):
        return generator.integers(-_WIDE_BOUND, _WIDE_BOUND, tensor.shape)
    return None
