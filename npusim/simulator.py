"""The public face: one model on one NPU in one memory system."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import Any

import numpy as np

from npudriver import control_flow, files
from npudriver.errors import Error
from npudriver.program import Program, Tensor
from npudriver.regions import RegionSource
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.system import System
from npusim.compiler.in_memory import GivenModel
from npusim.config import Config
from npusim.deployment.deploying import Deployment, deploy
from npusim.inputs.tensors import Doubts, checked_inputs, inputs_for, random_inputs, without_fixed
from npusim.machine import Machine
from npusim.ops.footprint import steps_of
from npusim.ops.parser import has_branches
from npusim.result import Result, with_views
from npusim.results.recording import Recording
from npusim.results.watcher import OnLayer, OnOperation

_ON_ZEROS = "the stream branches on values, which the kernels before it could not give, so its inputs were zeros"


class Simulator:
    """One model on one NPU, on a board or in a memory system.

    `path` names a compiled file, or a source model to compile with Vela. It may also be such a file's bytes, or what
    ExecuTorch's `to_executorch()` returns. The other arguments are the command line's options. `overrides` is a
    dictionary of settings, `vela_options` is a list of words, and `cut` is a list of tensors' names. `regions` maps a
    region's number to a path, bytes, a size, or a pair of another region's number and an offset.
    """

    def __init__(
        self,
        path: GivenModel,
        npu: str | None = None,
        system: files.PathLike | System = DEFAULT_SYSTEM,
        memory_mode: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        *,
        board: files.PathLike | System | None = None,
        weights: str | None = None,
        arena: str | None = None,
        cpu_only: bool = False,
        vela_options: Sequence[str] = (),
        retune: bool = False,
        regions: Mapping[int, RegionSource] | None = None,
        delegate: int | None = None,
        method: str | None = None,
        source: files.PathLike | None = None,
        vela_command: files.PathLike | None = None,
        cut: Sequence[str] = (),
    ) -> None:
        config = Config(
            npu,
            system,
            memory_mode,
            overrides or {},
            board=board,
            weights=weights,
            arena=arena,
            cpu_only=cpu_only,
            vela_options=vela_options,
            retune=retune,
            regions=regions or {},
            delegate=delegate,
            method=method,
            source=source,
            vela_command=vela_command,
            cut=cut,
        )
        self._start(deploy(path, config))

    def _start(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._machine = Machine(deployment)
        self._doubts = Doubts()

    @property
    def program(self) -> Program:
        """The compiled model, which can be passed on in place of a path."""
        return self._deployment.program

    @property
    def inputs(self) -> list[Tensor]:
        """A `Tensor` for each of the model's inputs, in the model's order."""
        return self.program.inputs

    @property
    def outputs(self) -> list[Tensor]:
        """A `Tensor` for each of its outputs."""
        return self.program.outputs

    @property
    def system(self) -> System:
        """The `System` that is simulated, which can be passed on as a `system`."""
        return self._deployment.system

    def with_system(
        self, system: files.PathLike | System | None = None, overrides: Mapping[str, Any] | None = None
    ) -> "Simulator":
        """Returns a simulator of the same streams on another system, or on this one with further overrides.

        Nothing is compiled or planned again. The two simulators share their memory, and so their state. Another system
        starts without this one's `overrides`, `weights` and `arena`.
        """
        deployment = self._deployment if system is None else self._deployment.on_system(system)
        other = copy(self)
        other._deployment = deployment.with_overrides(overrides or {})
        return other

    def random_inputs(self, seed: int = 0) -> list[np.ndarray]:
        """Returns a random array for each input. The same seed gives the same arrays."""
        return random_inputs(self.inputs, seed)

    def region(self, number: int) -> np.ndarray:
        """Returns the live bytes of one of the first stream's regions, to read or to fill.

        Weights that you write there change both values and cycles, until `reset`.
        """
        region = next((node.regions.get(number) for node in self.program.npu_nodes), None)
        if region is None:
            raise Error(f"the program has no region {number}")
        return self._machine.runner.buffers[region.memory][region.offset :]

    def reset(self) -> None:
        """Returns the model to its initial state, forgetting whatever lasts from call to call."""
        with self._machine.turn(uses_state=True) as machine:
            machine.runner.reset()

    def infer(
        self, inputs: Sequence[Any] = (), *, on_operation: OnOperation | None = None, on_layer: OnLayer | None = None
    ) -> list[np.ndarray]:
        """Computes values but no time. It takes an array or a torch tensor for each input, and returns arrays.

        `on_operation` is called with an `Executed` for each operation and transfer. `on_layer` is called with a
        `LayerOutput` for each output of each layer.
        """
        with self._turn_to_compute(on_operation, on_layer) as machine:
            return machine.run(self._computable(inputs), None, on_operation, on_layer) or []

    def run(
        self, inputs: Sequence[Any] = (), *, on_operation: OnOperation | None = None, on_layer: OnLayer | None = None
    ) -> Result:
        """Computes both values and time, and returns a `Result`. The arguments are those of `infer`."""
        recording = self._recording()
        with self._turn_to_compute(on_operation, on_layer) as machine:
            outputs = machine.run(self._computable(inputs), recording, on_operation, on_layer)
            interpreters, warnings = machine.cpu.operators_by_interpreter, list(machine.runner.warnings)
        notes = (f"{name} ran {', '.join(operators)}" for name, operators in interpreters.items())
        return with_views(recording.result(outputs, *warnings, *notes, *control_flow.left_out(self.program)))

    def estimate(self, inputs: Sequence[Any] | None = None) -> Result:
        """Computes time but no values, and returns a `Result`. The model's state does not change.

        `inputs` matter only if a stream branches, or if the model has an IF, a WHILE or a `cond`.
        """
        recording, guesses = self._recording(), control_flow.guesses(self.program)
        left_out = control_flow.left_out(self.program)
        branches = any(has_branches(steps_of(self.program, node)) for node in self.program.npu_nodes)
        lacks_kernels = bool(self.program.storage and self.program.why_no_values)
        if not branches and (inputs is None or not guesses or lacks_kernels):
            with self._machine.turn(uses_state=False) as machine:
                machine.run(None, recording)
            return with_views(recording.result(None, *guesses, *left_out))
        source = "seeded random input" if inputs is None else "the given input"
        with self._machine.turn(uses_state=False) as machine:
            fresh = machine.afresh()
        if lacks_kernels:
            fresh.run(None, recording)
            return with_views(recording.result(None, _ON_ZEROS, *guesses))
        fresh.run(self._computable(self.random_inputs() if inputs is None else inputs), recording)
        note = f"the {'stream' if branches else 'model'} branches on values, so they were computed from {source}"
        return with_views(recording.result(None, note, *fresh.runner.warnings, *left_out))

    def _turn_to_compute(self, *callbacks: object) -> AbstractContextManager[Machine]:
        calls_back = any(callback is not None for callback in callbacks)
        return self._machine.turn(self._machine.runner.has_state, calls_back)

    def _recording(self) -> Recording:
        deployment = self._deployment
        return Recording(
            deployment.name,
            deployment.program,
            deployment.memory_mode,
            deployment.system,
            deployment.config.for_result(),
            deployment.placement,
        )

    def _computable(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        if why := self.program.why_no_values:
            raise Error(why)
        given = without_fixed(self.program, inputs)
        return checked_inputs(inputs_for(self.program, given), given, self._doubts)


# For the package's own tools. These are functions, so that they are no part of the public class.


def deployment_of(simulator: Simulator) -> Deployment:
    return simulator._deployment


def has_state(simulator: Simulator) -> bool:
    return simulator._machine.runner.has_state


def twin_of(simulator: Simulator) -> Simulator:
    """One that can run at the same time, and gives the same values if the model has no state."""
    twin = copy(simulator)
    with simulator._machine.turn(uses_state=False) as machine:
        twin._machine = machine.twin()
    return twin


def checked_copies(simulator: Simulator, inputs: Sequence[Any]) -> list[np.ndarray]:
    return [array.copy() for array in simulator._computable(inputs)]


def simulator_of(deployment: Deployment) -> Simulator:
    simulator = Simulator.__new__(Simulator)
    simulator._start(deployment)
    return simulator
