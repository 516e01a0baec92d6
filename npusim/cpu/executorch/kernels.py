"""Runs one call of an ExecuTorch kernel, here or on ExecuTorch's runtime."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from npudriver.dim_order import as_stored, from_stored
from npudriver.errors import Error
from npudriver.executorch import JUMP, MOVE, VIEW, Argument, Call, Items, Ref, Storage
from npudriver.program import CpuNode, Program, Tensor
from npusim.cpu.executorch import RUNTIME
from npusim.cpu.executorch.built_in import FLAT, KERNELS

_INSTALL = "pip install 'npusim[executorch]'"


def needs_runtime(node: CpuNode) -> bool:
    return bool(node.call) and node.operator not in (JUMP, MOVE, VIEW) and node.full_operator not in KERNELS


def runtime_is_installed() -> bool:
    """A folder of that name, such as one of exported programs, would be found too, but has no runtime in it."""
    package = find_spec("executorch")
    return bool(package and package.submodule_search_locations and find_spec("executorch.runtime"))


def lacking_kernels(program: Program) -> str:
    """Why the method that runs cannot be computed with what is installed. It is empty if it can."""
    nodes = (node for node in program.graphs[0].nodes if isinstance(node, CpuNode))
    lacking = Counter(node.operator for node in nodes if needs_runtime(node))
    if not lacking or runtime_is_installed():
        return ""
    kernels = ", ".join(f"{operator} ({count})" for operator, count in lacking.items())
    alone = f", or run one delegate with --delegate {program.delegate_numbers}" if any(program.npu_nodes) else ""
    return (
        f"only {RUNTIME} can run {kernels}, so the whole program can only be timed; "
        f"for values, install that with {_INSTALL}{alone}"
    )


class Kernels:
    def __init__(self, tensors: Sequence[Tensor], storage: Mapping[int, Storage]) -> None:
        self._tensors, self._storage = tensors, storage
        self.on_runtime: set[str] = set()  # the kernels that it has run so far

    def run(self, node: CpuNode, call: Call, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        """`operands` are the values of all the call's tensors. It returns those of the node's outputs."""
        values = dict(zip(call.tensors(), operands, strict=True))
        if needs_runtime(node):
            from npusim.cpu.executorch.runtime import run_on_runtime

            self.on_runtime.add(node.operator)
            return run_on_runtime(node, call, values, self._tensors, self._storage)
        try:
            with np.errstate(all="ignore"):
                return self._run_built_in(node, [self._plain(argument, values) for argument in call.arguments])
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise Error("its arguments do not fit it in number, type or shape") from None

    def _run_built_in(self, node: CpuNode, arguments: list[Any]) -> list[np.ndarray]:
        results = KERNELS[node.full_operator](*arguments)
        arrays = list(map(np.asarray, results if isinstance(results, list) else [results]))
        if node.full_operator in FLAT:
            source, target = (self._storage[index].order for index in (node.inputs[0], node.outputs[0]))
            return [from_stored(as_stored(arrays[0], source), arrays[0].shape, target)]
        return arrays

    def _plain(self, argument: Argument, values: Mapping[int, np.ndarray]) -> Any:
        if isinstance(argument, Items):
            return [self._plain(item, values) for item in argument.items]
        if not isinstance(argument, Ref):
            return argument
        value = values[argument.tensor]
        return value.item() if self._storage[argument.tensor].is_scalar else value
