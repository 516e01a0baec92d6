"""Writes layers' outputs as JSON lines, in the form of Arm NN's Debug layer."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from npudriver import files
from npudriver.errors import Error
from npusim.results.layer_outputs import LayerOutput

_NAME_CHARACTERS = 80  # of a layer's name in a file's


@contextmanager
def dump_tensors(
    path: files.PathLike,
    only: Sequence[str] = (),
    *,
    dequantise: bool = False,
    statistics: bool = False,
    npy: files.PathLike | None = None,
) -> Iterator[Callable[[LayerOutput], None]]:
    """A context manager that gives a callback for `on_layer`, which writes each layer's output as a line of JSON.

    `only` keeps the layers whose names contain one of its strings, or match one as a pattern with `*` and `?`.
    `dequantise` gives real values, and `statistics` gives `mean` and `std` in place of the values. With `npy`, the
    values go to files in that folder. The files appear when the `with` block ends, and not at all if it fails.
    """
    patterns = [only] if isinstance(only, str) else only
    numbers = count()
    with ExitStack() as stack:
        lines = stack.enter_context(stack.enter_context(files.replacing(path)).open("w", encoding="utf-8"))

        def write(output: LayerOutput) -> None:
            if patterns and not any(part in output.name or fnmatchcase(output.name, part) for part in patterns):
                return
            values, number = _real(output) if dequantise else output.values, next(numbers)
            entry = {"layer": output.name, "outputSlot": output.slot, "shape": values.shape}
            entry |= {"tensor": output.tensor} if output.tensor not in ("", output.name) else {}
            entry |= _measured(values, ("min", "max", "mean", "std") if statistics else ("min", "max"))
            if npy is not None:
                stem = re.sub(r"[^A-Za-z0-9_-]+", "_", output.name)[-_NAME_CHARACTERS:]
                entry["file"] = name = f"{number:04}_{stem}.npy"
                content = io.BytesIO()
                np.save(content, values)
                stack.enter_context(files.replacing(Path(npy, name))).write_bytes(content.getvalue())
            elif not statistics:
                entry["data"] = _plain(values)
            print(json.dumps(entry), file=lines)

        yield write
        if patterns and not next(numbers):
            raise Error(f"no layer with an output has a name like {' or '.join(map(repr, patterns))}")


def _real(output: LayerOutput) -> np.ndarray:
    if found := output.quantization:
        return ((output.values.astype(np.float64) - found.zero_point) * found.scale).astype(np.float32)
    if output.source_tensor is None and output.values.dtype.kind in "iu":
        remedy = "give its source model if that is a .tflite, since TOSA and a delegate's layers keep no scales"
        raise Error(f"the file holds no scale for '{output.name}', so it cannot be dequantised; {remedy}")
    return output.values.astype(np.float32)


def _measured(values: np.ndarray, measures: Sequence[str]) -> dict[str, Any]:
    return {name: _plain(np.asarray(getattr(values, name)())) if values.size else None for name in measures}


def _plain(values: np.ndarray) -> Any:
    """JSON has no infinity and no NaN, so those are null."""
    return (np.where(np.isfinite(values), values.astype(object), None) if values.dtype.kind == "f" else values).tolist()  # type: ignore[call-overload]
