"""One stream with its memories and the places of its tensors: all that Vela's raw output says."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from npudriver.errors import Error, Fault
from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.registers import REGIONS
from npudriver.isa.stream import decode
from npudriver.npus import Npu
from npudriver.payload import Payload, target_npu
from npudriver.program import Graph, Memory, NpuNode, Placement, Program, Quantization, Region, Tensor

GUESSED_TYPES = "the file keeps no types, so tensors are signed unless the stream takes them as uint8"
_USUAL_RANK = 4
_UNPLANNED = (-1, 2**64 - 1, 2**64)  # an input that is never read has offset -1, which NumPy may make a float


class Operand(NamedTuple):
    shape: tuple[int, ...]
    element_size: int
    region: int
    offset: int
    quantization: Quantization | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.element_size


@dataclass(frozen=True)
class Partition:
    payload: Payload
    memories: Mapping[int, Memory]  # by region
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    variables: Sequence[Operand] = ()

    def __post_init__(self) -> None:
        for operand in self.operands:
            if min(operand.shape, default=0) < 0 or operand.element_size not in (1, 2, 4, 8):
                raise Error(f"it is damaged: a tensor has shape {operand.shape} of {operand.element_size}-byte values")
        for region in (*self.memories, *(operand.region for operand in self.operands)):
            if region not in range(REGIONS):
                raise Error(f"it is damaged: it names region {region}, and there are {REGIONS}")

    @property
    def operands(self) -> list[Operand]:
        return [*self.inputs, *self.outputs, *self.variables]

    def node(self, name: str, tensors: Sequence[int], memories: list[Memory]) -> NpuNode:
        """`tensors` stand for the operands. The node's memories join `memories`, where scratch is shared."""
        own = {operand.region: Memory("arena") for operand in self.operands} | dict(self.memories)
        regions = {number: Region(_join(memories, memory, number in (1, 2))) for number, memory in own.items()}
        placed = [Placement(index, at.region, at.offset) for index, at in zip(tensors, self.operands, strict=True)]
        inputs, rest = placed[: len(self.inputs)], placed[len(self.inputs) :]
        outputs, variables = rest[: len(self.outputs)], rest[len(self.outputs) :]
        inputs = [at for at in inputs if at.offset not in _UNPLANNED]
        return NpuNode(name, self.payload, regions, (*inputs, *variables), tuple(outputs))

    def program(self, name: str, requested: Npu | None) -> Program:
        npu = target_npu([self.payload], requested)
        tensors = tuple(self._tensors(npu))
        memories: list[Memory] = []
        indices = tuple(range(len(tensors)))
        node = self.node(name, indices, memories)
        graph = Graph(name, indices[: len(self.inputs)], indices[len(self.inputs) :][: len(self.outputs)], (node,))
        return Program(npu, (graph,), tensors, tuple(memories)).assuming(GUESSED_TYPES)

    def _tensors(self, npu: Npu) -> Iterator[Tensor]:
        reads, writes = _accesses(self.payload, npu, ("IFM", "IFM2")), _accesses(self.payload, npu, ("OFM",))
        groups = {"input": self.inputs, "output": self.outputs, "variable": self.variables}
        for role, operands in groups.items():
            for position, operand in enumerate(operands):
                signs = (  # memory is reused, so only an input's first reader and an output's last writer count
                    signed
                    for region, base, signed in (reversed(writes) if role == "output" else reads)
                    if region == operand.region and 0 <= base - operand.offset < operand.nbytes
                )
                is_uint8 = operand.element_size == 1 and not next(signs, True)
                dtype = np.dtype("u1" if is_uint8 else f"<i{operand.element_size}")
                shape = operand.shape
                while len(shape) > _USUAL_RANK and shape[0] == 1:
                    shape = shape[1:]
                yield Tensor(f"{role}{position}", shape, dtype, operand.quantization, variable=role == "variable")


def _join(memories: list[Memory], memory: Memory, is_scratch: bool) -> int:
    """The first arena and the first fast memory are the scratch of every partition, so they grow to the largest."""
    index = next((n for n, other in enumerate(memories) if is_scratch and other.role == memory.role), len(memories))
    if index == len(memories):
        memories.append(memory)
    elif (memory.size or 0) > (memories[index].size or 0):
        memories[index] = memory
    return index


def _accesses(payload: Payload, npu: Npu, feature_maps: Sequence[str]) -> list[tuple[Any, ...]]:
    """The region, address and signedness that each kernel operation has set for these feature maps."""
    state: dict[str, Any] = {}
    accesses = []
    with suppress(Fault):  # a broken stream is reported when it runs
        for found in decode(payload.stream, npu):
            state[found.command.name] = next(iter(found.fields.values()), 0)
            for name in feature_maps if found.command.name in KERNEL_COMMANDS else ():
                keys = [f"SET_{name}_{register}" for register in ("REGION", "BASE0", "PRECISION")]
                if state.keys() >= set(keys):
                    accesses.append(tuple(state[key] for key in keys))
    return accesses
