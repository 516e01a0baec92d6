"""The tensors of an ExecuTorch program, in the bytes that its memory planner gave them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from npudriver import limits
from npudriver.dim_order import from_stored
from npudriver.errors import Error
from npudriver.executorch import MOVE, VIEW, Slot, Storage
from npudriver.program import CpuNode, NpuNode, Program, Tensor, tensors_of


class _Place(NamedTuple):
    slot: Slot
    shape: tuple[int, ...]


def planned_bytes(program: Program) -> int:
    """What the method that runs needs for its tensors. ExecuTorch keeps a delegate's scratch arena apart from them.

    The planner may leave inputs and outputs to the caller, whose buffers count too.
    """
    if not program.storage:
        return 0
    main = program.graphs[0]
    used = (index for node in main.nodes for index in tensors_of((*node.inputs, *node.outputs)))
    planned = (index for index in used if program.storage[index].slot)
    made_by_views = {node.outputs[0] for node in main.nodes if _only_points(node)}
    ends = (index for index in (*main.inputs, *main.outputs) if index not in made_by_views)
    changing = (index for index in (*planned, *ends) if not program.tensors[index].data)
    own = (index for index in changing if not program.storage[index].is_scalar)
    return _buffer_sizes(program.tensors, program.storage, own).total()


def _only_points(node: NpuNode | CpuNode) -> bool:
    return isinstance(node, CpuNode) and node.operator in (VIEW, MOVE) and bool(node.outputs)


def _slot_of(storage: Mapping[int, Storage], index: int) -> Slot:
    """A tensor that the planner left out has a buffer to itself, with a negative number."""
    return storage[index].slot or Slot(~index, 0)


def _buffer_sizes(tensors: Sequence[Tensor], storage: Mapping[int, Storage], indices: Iterable[int]) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for index in indices:
        slot = _slot_of(storage, index)
        sizes[slot.buffer] = max(sizes[slot.buffer], slot.offset + tensors[index].nbytes)
    return sizes


class PlannedMemory:
    """Values go in and out in PyTorch's shape. Memory is set aside at the first use, so timing alone needs none."""

    def __init__(self, program: Program) -> None:
        self._tensors, self._storage = program.tensors, program.storage
        self.reset()

    def reset(self) -> None:
        self._buffers: dict[int, np.ndarray] = {}
        self._places: dict[int, _Place] = {}  # of those that are no longer as the file describes them
        self._moved: dict[int, int] = {}  # the tensor that another now stands for
        self._numbers: dict[int, np.ndarray] = {}

    def read(self, index: int) -> np.ndarray:
        kept = self._storage[index]
        if not kept.is_scalar:
            return self._view(self._moved.get(index, index)).copy()
        if index not in self._numbers:
            return np.frombuffer(kept.initial or b"", self._tensors[index].dtype).reshape(())
        return self._numbers[index]

    def write(self, index: int, value: np.ndarray) -> None:
        if self._storage[index].is_scalar:  # even its type is replaced
            self._numbers[index] = value
            return
        index = self._moved.get(index, index)
        tensor = self._tensors[index]
        if value.dtype != tensor.dtype:
            raise Error(f"tensor '{tensor.name}' took the type {value.dtype}, and was exported as {tensor.dtype}")
        self._resize(index, value.shape)
        self._view(index)[...] = value

    def move(self, source: int, target: int) -> None:
        """The target becomes the very same tensor. A number is copied."""
        if self._storage[source].is_scalar != self._storage[target].is_scalar:
            raise Error(f"'{self._tensors[source].name}' is moved to a value of another kind; is the file damaged?")
        if self._storage[source].is_scalar:
            self._numbers[target] = self.read(source)
        else:
            self._moved[target] = self._moved.get(source, source)

    def share(self, base: int, view: int, sizes: Sequence[Any]) -> None:
        """The view takes the bytes of its base, in a new shape. One of the sizes may be -1."""
        base = self._moved.get(base, base)
        try:
            shape = np.broadcast_to(0, math.prod(self._place(base).shape)).reshape(sizes).shape
        except (TypeError, ValueError):
            raise Error(f"'{self._tensors[base].name}' cannot be viewed in the shape {sizes}") from None
        self._view(base)  # which gives it its bytes
        self._resize(view, shape)
        self._places[view] = _Place(self._place(base).slot, shape)

    def _resize(self, index: int, shape: tuple[int, ...]) -> None:
        tensor, place = self._tensors[index], self._place(index)
        is_within = len(shape) == len(tensor.shape) and math.prod(shape) <= math.prod(tensor.shape)
        if shape != tensor.shape and not (self._storage[index].is_dynamic and is_within):
            raise Error(f"tensor '{tensor.name}' took the shape {shape}, and was exported for {tensor.shape}")
        if shape != place.shape:
            self._places[index] = place._replace(shape=shape)

    def _place(self, index: int) -> _Place:
        return self._places.get(index) or _Place(_slot_of(self._storage, index), self._tensors[index].shape)

    def _view(self, index: int) -> np.ndarray:
        tensor, (slot, shape) = self._tensors[index], self._place(index)
        if slot.buffer not in self._buffers:
            self._allocate(index)
        buffer, count = self._buffers[slot.buffer], math.prod(shape)
        if slot.offset + count * tensor.dtype.itemsize > len(buffer):
            raise Error(f"tensor '{tensor.name}' is larger than the tensor that it is a view of")
        return from_stored(np.ndarray(count, tensor.dtype, buffer, slot.offset), shape, self._storage[index].order)

    def _allocate(self, index: int) -> None:
        """Makes the tensor's own buffer, or else all the planned ones, with what they start with."""
        planned = [other for other, kept in self._storage.items() if kept.slot]
        tensors = planned if self._storage[index].slot else [index]
        sizes = _buffer_sizes(self._tensors, self._storage, tensors)
        total = sizes.total() + sum(map(len, self._buffers.values()))
        limits.require_within(total, limits.MEMORY_BYTES, "the size of the program's tensors in bytes")
        self._buffers |= {buffer: np.zeros(size, np.uint8) for buffer, size in sizes.items()}
        for other in tensors:
            tensor = self._tensors[other]
            if data := self._storage[other].initial or tensor.data:
                self._view(other)[...] = np.frombuffer(data, tensor.dtype).reshape(tensor.shape)
