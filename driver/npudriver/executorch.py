"""The facts of an ExecuTorch program that a `Program` keeps beside its graphs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

BUNDLED_PROGRAM = b"BP08"
IDENTIFIERS = (b"ET12", BUNDLED_PROGRAM)  # of a .pte and of a .bpte

JUMP, MOVE = "jump", "move"  # instructions that are no kernels
VIEW = "executorch_prim::et_view"  # shares a tensor's bytes, and computes nothing
COPY_INDEX = "executorch_prim::et_copy_index"  # writes its first argument, and returns nothing

Scalar = bool | int | float
ListKind = Literal["ints", "doubles", "bools", "tensors", "optional_tensors"]


def works_in_place(operator: str) -> bool:
    """Such as aten::copy_, which changes and returns its first argument."""
    return operator.endswith("_") and not operator.endswith("__")


@dataclass(frozen=True)
class Ref:
    """One of the program's tensors. A number that changes as the program runs is a tensor too, of no dimensions."""

    tensor: int


@dataclass(frozen=True)
class Items:
    kind: ListKind
    items: tuple[Ref | Scalar | None, ...]


Argument = Ref | Items | Scalar | str | None


@dataclass(frozen=True)
class Call:
    """One instruction of a method."""

    position: int  # among the method's instructions, which is how an ETRecord knows it
    overload: str = ""  # such as "out", for aten::add.out
    arguments: tuple[Argument, ...] = ()  # in the order of the kernel's schema, followed by what it returns
    target: int | None = None  # the node that a jump goes to, unless its one input is true throughout

    def tensors(self) -> Iterator[int]:
        for argument in self.arguments:
            for each in argument.items if isinstance(argument, Items) else (argument,):
                if isinstance(each, Ref):
                    yield each.tensor


class Slot(NamedTuple):
    """A place in one of the buffers that ExecuTorch's memory planner lays out."""

    buffer: int
    offset: int


@dataclass(frozen=True)
class Storage:
    """How the runtime keeps a tensor. Those that share a slot share their bytes, as a view and its base do."""

    slot: Slot | None = None  # None if it has bytes of its own
    order: tuple[int, ...] = ()  # its axes in memory, outermost first; empty for the usual order
    initial: bytes | None = field(default=None, repr=False)  # what one that changes starts with, as `Tensor.data` is
    is_scalar: bool = False  # a number, and no tensor to ExecuTorch
    is_dynamic: bool = False  # its shape is only an upper bound
    is_state: bool = False  # it is read before it is written, so it lasts from call to call


class Case(NamedTuple):
    """One of a bundled program's test cases. It has an array for each of the graph's inputs and outputs."""

    inputs: tuple[np.ndarray, ...]
    expected: tuple[np.ndarray, ...]  # empty if the case gives none


@dataclass(frozen=True, eq=False)
class Method:
    """What a method takes and returns besides its graph's tensors. Positions count all its arguments or results."""

    fixed_inputs: Mapping[int, Scalar | str | None] = field(default_factory=dict)  # as they were at export
    empty_outputs: tuple[int, ...] = ()  # those that are None, or text
    cases: tuple[Case, ...] = ()
    obstacle: str = ""  # to computing its values


class DataFile(NamedTuple):
    """A .ptd file that may belong to the program."""

    name: str
    data: bytes


class Export(NamedTuple):
    """What a program records of its own export."""

    flags: Mapping[str, str]  # Vela's, by the name of each delegate's node
    folders: tuple[str, ...]  # to which intermediate files were dumped
