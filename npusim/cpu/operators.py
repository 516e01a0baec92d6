"""The operators that Vela leaves to the CPU, and the state that they keep."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from npudriver.arena import initial_value
from npudriver.errors import Error
from npudriver.executorch import Storage
from npudriver.program import CpuNode, Tensor
from npusim.cpu.executorch import RUNTIME
from npusim.cpu.executorch.kernels import Kernels

if TYPE_CHECKING:
    from npusim.cpu.interpreter import Interpreter


class Cpu:
    """Each operator has its own interpreter, which holds its variables. Resources are shared, so are kept here."""

    def __init__(
        self, tensors: Sequence[Tensor], choices: Sequence[str] = (), storage: Mapping[int, Storage] | None = None
    ) -> None:
        self._tensors, self._choices = tensors, choices
        self._kernels = Kernels(tensors, storage or {})
        self._interpreters: dict[CpuNode, Interpreter] = {}
        self._resources: dict[str, np.ndarray] = {}

    @property
    def operators_by_interpreter(self) -> dict[str, list[str]]:
        """The kinds of operator that have run so far."""
        kinds: dict[str, set[str]] = {RUNTIME: self._kernels.on_runtime}
        for node, interpreter in self._interpreters.items():
            kinds.setdefault(interpreter.name, set()).add(node.operator)
        return {name: sorted(operators) for name, operators in kinds.items() if name and operators}

    def reset(self) -> None:
        """Forgets all state."""
        self._interpreters.clear()
        self._resources.clear()

    def run(self, node: CpuNode, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The value of a resource's handle is its name."""
        match node.operator, inputs, node.outputs:
            case "VAR_HANDLE", [], [_]:
                return [np.array(node.resource)]
            case "READ_VARIABLE", [handle], [output]:
                return [self._resources.get(str(handle), initial_value(self._tensors[output]))]
            case "ASSIGN_VARIABLE", [handle, value], []:
                self._resources[str(handle)] = value.copy()
                return []
        try:
            return self._kernels.run(node, node.call, inputs) if node.call else self._interpreter(node).run(inputs)
        except Error as error:
            raise Error(
                f"operator '{node.name}' ({node.operator}) failed on the CPU, which leaves only timing: {error}"
            ) from None

    def _interpreter(self, node: CpuNode) -> "Interpreter":
        from npusim.cpu.interpreter import LITERT, Interpreter

        if not node.model:
            raise Error("it does not work on tensors of numbers")
        if node not in self._interpreters:
            # Converters often leave out the output shapes of a custom operator, and TFLite Micro never works them out.
            unshaped = node.is_custom and not all(self._tensors[index].shape for index in node.outputs)
            self._interpreters[node] = Interpreter(node.model, (LITERT,) if unshaped else self._choices)
        return self._interpreters[node]
