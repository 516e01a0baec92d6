"""On what a launch is timed: the user's system, with the adapters and the ports as the firmware has set them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from npudriver.driver import Job, Pointer
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.board import Board, BoardMemory, Host
from npusim.boards.settings import with_overrides
from npusim.boards.system import System
from npusim.boards.toml_system import preset
from npusim.deployment.target import Target
from npusim.firmware import corstone
from npusim.firmware.adapters import Adapter
from npusim.npu.records import Launch, Wanted

UNSET_SYSTEM = "corstone-unset"


class Timing(NamedTuple):
    wanted: Wanted
    system: System
    overrides: Mapping[str, object]  # with which `npusim run` has the same system
    memories: Mapping[int, BoardMemory]  # on a board, by region
    notes: Sequence[str]


def timing_of(launch: Launch, job: Job, used: Sequence[int], target: Target, adapters: Sequence[Adapter]) -> Timing:
    """The regions are timed at the addresses of `job`, so that the counts do not hang on where the linker put them."""
    base, board = target.base_system, target.base_system.board
    programmed = {key: value for adapter in adapters for key, value in adapter.settings().items()}
    settings = {f"{kind}.max_burst": limits.burst_bytes for kind, limits in launch.limits.items()}
    settings |= {} if board else programmed
    if base.name == UNSET_SYSTEM and programmed:
        base = _nearest_preset(target, settings)
    present = base.settings()
    overrides = {key: value for key, value in settings.items() if value != present[key]} | dict(target.config.overrides)
    system = replace(with_overrides(base, overrides), host=Host())  # the firmware is the host, and is not timed

    def as_timed(real: Pointer, usual: Pointer) -> Pointer:
        return real._replace(address=usual.address)

    bases = {region: as_timed(launch.bases[region], job.bases.get(region, launch.bases[region])) for region in used}
    limits = {kind: each._replace(burst_bytes=system.port(kind).max_burst) for kind, each in launch.limits.items()}
    timed_as = Launch(as_timed(launch.stream, job.stream), launch.size, bases, limits)
    if board is None:
        notes = list(_crossings(launch, used)) if programmed else []
        return Timing(Wanted(timed_in=system, timed_as=timed_as), system, overrides, {}, notes)

    board = system.board or board  # with the user's changes
    memories = {region: _counterpart(launch.bases[region], board) for region in used}
    behind = {bases[region]: memory for region, memory in memories.items()}
    behind[timed_as.stream] = _counterpart(launch.stream, board)
    notes = [f"what lies in the {_guest_memory(launch.bases[n]).name} is timed as in {memories[n].name}" for n in used]
    notes += [f"{system.name} has no timing adapters, so the firmware's settings of them are not used"] * bool(
        programmed
    )
    return Timing(Wanted(timed_in=system, timed_as=timed_as, memories=behind), system, overrides, memories, notes)


def _nearest_preset(target: Target, settings: Mapping[str, int]) -> System:
    """The two differ only in their adapters, and that of the FVP's usual profile has been measured."""
    usual = preset(DEFAULT_SYSTEM, target.npu)
    changed = with_overrides(target.base_system, settings)
    same = all(replace(changed.port(k), max_burst=0) == replace(usual.port(k), max_burst=0) for k in ("sram", "ext"))
    return usual if same else target.base_system


def _guest_memory(pointer: Pointer) -> corstone.GuestMemory:
    memory = corstone.memory_at(pointer.address)
    assert memory
    return memory


def _counterpart(pointer: Pointer, board: Board) -> BoardMemory:
    """The board's memory that stands for the one in which the pointer lies."""
    kind = _guest_memory(pointer).kind
    if kind == "sram":
        return board.fast_memory
    alike = (each for each in board.memories if (each.kind == "flash" if kind == "flash" else each.is_off_chip))
    return next(alike, board.memory(board.weights[0]))


def _crossings(launch: Launch, used: Sequence[int]) -> Iterator[str]:
    for region in used:
        base = launch.bases[region]
        memory = _guest_memory(base)
        if (memory.kind == "sram") != (base.port == "sram"):
            yield (
                f"region {region} lies in the {memory.name} but goes through the {base.port} port, "
                "so that port's timing adapter sets its speed"
            )
