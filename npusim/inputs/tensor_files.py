"""One tensor's values in a file: .npy, raw bytes, a C array or a picture."""

import io
import math
import re
import sys
import warnings
from pathlib import Path

import numpy as np

from npudriver import files
from npudriver.dim_order import as_stored, from_stored
from npudriver.errors import Error
from npudriver.formats import c_array
from npudriver.program import Tensor
from npusim.inputs import images
from npusim.inputs.tensors import Doubts, conversion_hint

SUFFIXES = (".npy", ".bin", ".raw", ".dat", *images.SUFFIXES, *c_array.SUFFIXES)


class TensorReader:
    """Decodes files for one tensor. A .npy file keeps its own shape and type, which the caller must check."""

    def __init__(self, tensor: Tensor, subject: str) -> None:
        """`subject` names the tensor in messages."""
        self._tensor, self._subject = tensor, subject

    def decode(self, data: bytes, suffix: str, array_name: str) -> np.ndarray:
        if data.startswith(np.lib.format.MAGIC_PREFIX) or suffix == ".npy":
            return _from_npy(data)
        if array_name or suffix in c_array.SUFFIXES:
            return self._from_c(c_array.read_array(data, array_name))
        # Raw data can start as a JPEG does.
        if suffix in images.SUFFIXES or (data.startswith(images.MAGICS) and len(data) != self._tensor.nbytes):
            return self._from_picture(data)
        if suffix == ".npz":
            raise Error(f"it is an archive of arrays; save the one for {self._subject} as a .npy file")
        return self._from_raw(data, "it is not a .npy file, a C file or a picture, and as raw data it")

    def _from_picture(self, data: bytes) -> np.ndarray:
        raise Error(f"a picture does not give the exact values of {self._subject}; save them as a .npy file")

    def _from_c(self, array: c_array.CArray) -> np.ndarray:
        """Bytes, and elements like the tensor's, are copied as memcpy would; other types give their values."""
        tensor, written = self._tensor, array.values()
        if self._is_alike(array) or array.dtype.itemsize == 1:
            return self._from_raw(array.to_bytes(), f"the array '{array.name}'")
        if len(written) != math.prod(tensor.shape):
            raise Error(
                f"the array '{array.name}' has {len(written):,} values where {self._subject} "
                f"({described(tensor)}) needs {math.prod(tensor.shape):,}"
            )
        return from_stored(written, tensor.shape, tensor.dim_order)

    def _is_alike(self, array: c_array.CArray) -> bool:
        ours, theirs = self._tensor.dtype, array.dtype
        return theirs.itemsize == ours.itemsize and (theirs.kind == "f") == (ours.kind == "f")

    def _from_raw(self, data: bytes, origin: str) -> np.ndarray:
        tensor = self._tensor
        if len(data) != tensor.nbytes:
            raise Error(
                f"{origin} has {len(data):,} bytes where {self._subject} ({described(tensor)}) needs {tensor.nbytes:,}"
            )
        return from_stored(np.frombuffer(data, tensor.dtype), tensor.shape, tensor.dim_order)


class InputReader(TensorReader):
    """Takes pictures too, and notes what it had to assume."""

    def __init__(self, tensor: Tensor, pixel_range: images.PixelRange | None) -> None:
        super().__init__(tensor, f"input '{tensor.name}'")
        self._pixel_range = pixel_range
        self.image_rule = self.raw_rule = ""
        self.doubts = Doubts()

    def _from_picture(self, data: bytes) -> np.ndarray:
        self.image_rule = images.rule(self._tensor, self._pixel_range)
        return images.read_image(self._tensor, data, self._pixel_range)

    def _from_c(self, array: c_array.CArray) -> np.ndarray:
        tensor, copied = self._tensor, super()._from_c(array)
        has_same_bits = self._is_alike(array) and tensor.dtype.kind in "iu"
        if has_same_bits and (as_stored(copied, tensor.dim_order).ravel() != array.values()).any():
            other_sign = np.dtype(f"{'u' if tensor.dtype.kind == 'i' else 'i'}{tensor.dtype.itemsize}")
            self.doubts.add(
                f"{self._subject} is {tensor.dtype} and was given a C array of {other_sign} values, "
                f"whose bits were copied as memcpy would{conversion_hint(other_sign, tensor)}"
            )
        return copied

    def _from_raw(self, data: bytes, origin: str) -> np.ndarray:
        values = super()._from_raw(data, origin)
        hint = conversion_hint(np.dtype(np.uint8), self._tensor)
        self.raw_rule = f"the bytes for {self._subject} are {self._tensor.dtype} already{hint}"
        return values


def tensor_files_in(folder: files.PathLike, suffixes: tuple[str, ...] = SUFFIXES) -> list[str]:
    """With numbers in order of value, so that frame2 comes before frame10."""
    found = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    names = [
        path.as_posix()
        for path in found
        if path.suffix.lower() in suffixes and not any(part.startswith(".") for part in path.parts)
    ]
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda number: number[0].zfill(32), name), name))


def described(tensor: Tensor) -> str:
    return f"{'x'.join(map(str, tensor.shape)) or 'one'} {tensor.dtype}"


def _from_npy(data: bytes) -> np.ndarray:
    """Its header is checked first, so that no memory is taken for values that are not there."""
    file, refusal = io.BytesIO(data), "it is not a readable .npy file of numbers"
    try:
        major, _ = np.lib.format.read_magic(file)
        read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about a header that an old release wrote
            shape, is_fortran, dtype = read_header(file)
    except Exception:  # the header is parsed as Python, which meets damage with errors of every kind
        raise Error(f"{refusal}: its header is missing, truncated or damaged") from None
    if dtype.kind not in "biufc":
        raise Error(f"{refusal}: it holds {'Python objects' if dtype.hasobject else dtype}")
    if not all(0 <= size <= sys.maxsize for size in shape):
        raise Error(f"{refusal}: its header gives an impossible shape")
    try:
        values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
        return values.reshape(shape, order="F" if is_fortran else "C").copy()
    except (ValueError, TypeError, OverflowError):
        raise Error(f"{refusal}: its values do not fill the shape {shape}; is it truncated?") from None
