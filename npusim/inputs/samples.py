"""Tensors in files: a model's inputs, one at a time or as a data set, and its outputs."""

import io
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from npudriver import files
from npudriver.dim_order import as_stored, from_stored
from npudriver.errors import Error
from npudriver.formats import c_array
from npudriver.program import Tensor
from npusim.inputs import images
from npusim.inputs.tensors import Doubts, checked_input, conversion_hint, fits

_SAMPLE_SUFFIXES = (".npy", ".bin", ".raw", ".dat", *images.SUFFIXES, *c_array.SUFFIXES)
_SAMPLE_LIST, _SAMPLE_LIST_VERSION = "samples.json", 1


class _Source:
    """The values of one input: a file's, those along a leading axis, or those of a folder's files, read as needed."""

    def __init__(self, tensor: Tensor, path: files.PathLike, pixel_range: images.PixelRange | None) -> None:
        self._tensor, self._path, self._pixel_range = tensor, path, pixel_range
        self.image_rule = self.raw_rule = ""
        self.doubts = Doubts()
        self._rows: np.ndarray | None = None
        if os.path.isdir(path):
            self.is_data_set, self.names = True, _sample_files(Path(path))
            self.sample(0)  # which finds a wrong folder early, and the rule for its pictures
            return
        array = self._read(path, batches=True)
        self.is_data_set = array.shape != tensor.shape
        self._rows = array.reshape(-1, *tensor.shape) if self.is_data_set else array[np.newaxis]
        self.names = [f"{Path(path).name}[{row}]" for row in range(len(self._rows))]

    def sample(self, index: int) -> np.ndarray:
        if self._rows is None:
            return self._read(Path(self._path, self.names[index]), batches=False)
        return self._rows[index if self.is_data_set else 0]

    def _read(self, path: files.PathLike, batches: bool) -> np.ndarray:
        tensor, (file, array_name) = self._tensor, files.split_path(path)
        data = files.read_bytes(file)
        try:
            array = self._decode(data, file.suffix.lower(), array_name)
            is_batch = array.size and not fits(tensor, array.shape) and fits(tensor, array.shape[1:])
            return checked_input(tensor, array, self.doubts, len(array) if batches and is_batch else None)
        except Error as error:
            raise Error(f"{path}: {error}") from None

    def _decode(self, data: bytes, suffix: str, array_name: str) -> np.ndarray:
        tensor = self._tensor
        if data.startswith(np.lib.format.MAGIC_PREFIX) or suffix == ".npy":
            return _from_npy(data)
        if array_name or suffix in c_array.SUFFIXES:
            return self._from_c(c_array.read_array(data, array_name))
        # Raw data can start as a JPEG does.
        if suffix in images.SUFFIXES or (data.startswith(images.MAGICS) and len(data) != tensor.nbytes):
            self.image_rule = images.rule(tensor, self._pixel_range)
            return images.read_image(tensor, data, self._pixel_range)
        if suffix == ".npz":
            raise Error("it is an archive of arrays; save the one for this input as a .npy file")
        return self._from_raw(data, "it is not a .npy file, a C file or a picture, and as raw data it")

    def _from_c(self, array: c_array.CArray) -> np.ndarray:
        """Bytes, and elements like the tensor's, are copied as memcpy would; other types give their values."""
        tensor, written = self._tensor, array.values()
        same_width = array.dtype.itemsize == tensor.dtype.itemsize
        alike = same_width and (array.dtype.kind == "f") == (tensor.dtype.kind == "f")
        if alike or array.dtype.itemsize == 1:
            copied = self._from_raw(array.to_bytes(), f"the array '{array.name}'")
            if alike and tensor.dtype.kind in "iu" and (as_stored(copied, tensor.dim_order).ravel() != written).any():
                other_sign = np.dtype(f"{'u' if tensor.dtype.kind == 'i' else 'i'}{tensor.dtype.itemsize}")
                self.doubts.add(
                    f"input '{tensor.name}' is {tensor.dtype} and was given a C array of {other_sign} values, "
                    f"whose bits were copied as memcpy would{conversion_hint(other_sign, tensor)}"
                )
            return copied
        if len(written) != math.prod(tensor.shape):
            raise Error(
                f"the array '{array.name}' has {len(written):,} values where input '{tensor.name}' "
                f"({_described(tensor)}) needs {math.prod(tensor.shape):,}"
            )
        return from_stored(written, tensor.shape, tensor.dim_order)

    def _from_raw(self, data: bytes, subject: str) -> np.ndarray:
        tensor = self._tensor
        if len(data) != tensor.nbytes:
            raise Error(
                f"{subject} has {len(data):,} bytes where input '{tensor.name}' "
                f"({_described(tensor)}) needs {tensor.nbytes:,}"
            )
        hint = conversion_hint(np.dtype(np.uint8), tensor)
        self.raw_rule = f"the bytes for input '{tensor.name}' are {tensor.dtype} already{hint}"
        return from_stored(np.frombuffer(data, tensor.dtype), tensor.shape, tensor.dim_order)


class Samples:
    """Reads the inputs of one inference, or of a whole data set, from files.

    `tensors` is `Simulator.inputs`, and `paths` gives one file or folder for each. `pixel_range` is the real values of
    black and white in pictures. Iterating yields a list of arrays for each sample. The attribute `names` lists the
    samples' names, and is None unless this is a data set.
    """

    def __init__(
        self,
        tensors: Sequence[Tensor],
        paths: files.PathLike | Sequence[files.PathLike],
        pixel_range: tuple[float, float] | None = None,
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        pixels = None if pixel_range is None else images.PixelRange.parse(",".join(map(str, pixel_range)))
        if len(paths) != len(tensors):
            needed = ", ".join(f"'{tensor.name}' ({_described(tensor)})" for tensor in tensors) or "none"
            raise Error(f"the number of input files is {len(paths)} and the model takes {len(tensors)}: {needed}")
        self._sources = [_Source(tensor, path, pixels) for tensor, path in zip(tensors, paths, strict=True)]
        sets = [source.names for source in self._sources if source.is_data_set]
        if len(set(map(len, sets))) > 1:
            raise Error(f"the inputs hold different numbers of samples: {', '.join(str(len(s)) for s in sets)}")
        self.names = sets[0] if sets else None  # None unless it is a data set

    def __len__(self) -> int:
        return len(self.names) if self.names else 1

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        return ([source.sample(index) for source in self._sources] for index in range(len(self)))

    @property
    def image_rules(self) -> list[str]:
        """How the pictures that have been read were turned into tensors."""
        return list(dict.fromkeys(source.image_rule for source in self._sources if source.image_rule))

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that was assumed about the files that have been read so far."""
        said = (line for source in self._sources for line in source.doubts or [source.raw_rule])
        return [*self.image_rules, *filter(None, said)]


def write_outputs(
    arrays: Sequence[np.ndarray], folder: files.PathLike, names: Sequence[str] | None = None
) -> list[Path]:
    """`names` are those of a data set's samples."""
    contents = {}
    for index, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.save(buffer, array)
        contents[Path(folder, f"output{index}.npy")] = buffer.getvalue()
    if names:
        listing = {"version": _SAMPLE_LIST_VERSION, "samples": list(names)}
        contents[Path(folder, _SAMPLE_LIST)] = json.dumps(listing, indent=1).encode()
    files.write_files(contents)
    return list(contents)


def _sample_files(folder: Path) -> list[str]:
    """With numbers in order of value, so that frame2 comes before frame10."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [
        path.as_posix()
        for path in found
        if path.suffix.lower() in _SAMPLE_SUFFIXES and not any(part.startswith(".") for part in path.parts)
    ]
    if not names:
        raise Error(f"the folder {folder} holds no input file ({', '.join(_SAMPLE_SUFFIXES)})")
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda number: number[0].zfill(32), name), name))


def _described(tensor: Tensor) -> str:
    return f"{'x'.join(map(str, tensor.shape)) or 'one'} {tensor.dtype}"


def _from_npy(data: bytes) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError) as error:
        raise Error(f"it is not a readable .npy file of numbers: {error}") from None
