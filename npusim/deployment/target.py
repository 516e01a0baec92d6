"""Looks up what a `Config` names: the NPU, the system, and what Vela is told of them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from npudriver import files
from npudriver.npus import Npu, npu_named
from npusim.boards.placement import with_choices
from npusim.boards.settings import with_overrides
from npusim.boards.system import System
from npusim.boards.system_files import FoundSystem, find_system
from npusim.boards.vela_system import system_for_vela
from npusim.compiler.settings import Settings
from npusim.config import Config

FoundSystems = dict[files.PathLike | System, FoundSystem]  # by what named each


class Target:
    """Each part is looked up when it is first needed. Targets that share `found` read a system's file once in all.

    `npu` is that of a program which is already compiled.
    """

    def __init__(self, config: Config, npu: Npu | None = None, found: FoundSystems | None = None) -> None:
        self.config = config
        self._compiled_for = npu
        self._found = {} if found is None else found

    def for_npu(self, npu: Npu) -> "Target":
        return Target(self.config, npu, self._found)

    def with_config(self, **changes: Any) -> "Target":
        """For the same NPU."""
        return Target(replace(self.config, **changes), self.npu, self._found)

    @cached_property
    def named_npu(self) -> Npu | None:
        """By the user, or by a system that has no other."""
        return npu_named(self.config.npu) if self.config.npu else self._named_system().only_npu

    @cached_property
    def npu(self) -> Npu:
        return self._compiled_for or self.named_npu or self._named_system().default_npu

    @cached_property
    def base_system(self) -> System:
        """As its preset or file has it, but with things where the user puts them."""
        return with_choices(self._named_system().for_npu(self.npu), self.config.weights, self.config.arena)

    @cached_property
    def system(self) -> System:
        """As it is simulated."""
        return with_overrides(self.base_system, self.config.overrides)

    def vela_settings(self) -> Settings:
        config = self.config
        system = self.system  # in any case, so that a bad setting is refused before Vela takes its time
        tuned_for = system if config.retune else self.base_system
        return Settings(
            memory_mode=config.memory_mode,
            system=system_for_vela(tuned_for, self.npu, config.retune),
            options=config.vela_options,
            retune=config.retune,
            vendor=tuned_for.board.vela if tuned_for.board else None,
            command=config.vela_command if config.source is None else None,  # or it is for compiling the source
        )

    def _named_system(self) -> FoundSystem:
        name = self.config.board_or_system
        if name not in self._found:
            self._found[name] = find_system(name, "system" if self.config.board is None else "board")
        return self._found[name]
