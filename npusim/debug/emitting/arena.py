"""The arena that TFLite Micro needs on a 32-bit CPU, found by following `AllocateTensors` step by step.

Tensors lie at the arena's head, and records that last lie at its tail. Before the tensors have their places, the head
holds records that do not last, and for a small model those can be what needs the most room.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npudriver.isa.registers import ALIGNMENT
from npusim.debug.emitting.cmsis import Build
from npusim.debug.emitting.kernels import KERNELS
from npusim.debug.emitting.model import UNPLACED, Model, Node, Tensor
from npusim.debug.emitting.planner import Buffer, Lifetimes, planned_bytes
from npusim.debug.emitting.requests import EVAL_TENSOR_BYTES, requests_of
from npusim.support.arithmetic import round_up

MARGIN = 256  # for an arena that is not aligned, and for the small differences between releases

# The sizes of TFLite Micro's own records, in bytes.
_WORD = 4
_ALLOCATORS = 36 + 44 + 36  # the arena's, the planner and the model's
_OPTIONS_ALLOCATOR = 8
_SUBGRAPH = 8
_NODE = 32
_FULL_TENSOR, _QUANTIZATION = 40, 12
_RESOURCES, _RESOURCE = 12, 20
_SCRATCH_REQUEST, _SPARE_REQUESTS = 12, 12
_LIFETIME, _PLANNER_ENTRY = 24, 40

# These open each operand once while they prepare. The others are taken to open all but a bias twice, as some do.
_OPEN_ONCE = ("FULLY_CONNECTED", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM", "ethos-u")


class Arena(NamedTuple):
    """With one build of the kernels."""

    tensors: int  # with the kernels' scratch buffers
    least: int  # with which `AllocateTensors` succeeds

    @property
    def size(self) -> int:
        return self.least + MARGIN


def arenas_of(model: Model) -> dict[Build, Arena]:
    return {build: _Allocation(model, build).arena() for build in Build}


class _Allocation:
    def __init__(self, model: Model, build: Build) -> None:
        self._model = model
        self._requests = {node: requests_of(node, build) for node in model.nodes}
        self._resources = model.resources
        self._tail = self._peak = 0
        self._scratch_count = 0

    def arena(self) -> Arena:
        self._start()
        self._prepare()
        head = self._plan()
        for ends in (self._model.graphs[0].inputs, self._model.graphs[0].outputs):
            self._keep_buffers([len(ends) * _WORD])
            self._tail += sum(map(_full_tensor_bytes, ends))
        self._reach(head)
        return Arena(head, round_up(self._peak, ALIGNMENT))

    def _start(self) -> None:
        model = self._model
        self._tail = _ALLOCATORS
        if model.resource_count:
            self._keep_buffers([_RESOURCES, model.resource_count * _RESOURCE])
        self._tail += _OPTIONS_ALLOCATOR + len(model.graphs) * _SUBGRAPH
        self._tail += len(model.tensors) * EVAL_TENSOR_BYTES + len(model.nodes) * _NODE
        kernels = [KERNELS[node.name] for node in model.nodes if node.name in KERNELS]
        self._tail += sum(round_up(kernel.options, _WORD) for kernel in kernels)
        self._keep_buffers(kernel.data for kernel in kernels if kernel.data)

    def _prepare(self) -> None:
        assigned = set()
        for node, requests in self._requests.items():
            self._keep_buffers(requests.kept)
            if node.name == "ASSIGN_VARIABLE":
                handle, value = node.inputs
                if (resource := self._resources.get(handle.number)) not in assigned:
                    self._keep_buffers([value.operand.nbytes])
                    assigned.add(resource)
            self._reach(self._request_list_bytes() + _opened_bytes(node))
            self._scratch_count += len(requests.scratch)

    def _plan(self) -> int:
        """Returns the size of the head."""
        self._tail += self._scratch_count * _WORD
        self._keep_buffers(tensor.operand.nbytes for tensor in _variables_at_tail(self._model))
        tensors = {tensor.number: _buffer(tensor.operand.nbytes, tensor.offset) for tensor in self._planned_tensors()}
        scratch: Mapping[Node, list[Buffer]] = {
            node: list(map(_buffer, requests.scratch)) for node, requests in self._requests.items()
        }
        Lifetimes(self._model, tensors, scratch).mark()
        buffers = [*tensors.values(), *(buffer for some in scratch.values() for buffer in some)]

        lifetimes = len(self._model.graphs) * _WORD + (len(self._model.tensors) + self._scratch_count) * _LIFETIME
        planner = len(buffers) * _PLANNER_ENTRY
        self._reach(round_up(self._request_list_bytes() + lifetimes, ALIGNMENT) + round_up(planner, ALIGNMENT))
        return planned_bytes(buffers)

    def _planned_tensors(self) -> Iterable[Tensor]:
        for tensor in self._model.tensors:
            if tensor.is_variable:
                if tensor.offset != UNPLACED:
                    yield tensor
            elif tensor.operand.nbytes and not tensor.operand.is_constant and tensor.number not in self._resources:
                yield tensor

    def _request_list_bytes(self) -> int:
        return (self._scratch_count + _SPARE_REQUESTS) * _SCRATCH_REQUEST

    def _keep_buffers(self, sizes: Iterable[int]) -> None:
        """The tail grows downwards, so each buffer is aligned after it is added."""
        for size in sizes:
            self._tail = round_up(self._tail + size, ALIGNMENT)

    def _reach(self, head: int) -> None:
        self._peak = max(self._peak, head + self._tail)


def _buffer(size: int, offset: int = UNPLACED) -> Buffer:
    return Buffer(round_up(size, ALIGNMENT), offset)


def _variables_at_tail(model: Model) -> Iterable[Tensor]:
    """Whatever the subgraph, TFLite Micro looks for a variable's offset by its position, from the plan's start."""
    everything = model.tensors
    for graph in model.graphs:
        for tensor, looked_up in zip(graph.tensors, everything, strict=False):
            if tensor.is_variable and UNPLACED in (tensor.offset, looked_up.offset):
                yield tensor


def _full_tensor_bytes(tensor: Tensor) -> int:
    """A quantised one has a counted list of its zero points."""
    return _FULL_TENSOR + (_QUANTIZATION + (1 + tensor.scales) * _WORD if tensor.scales else 0)


def _opened_bytes(node: Node) -> int:
    """None of these records is reused until the kernel has prepared."""
    operands = node.inputs + node.outputs
    again = [] if node.name in _OPEN_ONCE else [tensor for tensor in operands if not _is_bias(tensor)]
    return sum(map(_full_tensor_bytes, (*operands, *again)))


def _is_bias(tensor: Tensor) -> bool:
    return tensor.scales > 1 and tensor.operand.type in ("int32", "int64")
