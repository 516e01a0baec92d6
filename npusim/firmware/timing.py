"""On what a launch is timed: the user's system, with the adapters and the ports as the firmware has set them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from npudriver.driver import DEFAULT_LIMITS, Job, Pointer
from npudriver.formats.raw import role_of
from npudriver.layouts import LAYOUTS
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.board import Board, BoardMemory, Host
from npusim.boards.system import System
from npusim.config import Config
from npusim.deployment.target import Target
from npusim.firmware import corstone
from npusim.firmware.adapters import Adapter
from npusim.npu.records import Launch, Wanted

UNSET_SYSTEM = "corstone-unset"


class Timing(NamedTuple):
    system: System
    config: Config  # with which `npusim run` has that system
    launch: Launch  # with only the regions that are used
    memories: Mapping[Pointer, BoardMemory]  # on a board, behind each of that launch's pointers
    notes: Sequence[str]

    @property
    def layout(self) -> str:
        """The memory mode whose ports are most like the firmware's."""
        return min(LAYOUTS, key=self._differences_from)

    @property
    def has_usual_ports(self) -> bool:
        """Whether they are just those of that memory mode."""
        return not self._differences_from(self.layout)

    def _differences_from(self, layout: str) -> int:
        ports = LAYOUTS[layout]
        wrong_regions = sum(base.port != ports[role_of(number)] for number, base in self.launch.bases.items())
        return wrong_regions + (self.launch.stream.port != ports["constants"])

    @property
    def wanted(self) -> Wanted:
        return Wanted(timed_in=self.system, timed_as=self.launch, memories=self.memories)


def timing_of(launch: Launch, job: Job, used: Sequence[int], target: Target, adapters: Sequence[Adapter]) -> Timing:
    """The regions are timed at the addresses of `job`, so that the counts do not hang on where the linker put them."""
    programmed = {key: value for adapter in adapters for key, value in adapter.settings().items()}
    described = _described(launch, target, {} if target.base_system.board else programmed)
    system = replace(described.system, host=Host())  # the firmware is the host, and is not timed

    stream = launch.stream._replace(address=job.stream.address)
    bases = {n: launch.bases[n]._replace(address=job.bases.get(n, launch.bases[n]).address) for n in used}
    limits = {kind: each._replace(burst_bytes=system.port(kind).max_burst) for kind, each in launch.limits.items()}
    as_timed = Launch(stream, launch.size, bases, limits)
    if system.board is None:
        return Timing(system, described.config, as_timed, {}, list(_crossings(launch, used)))

    lie_in = {stream: _guest_memory(launch.stream)} | {bases[n]: _guest_memory(launch.bases[n]) for n in used}
    memories = {pointer: _counterpart(memory, system.board) for pointer, memory in lie_in.items()}
    notes = [f"what lies in the {lie_in[pointer].name} is timed as in {memories[pointer].name}" for pointer in lie_in]
    if programmed:
        notes.append(f"{system.name} has no timing adapters, so the firmware's settings of them are not used")
    return Timing(system, described.config, as_timed, memories, notes)


def _described(launch: Launch, target: Target, programmed: Mapping[str, int]) -> Target:
    """The target, with what the firmware has set among its changes. The user's own come last."""
    settings = target.base_system.settings() | dict(programmed)
    for kind, limits in launch.limits.items():
        settings[f"{kind}.max_burst"] = limits.burst_bytes
        # A port's limit does just what an adapter's does, which `npusim run` can be told.
        usual = DEFAULT_LIMITS[target.npu.family.name][kind]
        for side in ("reads", "writes"):
            key, limit = f"{kind}.max_{side}", getattr(limits, side)
            if limit < getattr(usual, side):
                settings[key] = min(limit, settings[key] or limit)

    def changes_to(other: Target) -> dict[str, Any]:
        present = other.base_system.settings()
        return {key: value for key, value in settings.items() if value != present[key]}

    # These two differ only in their adapters, so the nearer gives the shorter description.
    alike = [target.with_config(system=DEFAULT_SYSTEM)] if target.config.system == UNSET_SYSTEM else []
    nearest = min([target, *alike], key=lambda other: len(changes_to(other)))
    return nearest.with_config(overrides=changes_to(nearest) | dict(target.config.overrides))


def _guest_memory(pointer: Pointer) -> corstone.GuestMemory:
    memory = corstone.memory_at(pointer.address)
    assert memory
    return memory


def _counterpart(memory: corstone.GuestMemory, board: Board) -> BoardMemory:
    """The board's memory that stands for one of the Corstone's."""
    if memory.kind == "sram":
        return board.fast_memory
    alike = (each for each in board.memories if (each.kind == "flash" if memory.kind == "flash" else each.is_off_chip))
    return next(alike, board.memory(board.weights[0]))


def _crossings(launch: Launch, used: Sequence[int]) -> Iterator[str]:
    for region in used:
        base = launch.bases[region]
        memory = _guest_memory(base)
        if (memory.kind == "sram") != (base.port == "sram"):
            yield (
                f"region {region} lies in the {memory.name} but goes through the {base.port} port, "
                "so that port counts its traffic and that port's adapter sets its speed"
            )
