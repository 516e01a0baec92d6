"""What every container is read into: streams, the memory that they use, tensors, names and CPU operators."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from npudriver import limits
from npudriver.dim_order import stored_shape
from npudriver.errors import Error, choose
from npudriver.executorch import Call, Export, Method, Storage
from npudriver.npus import Npu
from npudriver.payload import Payload

Role = Literal["constants", "arena", "fast"]
NOTHING_ON_NPU = "nothing runs on the NPU: Vela left every operator to the CPU"


@dataclass(frozen=True)
class Quantization:
    """real = (stored - zero_point) * scale"""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class Tensor:
    """An array that a model reads or writes."""

    name: str
    """Its name in the model."""
    shape: tuple[int, ...]
    """Its size along each axis. In an ExecuTorch program that is PyTorch's shape, whatever the order in memory."""
    dtype: np.dtype
    """The NumPy type of its stored values."""
    quantization: Quantization | None = None
    """Its `scale` and `zero_point`, or None. A real value is `(stored - zero_point) * scale`."""
    data: bytes | None = field(default=None, repr=False)  # a constant's value
    variable: bool = False  # keeps its value from call to call
    # Its axes as the NPU and raw files have them, outermost first. It is empty for the usual order, which `data` has.
    dim_order: tuple[int, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        limits.require_within(len(self.shape), limits.TENSOR_RANK, f"the rank of tensor '{self.name}'")
        size = math.prod(filter(None, self.shape)) * self.dtype.itemsize  # NumPy refuses a vast empty array too
        limits.require_within(size, limits.REGION_BYTES, f"the size of tensor '{self.name}' in bytes")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """With the axes in the order of memory."""
        return stored_shape(self.shape, self.dim_order)


@dataclass(frozen=True)
class Memory:
    """A buffer that the host provides. With no size, it is as large as the streams need."""

    role: Role
    size: int | None = None
    data: bytes | None = field(default=None, repr=False)  # what it starts with; constants without it are missing


class Region(NamedTuple):
    """A place in one of the memories, such as where a base pointer points."""

    memory: int
    offset: int = 0


class Placement(NamedTuple):
    """Where a stream finds or leaves a tensor."""

    tensor: int
    region: int
    offset: int


@dataclass(frozen=True)
class Label:
    """The source operator that an NPU operation was made from."""

    name: str
    operator: str = ""
    source_index: int | None = None
    part: str = ""  # what a DMA transfer brings to the operator
    # Names that a person gave to the feature maps. They do not tell one layer from another.
    ifm: str = field(default="", compare=False)
    ifm2: str = field(default="", compare=False)
    ofm: str = field(default="", compare=False)

    @classmethod
    def of_names(cls, name: str = "", **others: Any) -> "Label | None":
        """An operation with no name takes its result's, or else an operand's. None if nothing is named."""
        inputs = (f"{others[operand]}_reader" for operand in ("ifm", "ifm2") if others.get(operand))
        name = name or others.get("ofm") or next(inputs, "")
        return cls(name, **others) if name else None

    @property
    def feature_maps(self) -> dict[str, str]:
        return {role: name for role, name in (("ifm", self.ifm), ("ifm2", self.ifm2), ("ofm", self.ofm)) if name}

    @property
    def full_name(self) -> str:
        return f"{self.name} ({self.part})" if self.part else self.name


@dataclass(frozen=True, eq=False)
class NpuNode:
    name: str
    payload: Payload
    regions: Mapping[int, Region]
    inputs: tuple[Placement, ...] = ()
    outputs: tuple[Placement, ...] = ()
    labels: Mapping[int, Label] = field(default_factory=dict)  # by the stream offset of the OP_ command
    tosa: bytes = field(default=b"", repr=False)  # an ExecuTorch delegate's source, whose operators the labels count

    def __post_init__(self) -> None:
        places: tuple[Region | Placement, ...] = (*self.regions.values(), *self.inputs, *self.outputs)
        furthest = max((abs(place.offset) for place in places), default=0)
        limits.require_within(furthest, limits.REGION_BYTES, f"the offset of a region or a tensor of '{self.name}'")

    def place_of(self, placement: Placement) -> Region | None:
        """None if the node has no such region."""
        region = self.regions.get(placement.region)
        return Region(region.memory, region.offset + placement.offset) if region else None


@dataclass(frozen=True, eq=False)
class CpuNode:
    name: str
    operator: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    model: bytes = field(default=b"", repr=False)  # the operator alone as a .tflite, with the same inputs and outputs
    graphs: tuple[int, ...] = ()  # those that CALL_ONCE, IF or WHILE calls
    resource: str = ""  # the variable that VAR_HANDLE names
    foreign: bool = False  # an ExecuTorch operator, which is described by `call` and not by `model`
    # Its state in the arena. In `model` these follow both the inputs and the outputs.
    variables: tuple[int, ...] = field(default=(), repr=False)
    call: Call | None = field(default=None, repr=False)  # None for another backend's delegate, or in an old bundle
    source_index: int | None = field(default=None, repr=False)  # its position in the source model's main graph

    @property
    def is_custom(self) -> bool:
        """Only TFLite's own operators are sure to have names in capitals."""
        return not self.operator.isupper()

    @property
    def short_operator(self) -> str:
        """Without ExecuTorch's namespace, as in add."""
        return self.operator.rpartition(":")[2]

    @property
    def full_operator(self) -> str:
        """With ExecuTorch's overload, as in aten::add.out."""
        return f"{self.operator}.{self.call.overload}" if self.call and self.call.overload else self.operator


def tensors_of(operands: Iterable[int | Placement]) -> list[int]:
    """The inputs or outputs of either kind of node."""
    return [operand.tensor if isinstance(operand, Placement) else operand for operand in operands]


@dataclass(frozen=True)
class Graph:
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[NpuNode | CpuNode, ...]
    method: Method | None = field(default=None, repr=False, compare=False)  # of an ExecuTorch program

    @property
    def steps(self) -> tuple[NpuNode | CpuNode, ...]:
        """The released name of `nodes`, which users reach through `Simulator.program`."""
        return self.nodes


class Compiler(NamedTuple):
    """The Vela that npusim had compile a program, and what it gave."""

    version: str
    sram_limit: int | None  # the bytes that it could plan with
    output: bytes  # the file that it wrote
    log: str  # all that it printed


@dataclass(frozen=True, eq=False)
class Program:
    """Tensors and memories are referred to by their index. The first graph is the entry point."""

    npu: Npu
    graphs: tuple[Graph, ...]
    tensors: tuple[Tensor, ...]
    memories: tuple[Memory, ...]
    memory_mode: str | None = None  # known only for what this project compiled, and for some .pte files
    assumptions: tuple[str, ...] = ()
    source: bytes = field(default=b"", repr=False)  # the .tflite model that it was compiled from, where that is at hand
    plan: Mapping[int, Region] = field(default_factory=dict, repr=False)  # the tensors that live in the arena
    mode_name: str = field(default="", repr=False)  # of the Memory_Mode section, whose layout is `memory_mode`
    compiler: Compiler | None = field(default=None, repr=False)
    tosa_source: bytes = field(default=b"", repr=False)  # in place of `source`, for a TOSA model
    database: str = field(default="", repr=False)  # Vela's, if it gave the labels; with the source it gives better ones
    obstacle: str = field(default="", repr=False)  # to computing values, where it takes the streams to see one
    storage: Mapping[int, Storage] = field(default_factory=dict, repr=False)  # of an ExecuTorch program's tensors
    cpu_methods: tuple[Graph, ...] = field(default=(), repr=False)  # its methods that have no Ethos-U delegate
    export: Export | None = field(default=None, repr=False)

    @property
    def inputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.graphs[0].inputs]

    @property
    def outputs(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.graphs[0].outputs]

    @property
    def npu_nodes(self) -> Iterator[NpuNode]:
        return (node for graph in self.graphs for node in graph.nodes if isinstance(node, NpuNode))

    @property
    def npu_steps(self) -> Iterator[NpuNode]:
        """The released name of `npu_nodes`, which users reach through `Simulator.program`."""
        return self.npu_nodes

    @property
    def has_constants(self) -> bool:
        return all(memory.data is not None for memory in self.memories if memory.role == "constants")

    @cached_property
    def why_no_values(self) -> str:
        """Why the program can only be timed; empty if it can also be computed."""
        if not self.has_constants:
            return "the stream came without its constants, so it can only be timed; give them as region 0"
        if self.obstacle:
            return self.obstacle
        if tensor := self._misplaced_by_vela():
            return (
                f"Vela's streams do not find '{tensor.name}' where the file puts it, since it is state or is shared "
                "by NPU operators, so they can only be timed; compile without --separate-io-regions"
            )
        main = self.graphs[0]
        if main.method:
            return main.method.obstacle and f"{main.method.obstacle}, so the whole program can only be timed"
        foreign = Counter(node.operator for node in main.nodes if isinstance(node, CpuNode) and node.foreign)
        if not foreign:
            return ""
        operators = ", ".join(f"{operator} ({count})" for operator, count in foreign.items())
        return (
            f"this bundle lacks the arguments of {operators}, so it can only be timed; for values, "
            f"give the .pte itself, or run one delegate with --delegate {self.delegate_numbers}"
        )

    def _misplaced_by_vela(self) -> Tensor | None:
        """With separate I/O regions each operator has its own layout, yet Vela gives a tensor only one address."""
        places: dict[int, Placement] = {}
        for node in self.npu_nodes:
            for at in (*node.inputs, *node.outputs) if node.payload.separate_io else ():
                if self.tensors[at.tensor].variable or places.setdefault(at.tensor, at) != at:
                    return self.tensors[at.tensor]
        return None

    @property
    def delegate_numbers(self) -> str:
        last = len(list(self.npu_nodes)) - 1
        return f"0 to {last}" if last else "0"

    def only_delegate(self, number: int) -> "Program":
        """One of the NPU nodes, counted from 0, as a program whose inputs and outputs are that node's."""
        nodes = list(self.npu_nodes)
        if not isinstance(number, int | np.integer) or number not in range(len(nodes)):
            choices = f"choose {self.delegate_numbers}" if nodes else "nothing in it runs on the NPU"
            raise Error(f"the program has no delegate {number!r}; {choices}")
        node, misplaced = nodes[number], self._misplaced_by_vela()
        if misplaced and len(nodes) > 1:
            raise Error(f"'{misplaced.name}' is misplaced, so no part can run; compile without --separate-io-regions")
        fed = (
            at.tensor for at in node.inputs if not (self.tensors[at.tensor].data or self.tensors[at.tensor].variable)
        )
        graph = Graph(node.name, tuple(dict.fromkeys(fed)), tuple(at.tensor for at in node.outputs), (node,))
        used = {region.memory for region in node.regions.values()}
        memories = (memory if n in used else Memory(memory.role, 0, b"") for n, memory in enumerate(self.memories))
        plan = {index: self.plan[index] for index in tensors_of(node.inputs + node.outputs) if index in self.plan}
        return replace(self, graphs=(graph,), memories=tuple(memories), plan=plan, storage={}, cpu_methods=())

    def with_method(self, name: str) -> "Program":
        """With that method of an ExecuTorch program as its entry point."""
        if not self.graphs[0].method:
            raise Error("only an ExecuTorch program has methods, so --method cannot apply")
        methods = {graph.name: graph for graph in (*self.graphs, *self.cpu_methods)}
        chosen = methods[name if name in methods else choose(name, methods, "method")]
        graphs, cpu_methods = (tuple(g for g in some if g is not chosen) for some in (self.graphs, self.cpu_methods))
        return replace(self, graphs=(chosen, *graphs), cpu_methods=cpu_methods)

    def with_npu_nodes(self, change: Callable[[NpuNode], NpuNode]) -> "Program":
        graphs = tuple(
            replace(graph, nodes=tuple(change(node) if isinstance(node, NpuNode) else node for node in graph.nodes))
            for graph in self.graphs
        )
        return replace(self, graphs=graphs)

    def assuming(self, *assumptions: str) -> "Program":
        return replace(self, assumptions=self.assumptions + assumptions)
