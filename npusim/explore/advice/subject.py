"""A run that advice is about, and the runs that changes make of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from npudriver import control_flow
from npudriver.errors import Error
from npudriver.layouts import LAYOUTS
from npudriver.program import Program, Role
from npusim.boards.placement import shortfall
from npusim.compiler.in_memory import ChangedModel
from npusim.compiler.sources import tflite_model
from npusim.config import Config
from npusim.deployment.deploying import Deployment, deploy
from npusim.deployment.placing import needs_of
from npusim.explore.advice.trials import Measured, Trial
from npusim.explore.sweeps.measure import figures_of
from npusim.result import Result
from npusim.simulator import Simulator, deployment_of, simulator_of

if TYPE_CHECKING:
    from npudriver.formats.tflite import TfliteModel


class Subject:
    """`inputs` are as for `Simulator.estimate`. Without a `result`, it is simulated when that is first needed."""

    def __init__(self, simulator: Simulator, inputs: Sequence[Any] | None, result: Result | None = None) -> None:
        self.simulator = simulator
        self.inputs = inputs
        self._given_result = result

    @cached_property
    def result(self) -> Result:
        return self._given_result or self.simulator.estimate(self.inputs)

    @property
    def program(self) -> Program:
        return self.simulator.program

    @property
    def deployment(self) -> Deployment:
        return deployment_of(self.simulator)

    @property
    def config(self) -> Config:
        return self.deployment.config

    @cached_property
    def measured(self) -> Measured:
        result = self.result
        board = result.system.board
        return Measured(
            figures_of(result, self.program),
            self.planned_bytes,
            shortfall=shortfall(board, result.placement) if board else 0,
            layers_on_cpu=sum(not layer.timed for layer in result.layers),
            system=result.system,
        )

    @property
    def planned_role(self) -> Role:
        """The memory whose size Vela trades against time."""
        has_cache = LAYOUTS[self.deployment.memory_mode]["arena"] != "sram" and not self.config.cpu_only
        return "fast" if has_cache else "arena"

    @property
    def planned_word(self) -> str:
        return "arena" if self.planned_role == "arena" else "cache"

    @property
    def planned_bytes(self) -> int:
        return needs_of(self.program)[self.planned_role]

    @property
    def why_not_compiled(self) -> str:
        """Why it is no use to run Vela with other options. It is empty if it may be."""
        return self._why_no_source if self.result.cycles else "nothing runs on the NPU"

    @property
    def why_not_edited(self) -> str:
        """Why the model itself cannot be changed. It is empty if it can."""
        return self._why_no_source or ("" if self.program.source else "only a .tflite model can be changed, not TOSA")

    @property
    def _why_no_source(self) -> str:
        if self.program.export or self.program.graphs[0].method:
            return "an ExecuTorch program is compiled when it is exported; export it again, and use 'npusim diff'"
        is_source = self.program.compiler or (self.config.cpu_only and self.program.source)
        if not is_source or isinstance(self.deployment.model, Program):
            return "the model is already compiled; give its source model instead"
        return "" if self.config.delegate is None else "--delegate picks one stream of this very compilation"

    @cached_property
    def source(self) -> "TfliteModel":
        return tflite_model(self.program.source)

    def after(self, trial: Trial) -> "Subject":
        simulator = self._simulator_for(trial)
        inputs = self.inputs
        if inputs is not None and simulator.inputs != self.simulator.inputs:
            if control_flow.guesses(self.program):
                raise Error("the model branches on its input, and the changed model would take another")
            inputs = None
        return Subject(simulator, inputs)

    def keeps_streams_in(self, trial: Trial) -> bool:
        """With `retune` the compilation follows the system, so even a setting would give other streams."""
        return trial.config.keys() == {"overrides"} and not self.config.retune

    def _simulator_for(self, trial: Trial) -> Simulator:
        if self.keeps_streams_in(trial):
            return self.simulator.with_system(overrides=trial.config["overrides"])
        if self.why_not_edited:
            return simulator_of(deploy(self.deployment.model, self.config.adding(**trial.config)))
        # The source has been found in its file already, and has had any cut.
        source = ChangedModel(trial.draft.to_bytes() if trial.draft else self.program.source)
        config = replace(self.config, cut=()).adding(**trial.config)
        return simulator_of(deploy(source.named(self.deployment.name), config))
