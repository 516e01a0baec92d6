"""The outputs that a run should give, from users' files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from npudriver import files
from npudriver.errors import Error
from npudriver.program import Tensor
from npusim.inputs.samples import output_file
from npusim.inputs.tensor_files import TensorReader, tensor_files_in
from npusim.inputs.tensors import conversion_hint, fits, in_shape
from npusim.support.text import counted


def expected_files(
    paths: Sequence[str], outputs: Sequence[Tensor], sample_names: Sequence[str] | None
) -> list[list[Path]]:
    """For each output, the one file that has all its samples, or a file for each sample."""
    if len(paths) == 1 and (written := _written_by_a_run(paths[0], len(outputs), len(sample_names or ()))):
        if len(written) != len(outputs):
            raise Error(f"{paths[0]} holds {len(written)} of a run's output files, and {_listed(outputs)}")
        return [[path] for path in written]
    if len(paths) != len(outputs):
        raise Error(f"the number of --expect files is {len(paths)}, and {_listed(outputs)}; give one for each")
    return [_in_folder(Path(path), sample_names) if os.path.isdir(path) else [Path(path)] for path in paths]


def _listed(outputs: Sequence[Tensor]) -> str:
    names = ", ".join(f"'{tensor.name}'" for tensor in outputs)
    return f"the model has {counted(len(outputs), 'output')}: {names}"


def _written_by_a_run(folder: str, output_count: int, sample_count: int) -> list[Path]:
    """output0.npy, output1.npy and so on, unless they are the samples of a model's only output."""
    if not os.path.isdir(folder):
        return []
    found = list(takewhile(os.path.isfile, (output_file(folder, index) for index in count())))
    return [] if output_count == 1 and len(found) == sample_count else found


def _in_folder(folder: Path, sample_names: Sequence[str] | None) -> list[Path]:
    """Paired with the samples by name if they are named after them, and otherwise in order."""
    names, needed = tensor_files_in(folder), len(sample_names) if sample_names else 1
    if len(names) != needed:
        raise Error(
            f"the number of expected outputs in the folder {folder} is {len(names):,}, and the run needs {needed:,}"
        )
    by_stem = {_stem(name): name for name in names}
    if sample_names and len(by_stem) == needed and by_stem.keys() == set(map(_stem, sample_names)):
        names = [by_stem[_stem(name)] for name in sample_names]
    return [folder / name for name in names]


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def read_expected(paths: Sequence[Path], tensor: Tensor, sample_count: int) -> np.ndarray:
    """With the samples along a new first axis. Floats stay floats even if the output is of integers."""
    arrays = [_read(path, tensor, sample_count // len(paths)) for path in paths]
    for path, array in zip(paths, arrays, strict=True):
        if (array.dtype.kind == "f") != (arrays[0].dtype.kind == "f"):
            raise Error(f"one of {paths[0]} and {path} holds floats and the other integers; save them alike")
    return np.concatenate(arrays)


def _read(path: Path, tensor: Tensor, sample_count: int) -> np.ndarray:
    file, array_name = files.split_path(path)
    data = files.read_bytes(file)
    subject = f"output '{tensor.name}'" + f" for {sample_count:,} samples" * (sample_count > 1)
    try:
        array = TensorReader(_repeated(tensor, sample_count), subject).decode(data, file.suffix.lower(), array_name)
        if sample_count == 1 and fits(tensor, array.shape):
            array = array[np.newaxis]
        elif array.shape[:1] != (sample_count,) or not fits(tensor, array.shape[1:]):
            needed = _repeated(tensor, sample_count).shape
            raise Error(f"it has the shape {array.shape} where {subject} has the shape {needed}")
        return in_shape(tensor, _in_type(array, tensor), sample_count)
    except Error as error:
        raise Error(f"{path}: {error}") from None


def _repeated(tensor: Tensor, sample_count: int) -> Tensor:
    """The samples end to end, as one tensor."""
    if sample_count == 1:
        return tensor
    order = (0, *(axis + 1 for axis in tensor.dim_order)) if tensor.dim_order else ()
    return replace(tensor, shape=(sample_count, *tensor.shape), dim_order=order)


def _in_type(array: np.ndarray, tensor: Tensor) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise Error(f"it holds {array.dtype}, and output '{tensor.name}' is {tensor.dtype}")
    if array.dtype.kind == "f" and tensor.dtype.kind != "f":
        return array
    with np.errstate(all="ignore"):  # as in C, a double that is too large is infinite, and a signalling NaN is quiet
        typed = array.astype(tensor.dtype)
    if tensor.dtype.kind != "f" and (typed != array).any():
        cause = (
            f"it holds {array.dtype} from {array.min()} to {array.max()}, and output '{tensor.name}' is {tensor.dtype}"
        )
        raise Error(cause + conversion_hint(array.dtype, tensor).replace("pixels", "values"))
    return typed
