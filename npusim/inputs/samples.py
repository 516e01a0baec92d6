"""Tensors in files: a model's inputs, one at a time or as a data set, and its outputs."""

import io
import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from npudriver import files
from npudriver.errors import Error
from npudriver.program import Tensor
from npusim.inputs import images
from npusim.inputs.sample_table import Table, is_table, read_table
from npusim.inputs.tensor_files import SUFFIXES, InputReader, described, tensor_files_in
from npusim.inputs.tensors import checked_input, fits
from npusim.support.text import counted, printable

_log = logging.getLogger(__name__)

_SAMPLE_LIST, _SAMPLE_LIST_VERSION = "samples.json", 1


class _Source:
    """The values of one input: a file's, those along a leading axis, or those of many files, read as needed."""

    def __init__(self, tensor: Tensor, path: files.PathLike, pixel_range: images.PixelRange | None) -> None:
        self._tensor, self.reader = tensor, InputReader(tensor, pixel_range)
        self.folder = Path(path) if os.path.isdir(path) else None
        self.table = read_table(path, tensor) if is_table(path, tensor) else None
        self.is_data_set = True
        self._rows: np.ndarray | None = None
        self.skipped = ""
        if self.folder:
            self._take_folder(self.folder)
        elif self.table is None:
            self._take_array(path, self._read(path, batches=True))
        elif self.table.values is None:
            self._take_files(Path(path).parent, self.table.files)
        else:
            self._take_rows(path, self._checked(path, self.table.values, len(self.table.values)))

    def _take_folder(self, folder: Path) -> None:
        found = tensor_files_in(folder, (*SUFFIXES, *images.UNREAD_SUFFIXES))
        names = [name for name in found if name.lower().endswith(SUFFIXES)]
        if others := [name for name in found if not name.lower().endswith(SUFFIXES)]:
            self.skipped = _noting_other_pictures(folder, others)
        if not names:
            raise Error(f"the folder {folder} holds no input file ({', '.join(SUFFIXES)})")
        self._take_files(folder, names)

    def _take_files(self, folder: Path, names: list[str]) -> None:
        self.names, self._paths = names, [folder / name for name in names]
        self.sample(0)  # which finds a wrong folder early, and the rule for its pictures

    def _take_array(self, path: files.PathLike, array: np.ndarray) -> None:
        self.is_data_set = array.shape != self._tensor.shape
        self._take_rows(path, array.reshape(-1, *self._tensor.shape) if self.is_data_set else array[np.newaxis])

    def _take_rows(self, path: files.PathLike, rows: np.ndarray) -> None:
        self.names, self._rows = [f"{Path(path).name}[{row}]" for row in range(len(rows))], rows

    def sample(self, index: int) -> np.ndarray:
        if self._rows is None:
            return self._read(self._paths[index], batches=False)
        return self._rows[index if self.is_data_set else 0]

    def _read(self, path: files.PathLike, batches: bool) -> np.ndarray:
        tensor, (file, array_name) = self._tensor, files.split_path(path)
        data = files.read_bytes(file)
        try:
            array = self.reader.decode(data, file.suffix.lower(), array_name)
        except Error as error:
            raise Error(f"{path}: {error}") from None
        is_batch = array.size and not fits(tensor, array.shape) and fits(tensor, array.shape[1:])
        return self._checked(path, array, len(array) if batches and is_batch else None)

    def _checked(self, path: files.PathLike, array: np.ndarray, rows: int | None) -> np.ndarray:
        try:
            return checked_input(self._tensor, array, self.reader.doubts, rows)
        except Error as error:
            raise Error(f"{path}: {error}") from None


class Samples:
    """Reads the inputs of one inference, or of a whole data set, from files.

    `tensors` is `Simulator.inputs`, and `paths` gives one file, folder or table for each. `pixel_range` is the real
    values of black and white in pictures. Iterating yields a list of arrays for each sample. The attribute `names`
    lists the samples' names, and is None unless this is a data set.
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
            needed = ", ".join(f"'{tensor.name}' ({described(tensor)})" for tensor in tensors) or "none"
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
        return list(dict.fromkeys(source.reader.image_rule for source in self._sources if source.reader.image_rule))

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that was assumed about the files that have been read so far."""
        said = (line for source in self._sources for line in source.reader.doubts or [source.reader.raw_rule])
        return [*self.image_rules, *filter(None, said), *(source.skipped for source in self._sources if source.skipped)]


# For the package's own tools. These are functions, so that they are no part of the public class.


def labelled_table_of(samples: Samples) -> Table | None:
    """The first table with a label column."""
    return next((source.table for source in samples._sources if source.table and source.table.labels), None)


def folder_of(samples: Samples) -> Path | None:
    """The folder that holds the files which `names` lists."""
    return next((source.folder for source in samples._sources if source.is_data_set), None)


def output_file(folder: files.PathLike, index: int) -> Path:
    return Path(folder, f"output{index}.npy")


def write_outputs(
    arrays: Sequence[np.ndarray], folder: files.PathLike, names: Sequence[str] | None = None
) -> list[Path]:
    """`names` are those of a data set's samples."""
    contents = {}
    for index, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.save(buffer, array)
        contents[output_file(folder, index)] = buffer.getvalue()
    if names:
        listing = {"version": _SAMPLE_LIST_VERSION, "samples": list(names)}
        contents[Path(folder, _SAMPLE_LIST)] = json.dumps(listing, indent=1).encode()
    files.write_files(contents)
    return list(contents)


def _noting_other_pictures(folder: Path, others: Sequence[str]) -> str:
    """They would be missed in silence, and an accuracy would be of the rest alone."""
    note = (
        f"{folder} has {counted(len(others), 'picture')} that npusim leaves out, such as {others[0]}; use PNG or JPEG"
    )
    _log.warning("%s", printable(note))
    return note
