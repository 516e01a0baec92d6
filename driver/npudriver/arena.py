"""A program's memory, and the tensors in it. The CPU and the NPU work on the very same bytes."""

import numpy as np

from npudriver import limits
from npudriver.dim_order import from_stored
from npudriver.errors import Error
from npudriver.methods.memory import PlannedMemory
from npudriver.program import NpuNode, Placement, Program, Region, Tensor, tensors_of


def initial_value(tensor: Tensor) -> np.ndarray:
    """A constant's data, or what TFLite Micro starts a variable with."""
    if tensor.data:
        if len(tensor.data) != tensor.nbytes:
            raise Error(f"tensor '{tensor.name}' has {len(tensor.data):,} bytes and its shape needs {tensor.nbytes:,}")
        return np.frombuffer(tensor.data, tensor.dtype).reshape(tensor.shape)
    zero = tensor.quantization.zero_point if tensor.quantization and tensor.dtype == np.int8 else 0
    if not -128 <= zero <= 127:
        raise Error(f"tensor '{tensor.name}' is int8, which cannot hold its zero point of {zero}")
    return np.full(tensor.shape, zero, tensor.dtype)


def _unfed_inputs(program: Program) -> list[tuple[NpuNode, Placement]]:
    """What streams read and nothing gives them: variables, which Vela updates in place and does not always mark."""
    given = {index for graph in program.graphs for index in graph.inputs} | program.storage.keys()
    for node in (node for graph in program.graphs for node in graph.nodes):
        given.update(tensors_of(node.outputs))
    return [
        (node, placement)
        for node in program.npu_nodes
        for placement in node.inputs
        if placement.tensor not in given and not program.tensors[placement.tensor].data
    ]


class Arena:
    """A tensor that the program's plan places lives there and nowhere else.

    Any other is kept apart, and is copied to and from the streams that use it. ExecuTorch's all lie in `planned`.
    """

    def __init__(self, program: Program) -> None:
        for memory in program.memories:
            limits.require_within(memory.size or 0, limits.REGION_BYTES, f"the size of the {memory.role} in bytes")
        total = sum(memory.size or 0 for memory in program.memories)
        limits.require_within(total, limits.MEMORY_BYTES, "the size of all regions in bytes")
        self._program = program
        self.buffers = [np.zeros(memory.size or 0, np.uint8) for memory in program.memories]
        self.state = dict.fromkeys(_unfed_inputs(program))
        self.planned = PlannedMemory(program)
        self._apart: dict[int, np.ndarray] = {}
        self._fill()

    def reset(self) -> None:
        for buffer in self.buffers:
            buffer.fill(0)
        self._apart.clear()
        self.planned.reset()
        self._fill()

    def read(self, index: int) -> np.ndarray:
        """The tensor's value at this moment. Later writes leave it alone."""
        if index in self._program.storage:
            return self.planned.read(index)
        if index in self._apart:
            return self._apart[index]
        if index in self._program.plan:
            return self._view(index, self._program.plan[index]).copy()
        return initial_value(self._program.tensors[index])

    def write(self, index: int, value: np.ndarray) -> None:
        """A CPU operator may choose its shape as it runs. A value that then does not fit its place is kept apart."""
        tensor = self._program.tensors[index]
        if index in self._program.storage:
            self.planned.write(index, value)
        elif index in self._program.plan and (value.dtype, value.nbytes) == (tensor.dtype, tensor.nbytes):
            self._view(index, self._program.plan[index])[...] = value.reshape(tensor.shape)
            self._apart.pop(index, None)
        else:
            self._apart[index] = value

    def copy_in(self, node: NpuNode) -> None:
        """Gives a stream those of its inputs that do not lie where it looks for them."""
        for placement in node.inputs:
            place = self._place(node, placement)
            if (node, placement) in self.state or self._lives_at(placement.tensor, place):
                continue
            view, value = self._view(placement.tensor, place), self.read(placement.tensor)
            name = self._program.tensors[placement.tensor].name
            if value.dtype != view.dtype and not {value.dtype.kind, view.dtype.kind} <= set("biu"):
                raise Error(f"tensor '{name}' took the type {value.dtype}, and was compiled for {view.dtype}")
            if value.size != view.size:
                raise Error(f"tensor '{name}' took the shape {value.shape}, and was compiled for {view.shape}")
            view[...] = value.reshape(view.shape)

    def copy_out(self, node: NpuNode) -> None:
        """Takes from a stream those of its outputs that do not live where it leaves them."""
        for placement in node.outputs:
            place = self._place(node, placement)
            if not self._lives_at(placement.tensor, place):
                self.write(placement.tensor, self._view(placement.tensor, place).copy())

    def _fill(self) -> None:
        program = self._program
        for buffer, memory in zip(self.buffers, program.memories, strict=True):
            if memory.data:
                buffer[: len(memory.data)] = np.frombuffer(memory.data, np.uint8)
        variables = {index: place for index, place in program.plan.items() if program.tensors[index].variable}
        variables |= {placement.tensor: self._place(node, placement) for node, placement in self.state}
        for index, place in variables.items():
            self._view(index, place)[...] = initial_value(program.tensors[index])

    def _lives_at(self, index: int, place: Region) -> bool:
        return index not in self._apart and self._program.plan.get(index) == place

    def _place(self, node: NpuNode, placement: Placement) -> Region:
        place = node.place_of(placement)
        if place is None or not self._fits(placement.tensor, place):
            name = self._program.tensors[placement.tensor].name
            raise Error(f"tensor '{name}' at offset {placement.offset} lies outside region {placement.region}")
        return place

    def _fits(self, index: int, place: Region) -> bool:
        return 0 <= place.offset <= len(self.buffers[place.memory]) - self._program.tensors[index].nbytes

    def _view(self, index: int, place: Region) -> np.ndarray:
        tensor, buffer = self._program.tensors[index], self.buffers[place.memory]
        if not self._fits(index, place):
            raise Error(
                f"tensor '{tensor.name}' at offset {place.offset} lies outside the arena of {len(buffer):,} bytes"
            )
        stored: np.ndarray = np.ndarray(tensor.stored_shape, tensor.dtype, buffer, place.offset)
        return from_stored(stored, tensor.shape, tensor.dim_order) if tensor.dim_order else stored
